//! Comparing what a probed process reaches from one root with the expected code.

mod renew;
mod unspelled;

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::{HashSet, HashSetExt};

use super::Expected;
use crate::graph::{
    Format, Link, Module, Reason, Reference, ReferenceKind, Role, Target, Treatment, is_inside,
    is_typescript, package_folder,
};
use crate::probe::{Import, Instance, Journal, ModuleUrl, Runtime};
use crate::project::Unit;
use crate::tree::disk::{is_within, name_of};

#[derive(Default)]
pub struct Findings<'a> {
    pub behind: Vec<PathBuf>,
    pub frozen: Vec<(PathBuf, &'static str)>,
    pub elsewhere: Option<(PathBuf, PathBuf)>,
    /// Changed files that a worker or an untraced `require` may have loaded unseen.
    pub unseen: Vec<PathBuf>,
    /// Dynamic imports of the right bytes that have not come to their end.
    pub unfinished: Vec<(&'a Import, &'a Instance)>,
}

/// Whether the process has run the import that leads to a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Progress {
    Run,
    /// It will when its importer is reloaded.
    Due,
    /// It may, some day.
    Lazy,
}

struct Step<'a> {
    url: Cow<'a, ModuleUrl>,
    progress: Progress,
    /// Why no reload can replace this instance.
    frozen: Option<&'static str>,
    /// The dynamic import whose success this module's evaluation is.
    awaited_by: Option<&'a Import>,
}

pub struct Walk<'a> {
    pub journal: &'a Journal,
    pub expected: &'a Expected<'a>,
    pub unit: &'a Unit,
    pub started: SystemTime,
    pub findings: Findings<'a>,
    pending: Vec<Step<'a>>,
    packages: HashSet<PathBuf>,
    /// Files that would fail again under their present URLs.
    spent: Vec<PathBuf>,
    /// With `--force`: the journal's position up to which no refreshable instance counts.
    pub distrusted_until: usize,
    /// The unit has loader stamps.
    is_hooked: bool,
    /// Each module visited, with one that led to it. Kept only for loader stamps.
    edges: Vec<[Cow<'a, ModuleUrl>; 2]>,
}

const UNREACHED: &str = "not reached from the unit's entries";
const PACKAGE: &str = "in a package";
const COMPUTED: &str = "behind a computed import";
const UNSTAMPED: &str = "imported without a stamp";

impl<'a> Walk<'a> {
    pub fn new(
        journal: &'a Journal,
        expected: &'a Expected,
        unit: &'a Unit,
        started: SystemTime,
    ) -> Self {
        let (findings, pending, packages, spent, distrusted_until, edges) = Default::default();
        let is_hooked = expected.graph.is_loader_stamped(unit);
        Self {
            journal,
            expected,
            unit,
            started,
            findings,
            pending,
            packages,
            spent,
            distrusted_until,
            is_hooked,
            edges,
        }
    }

    /// Walks from one root, and returns whether reloading that root would bring something new.
    pub fn visit_root(
        &mut self,
        url: &'a ModuleUrl,
        frozen: Option<&'static str>,
        awaited_by: Option<&'a Import>,
    ) -> bool {
        let count = |findings: &Findings| findings.behind.len() + findings.unfinished.len();
        let before = count(&self.findings);
        let mut visited = HashSet::default();
        self.pending.push(Step {
            url: Cow::Borrowed(url),
            progress: Progress::Run,
            frozen,
            awaited_by,
        });
        while let Some(step) = self.pending.pop() {
            if visited.insert((step.url.clone(), step.progress, step.frozen.is_some())) {
                let known = self.pending.len();
                self.visit(&step);
                let reached = self.pending[known..].iter().filter(|_| self.is_hooked);
                self.edges.extend(reached.map(|next| [next.url.clone(), step.url.clone()]));
            }
        }
        count(&self.findings) > before
    }

    fn visit(&mut self, step: &Step<'a>) {
        let (file, graph) = (&step.url.file, self.expected.graph);
        let module = graph.unit_module(file).map(|id| &graph.modules[id]);
        let is_commonjs = module.is_some_and(|one| one.source.format == Format::CommonJs);
        // A runtime may report a load for each query, and still keep the first instance.
        let all = || self.journal.instances_of(file).map(|(_, one)| one);
        let instance = match self.journal.instance(&step.url) {
            Some(own) if own.is_transpiled || own.is_module => Some(own),
            _ if is_commonjs => all().min_by_key(|one| one.position),
            own => own,
        };
        let frozen = match module.map(|module| module.role) {
            _ if instance.is_some_and(|instance| instance.is_transpiled) => None,
            None | Some(Role::Stampable) if step.frozen.is_none() && !is_commonjs => None,
            None | Some(Role::Stampable) if self.can_hook(file, instance) => None,
            Some(Role::RestartOnly(reason)) => Some(reason.describe()),
            _ if is_commonjs && instance.is_some() => Some(Reason::CommonJs.describe()),
            _ => step.frozen,
        };
        let is_loaded = instance.is_some() || step.progress == Progress::Run;
        let is_distrusted =
            frozen.is_none() && instance.map_or(0, |one| one.position) < self.distrusted_until;
        let is_current = is_loaded
            && !is_distrusted
            && match instance.and_then(|instance| instance.hash.as_ref()) {
                Some(hash) => self.expected.hash(file).as_deref() == Some(hash),
                None => !self.expected.has_changed_since(file, self.started),
            };
        let is_unfinished = instance.is_some_and(|instance| instance.is_unfinished);
        match frozen {
            _ if is_current => {
                let awaited = step.awaited_by.zip(instance).filter(|_| is_unfinished);
                self.findings.unfinished.extend(awaited);
                self.spent.extend(is_unfinished.then(|| file.clone()));
            }
            Some(why) if is_loaded && (!is_unfinished || step.progress == Progress::Run) => {
                self.findings.frozen.push((file.clone(), why));
            }
            None if is_loaded || step.progress == Progress::Due => {
                self.findings.behind.push(file.clone())
            }
            _ => {}
        }
        let progress = match step.progress {
            Progress::Lazy if !is_current => Progress::Lazy,
            // A load that is under way, or broke off, may not have come to all of its imports.
            _ if is_current && is_unfinished && self.journal.main.as_ref() != Some(file) => {
                Progress::Lazy
            }
            _ if is_current => Progress::Run,
            _ => Progress::Due,
        };
        match module {
            Some(module) => self.follow_module(module, instance.filter(|_| is_current), progress),
            None if is_current => self.follow_foreign(file, instance),
            None => {}
        }
    }

    /// Whether a loader stamp can replace this instance, though no import in the graph leads to it.
    fn can_hook(&self, file: &Path, instance: Option<&Instance>) -> bool {
        self.is_hooked
            && instance.is_some_and(|one| {
                one.is_module
                    || self.journal.runtime == Runtime::Bun && self.expected.disk.is_module(file)
            })
            && is_inside(file, &[&self.unit.root])
            && !self.unit.pins.is_match(file)
    }

    /// The import that `instance` made, or that the file's next instance would repeat.
    fn import_by(
        &self,
        module: &Module,
        instance: Option<&'a Instance>,
        spelled: &str,
        is_hook: bool,
    ) -> Option<&'a Import> {
        let newest = || self.journal.import(&module.source.path, spelled);
        let is_native = |import: &&Import| {
            !self.journal.instance(&import.to).is_some_and(|one| one.is_transpiled)
        };
        let Some(own) = instance.filter(|_| self.journal.takes_stamps) else {
            return newest().filter(|import| !is_hook || !is_native(import));
        };
        // With a stamp in its spelling, an import leads every instance to the same URL.
        let shared = || newest().filter(is_native).filter(|_| !is_hook && !own.is_transpiled);
        own.imports.get(spelled).or_else(shared)
    }

    /// `instance` is the one that holds the module's expected text, if the probe saw one.
    fn follow_module(
        &mut self,
        module: &'a Module,
        instance: Option<&'a Instance>,
        progress: Progress,
    ) {
        let mut links = module.links.iter().peekable();
        let mut spellings = HashSet::with_capacity(module.source.references.len());
        for (index, reference) in module.source.references.iter().enumerate() {
            let link = links.next_if(|link| link.reference == index);
            let spelled = link.map_or_else(
                || Cow::from(&reference.specifier),
                |link| self.expected.plan.spell(link, &reference.specifier),
            );
            let is_hook = link.is_some_and(|link| link.treatment == Treatment::Hook);
            let import = self.import_by(module, instance, &spelled, is_hook);
            let is_stamped = link.is_some_and(Link::is_stamped);
            let is_traced = instance.is_some_and(|instance| instance.is_traced);
            // Transpilers drop an import whose names are all types.
            let may_not_run = || {
                reference.kind == ReferenceKind::Dynamic
                    || reference.kind == ReferenceKind::Static && is_typescript(&module.source.path)
            };
            let progress = match import {
                Some(import)
                    if !is_stamped
                        && progress == Progress::Due
                        && self.journal.was_by_finished(&module.source.path, import) =>
                {
                    Progress::Run
                }
                None if is_traced && progress == Progress::Run && may_not_run() => Progress::Lazy,
                None if reference.kind == ReferenceKind::Dynamic && progress == Progress::Due => {
                    Progress::Lazy
                }
                _ => progress,
            };
            self.follow_reference(reference, link, &spelled, import, progress);
            spellings.insert(spelled);
        }
        if instance.is_some() || progress != Progress::Lazy {
            self.follow_unspelled(module, instance, progress, &spellings);
        }
    }

    fn follow_reference(
        &mut self,
        reference: &Reference,
        link: Option<&Link>,
        spelled: &str,
        import: Option<&'a Import>,
        progress: Progress,
    ) {
        let planned = || {
            link.map(|link| self.expected.graph.path(link.to)).map(|file| match progress {
                // What ran out of the probe's sight got no stamp from it.
                Progress::Run if reference.kind != ReferenceKind::Dynamic => {
                    ModuleUrl::new(file, spelled)
                }
                _ => self.journal.url_for(file, spelled),
            })
        };
        if let Some((running, expected)) = import.and_then(|import| self.moved(reference, import)) {
            self.findings.elsewhere.get_or_insert((running, expected));
        }
        let Some(url) =
            import.map(|import| Cow::Borrowed(&import.to)).or_else(|| planned().map(Cow::Owned))
        else {
            if let (Target::Package { folder, .. }, Progress::Run) = (&reference.target, progress) {
                self.check_package(folder);
            }
            return;
        };
        let frozen = match link {
            Some(link) if link.is_stamped() => None,
            Some(_) => Some(UNSTAMPED),
            None => Some(PACKAGE),
        };
        // An `import()` resolves anew on each call.
        let is_dynamic = reference.kind == ReferenceKind::Dynamic;
        if is_dynamic && self.is_hooked && frozen.is_none() && self.is_diverted(&url) {
            self.findings.behind.push(url.file.clone());
        }
        // An import whose failure the code handles may fail, unless that leaves older code at work.
        let must_finish = !reference.is_optional || self.journal.has_finished(&url.file);
        let is_awaited = is_dynamic && must_finish && progress == Progress::Run;
        self.pending.push(Step {
            url,
            progress,
            frozen,
            awaited_by: import.filter(|_| is_awaited),
        });
    }

    /// A runtime keeps to a symlink's first target, and to a package's first folder.
    fn moved(&self, reference: &Reference, import: &Import) -> Option<(PathBuf, PathBuf)> {
        let running = &import.to.file;
        let place = match &reference.target {
            Target::File(file) if reference.kind != ReferenceKind::Require => file,
            // A host may put another package in its place on purpose.
            Target::Package { folder, .. }
                if package_folder(running)
                    .is_none_or(|other| name_of(other) == name_of(folder)) =>
            {
                folder
            }
            _ => return None,
        };
        let is_there = is_within(running, place)
            || self.expected.disk.real_path(running).is_some_and(|real| real.starts_with(place));
        (!is_there).then(|| (running.clone(), place.clone()))
    }

    /// Follows a file that is not in the graph: by the journal where it can, else by file times.
    fn follow_foreign(&mut self, file: &Path, instance: Option<&Instance>) {
        let package = package_folder(file);
        for import in self.journal.latest_imports(file, |_| true) {
            let why = if package_folder(&import.to.file).is_some() { PACKAGE } else { UNREACHED };
            let frozen = import.to.tail.is_empty().then_some(why);
            self.pending.push(Step {
                url: Cow::Borrowed(&import.to),
                progress: Progress::Run,
                frozen,
                awaited_by: None,
            });
        }
        match package {
            _ if instance.is_some_and(|instance| instance.is_traced) => {}
            Some(folder) => self.check_package(folder),
            None => {
                let mut files = self.expected.disk.code_behind(file);
                files.retain(|behind| {
                    behind != file && self.expected.has_changed_since(behind, self.started)
                });
                self.findings.frozen.extend(files.into_iter().map(|file| (file, UNREACHED)));
            }
        }
    }

    fn check_package(&mut self, folder: &Path) {
        if self.packages.insert(folder.to_owned()) {
            let change = self.expected.disk.package_change(folder, self.started);
            self.findings.frozen.extend(change.map(|file| (file, PACKAGE)));
        }
    }
}
