//! Where a probed process enters a unit, if it does.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::Disk;
use crate::graph::{
    Graph, Link, Module, ReferenceKind, file_named_by, is_inside, marked, package_folder,
};
use crate::probe::{Extension, Handle, Import, Journal, ModuleUrl, is_companion};
use crate::project::Unit;
use crate::tree::disk::{folder_of, name_of};

#[derive(Default)]
pub struct Roots<'a> {
    pub handles: Vec<(u32, &'a Handle)>,
    /// What a session has loaded of the unit, or that leads to it.
    pub extensions: Vec<&'a Extension>,
    /// The host's newest import of each file.
    pub imports: Vec<Import>,
    /// The main file if it is part of the unit, or else what it imported before the probe began.
    pub fixed: Vec<ModuleUrl>,
    /// A file that it runs in place of an entry, and that entry.
    pub copy: Option<(PathBuf, PathBuf)>,
}

/// Signs that a file from another folder stands in for an entry, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// It was imported by a path that leads to the entry today: a symlink has been pointed elsewhere.
    NamesEntry,
    SameFolderName,
    SameFileName,
}

impl<'a> Roots<'a> {
    /// `main_graph` is what the process's main file reaches, where the probe did not see that load.
    pub fn find(
        journal: &'a Journal,
        graph: &Graph,
        unit: &Unit,
        main_graph: Option<&Graph>,
    ) -> Self {
        let reach = graph.reach_of(&unit.entries);
        let is_ours = |file: &Path| {
            let id = graph.id_of(file).filter(|&id| reach[id]);
            id.is_some_and(|id| graph.modules[id].is_refreshable() || unit.is_entry(file))
        };
        let mut roots = Self::default();
        let is_consumer = journal.main.as_deref().is_some_and(is_ours)
            || journal.handles.values().any(|h| is_ours(&h.attempt.file));
        // What a consumer loads from the unit's folder counts, even if no entry leads there.
        let is_stray = |file: &PathBuf| {
            is_consumer && is_inside(file, &[&unit.root]) && !unit.other_entries.contains(file)
        };
        let handles = journal
            .handles
            .iter()
            .filter(|(_, h)| is_ours(&h.attempt.file) || is_stray(&h.attempt.file));
        for (&id, handle) in handles {
            // An application may call `hot()` again after its first load failed.
            roots.handles.retain(|(_, old)| old.serving.is_some() || old.named != handle.named);
            roots.handles.push((id, handle));
        }
        if let Some(session) = &journal.session {
            let leads_to_ours = |extension: &&Extension| {
                let file = extension.url.file.as_path();
                // Another unit's entry is judged as that unit's, though it may share modules.
                unit.is_entry(file)
                    || !unit.other_entries.iter().any(|other| other == file)
                        && reached_now(journal, extension).into_iter().any(is_ours)
            };
            let extensions = session.extensions.iter().filter(|_| !session.has_quit);
            roots.extensions = extensions.clone().filter(leads_to_ours).collect();
            // Whatever else it loads from the unit's folder counts, even if no entry leads there.
            let is_stray = |one: &&Extension| {
                let file = &one.url.file;
                is_inside(file, &[&unit.root])
                    && !unit.other_entries.contains(file)
                    && !leads_to_ours(one)
                    && !is_companion(file)
            };
            if unit.host.is_some() {
                roots.extensions.extend(extensions.filter(is_stray));
            }
            return roots;
        }
        let is_refreshable =
            |file: &Path| graph.id_of(file).is_some_and(|id| graph.modules[id].is_refreshable());
        let mut imports = Vec::new();
        let inside = LazyCell::new(|| {
            reached_from(journal, journal.importers().filter(|file| is_refreshable(file)))
        });
        // Most processes have nothing to do with this unit.
        let has_imported = marked(&reach).any(|id| journal.has_imported(graph.path(id)));
        let importers = || journal.importers().take_while(|_| has_imported);
        for from in importers().filter(|from| !is_refreshable(from)) {
            imports.extend(journal.latest_imports(from, |import| {
                let to = import.to.file.as_path();
                Some(to) != journal.main.as_deref()
                    && is_ours(to)
                    && (unit.is_entry(to) || !inside.contains(from.as_os_str()))
            }));
        }
        // Another unit's entry may be the host of this one.
        for from in importers().filter(|from| is_refreshable(from) && !is_ours(from)) {
            let is_linked = |import: &Import| import.to.stamp().is_some();
            imports.extend(
                journal.latest_imports(from, |i| unit.is_entry(&i.to.file) && !is_linked(i)),
            );
        }
        roots.imports = imports.into_iter().map(|import| journal.as_loaded(import)).collect();
        roots.imports.sort_by_key(|import| import.position);
        match (&journal.main, main_graph) {
            (Some(main), _) if is_ours(main) => roots.fixed.push(ModuleUrl::new(main, "")),
            (_, Some(main_graph)) => roots.fixed = static_imports(main_graph, is_ours),
            _ => {}
        }
        roots
    }

    pub fn of_copy(journal: &Journal, unit: &Unit, disk: &dyn Disk, weakest: Likeness) -> Self {
        let names: HashSet<_> = unit.entries.iter().map(|entry| name_of(entry)).collect();
        let has_entry_name = |file: &Path| names.contains(name_of(file));
        let mut loaded: Vec<_> =
            journal.handles.values().map(|h| (&h.attempt.file, Some(h.named.clone()))).collect();
        let extensions = journal.session.iter().flat_map(|session| &session.extensions);
        loaded.extend(extensions.map(|one| (&one.url.file, Some(one.named.clone()))));
        for file in journal
            .imported_files()
            .filter(|file| journal.session.is_none() && has_entry_name(file))
        {
            let imports = journal.imports_into(file);
            loaded.extend(imports.map(|(from, i)| (&i.to.file, file_named_by(from, &i.specifier))));
        }
        let likeness = |entry: &Path, file: &Path, named: Option<&Path>| {
            let ends_like = |base: &Path| {
                package_folder(file).is_none()
                    && entry.strip_prefix(base).is_ok_and(|end| file.ends_with(end))
            };
            if file == entry {
                None
            } else if named.and_then(|named| disk.real_path(named)).as_deref() == Some(entry) {
                Some(Likeness::NamesEntry)
            } else if ends_like(folder_of(&unit.root)) {
                Some(Likeness::SameFolderName)
            } else {
                ends_like(&unit.root).then_some(Likeness::SameFileName)
            }
        };
        let pairs =
            unit.entries.iter().flat_map(|entry| loaded.iter().map(move |one| (entry, one)));
        let best = pairs
            .filter_map(|(entry, (file, named))| {
                Some((likeness(entry, file, named.as_deref())?, *file, entry))
            })
            .min()
            .filter(|(likeness, ..)| *likeness <= weakest);
        Self { copy: best.map(|(_, file, entry)| (file.clone(), entry.clone())), ..Self::default() }
    }

    /// The modules that the host imports with no query, though the unit's imports have a stamp.
    pub fn loaded_twice(&self, graph: &Graph) -> Vec<PathBuf> {
        let urls = self.imports.iter().map(|import| &import.to).chain(&self.fixed);
        let bare: Vec<_> = urls
            .filter(|url| url.tail.is_empty())
            .filter_map(|url| graph.id_of(&url.file))
            .collect();
        if bare.is_empty() {
            return Vec::new();
        }
        let others = self
            .handles
            .iter()
            .map(|(_, handle)| &handle.attempt)
            .chain(self.imports.iter().map(|i| &i.to))
            .chain(&self.fixed);
        let reach = graph.reach(others.filter_map(|url| graph.id_of(&url.file)), |_, _| true);
        let stamped: HashSet<_> = marked(&reach)
            .flat_map(|id| graph.modules[id].stamped_links())
            .map(|link| link.to)
            .collect();
        bare.into_iter()
            .filter(|id| stamped.contains(id))
            .map(|id| graph.path(id).to_owned())
            .collect()
    }

    pub fn is_empty(&self) -> bool {
        self.handles.is_empty()
            && self.extensions.is_empty()
            && self.imports.is_empty()
            && self.fixed.is_empty()
            && self.copy.is_none()
    }
}

/// The files of the instances that an extension holds, leaving out packages.
pub fn reached_now<'a>(journal: &'a Journal, extension: &'a Extension) -> Vec<&'a Path> {
    let mut reached = HashSet::default();
    let mut pending = vec![&extension.url];
    while let Some(url) = pending.pop() {
        if reached.insert(url) {
            let imports = journal.instance(url).into_iter().flat_map(|one| one.imports.values());
            pending
                .extend(imports.map(|one| &one.to).filter(|to| package_folder(&to.file).is_none()));
        }
    }
    reached.into_iter().map(|url| url.file.as_path()).collect()
}

/// All that `files` ever imported. It includes modules that the unit has since dropped.
fn reached_from<'a>(
    journal: &'a Journal,
    files: impl Iterator<Item = &'a Path>,
) -> HashSet<&'a OsStr> {
    let mut reached = HashSet::default();
    let mut pending: Vec<_> = files.collect();
    while let Some(file) = pending.pop() {
        if reached.insert(file.as_os_str()) {
            pending.extend(journal.imports_of(file).map(|import| import.to.file.as_path()));
        }
    }
    reached
}

/// The files of the unit that the first module of `host` imports statically, by any route.
fn static_imports(host: &Graph, is_ours: impl Fn(&Path) -> bool) -> Vec<ModuleUrl> {
    let is_static = |module: &Module, link: &Link| {
        module.reference(link).kind == ReferenceKind::Static && !is_ours(&module.source.path)
    };
    let reach = host.reach([0], is_static);
    let modules = marked(&reach).map(|id| &host.modules[id]);
    let links = modules.flat_map(|module| module.links.iter().map(move |link| (module, link)));
    links
        .filter(|(module, link)| is_static(module, link) && is_ours(host.path(link.to)))
        .map(|(module, link)| ModuleUrl::new(host.path(link.to), &module.reference(link).specifier))
        .collect()
}
