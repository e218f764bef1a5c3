//! References as a browser resolves them. That depends on the page, so each page and each worker
//! is walked on its own, and what they find is put together into one `Source` for each file.

mod context;
pub(super) mod page;
mod stray;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use stray::stray_stamps;
use url::Url;

use self::context::{Context, Import};
use super::language::is_page;
use super::source::Use;
use super::{Code, Format, Loader, Place, Problem, Reference, ReferenceKind, Severity, Source};
use super::{Target, is_inside, is_script, package_folder};
use crate::error::Result;
use crate::project::Unit;

pub type Sources = BTreeMap<PathBuf, Arc<Source>>;

#[derive(Default)]
struct Site {
    files: BTreeMap<PathBuf, File>,
    /// The scripts that have been walked as workers, and those that are yet to be.
    started: HashSet<PathBuf>,
    workers: Vec<(Url, PathBuf)>,
    service_workers: HashSet<PathBuf>,
    sealed: BTreeMap<PathBuf, Place>,
}

struct File {
    source: Arc<Source>,
    /// By the start of a reference: the file that it leads to, and whether it takes the stamp.
    leads: BTreeMap<usize, (Reference, PathBuf, bool)>,
    problems: BTreeMap<usize, Problem>,
}

/// Every file that the pages of `units` reach.
pub fn sources(loader: &mut Loader, units: &[&Unit]) -> Result<Sources> {
    let mut site = Site::default();
    for unit in units.iter().filter(|unit| unit.is_web()) {
        let pages = unit
            .entries
            .iter()
            .filter_map(|page| Url::from_file_path(page).ok().zip(Some(page.clone())));
        site.workers.extend(pages);
        while let Some((url, file)) = site.workers.pop() {
            site.walk(loader, unit, url, file)?;
        }
    }
    Ok(site.finish())
}

impl Site {
    fn walk(&mut self, loader: &mut Loader, unit: &Unit, url: Url, file: PathBuf) -> Result<()> {
        let start = loader.serve(std::slice::from_ref(&file))?.remove(0);
        let context = Context::new(&unit.web_root, &url, is_page(&file).then_some(&start.page));
        let mut seen = HashSet::from([file.clone()]);
        let mut level = vec![(url, file)];
        while !level.is_empty() {
            let (urls, files): (Vec<_>, Vec<_>) = level.drain(..).unzip();
            for (url, source) in urls.iter().zip(loader.serve(&files)?) {
                let next = self.visit(loader, unit, &context, url, &source);
                level.extend(next.into_iter().filter(|(_, file)| seen.insert(file.clone())));
            }
        }
        Ok(())
    }

    /// Returns the files that it loads into the same context.
    fn visit(
        &mut self,
        loader: &mut Loader,
        unit: &Unit,
        context: &Context,
        url: &Url,
        source: &Arc<Source>,
    ) -> Vec<(Url, PathBuf)> {
        let own = if source.format == Format::Page { context.base.as_ref() } else { Some(url) };
        let imports = source.references.iter().filter(|one| one.kind != ReferenceKind::Require);
        let imports = imports.map(|one| match context.import(own, &one.specifier) {
            Import::Direct(to) => (one, to, Use::Module, false),
            Import::Mapped(to) => (one, to, Use::Plain, false),
        });
        let addresses = source.addresses.iter().map(|one| {
            let base = if one.is_by_document { context.base.as_ref() } else { own };
            let to = context.join(base, &one.reference.specifier);
            (&one.reference, to, one.usage, one.has_integrity)
        });
        let here = self.files.entry(source.path.clone()).or_insert_with(|| File {
            source: Arc::clone(source),
            leads: BTreeMap::new(),
            problems: BTreeMap::new(),
        });
        let mut next = Vec::new();
        for (reference, to, usage, has_integrity) in imports.chain(addresses) {
            let Some((named, to)) = to.and_then(|to| to.to_file_path().ok().zip(Some(to))) else {
                continue;
            };
            // Packages are left alone, and need not be installed.
            if named.starts_with(&unit.root) && !is_inside(&named, &[&unit.root]) {
                continue;
            }
            let Some(file) = loader.find(&named).filter(|file| !is_page(file)) else {
                here.missing(reference, usage);
                continue;
            };
            if !is_inside(&file, &[&unit.root]) {
                if package_folder(&file).is_none() && usage != Use::Plain {
                    let what = "is outside the unit's folder, so it gets no stamp";
                    here.report(reference, Severity::Warning, Code::UnstampableImport, what);
                }
                continue;
            }
            here.lead(reference, &file, usage.takes_stamp());
            if has_integrity {
                self.sealed.insert(file.clone(), source.place(&reference.span));
            }
            if usage == Use::ServiceWorker {
                self.service_workers.insert(file.clone());
            }
            match usage {
                Use::Worker | Use::ServiceWorker | Use::File if is_script(&file) => {
                    self.workers.extend(self.started.insert(file.clone()).then_some((to, file)));
                }
                Use::Plain if !is_script(&file) => {}
                _ => next.push((to, file)),
            }
        }
        next
    }

    /// A script tag needs a stamp, asked for or not, once the script holds stamps or has one elsewhere.
    fn stamp_involved_scripts(&mut self) {
        let mut involved = HashSet::new();
        for (path, file) in &self.files {
            for (_, to, _) in file.leads.values().filter(|(.., takes_stamp)| *takes_stamp) {
                involved.extend([path.clone(), to.clone()]);
            }
        }
        for (reference, to, takes_stamp) in
            self.files.values_mut().flat_map(|one| one.leads.values_mut())
        {
            *takes_stamp |= reference.kind == ReferenceKind::Attribute
                && is_script(to)
                && involved.contains(to);
        }
    }

    fn finish(mut self) -> Sources {
        self.stamp_involved_scripts();
        let finished = self.files.into_iter().map(|(path, File { source, leads, problems })| {
            let stamped = leads
                .into_values()
                .filter(|(_, to, takes_stamp)| *takes_stamp && !self.service_workers.contains(to));
            let references =
                stamped.map(|(one, to, _)| Reference { target: Target::File(to), ..one });
            let computed = source.computed.iter().filter(|one| one.kind == ReferenceKind::Dynamic);
            let served = Source {
                path: path.clone(),
                text: source.text.clone(),
                // A classic script has a URL like any module.
                format: if source.format == Format::CommonJs { Format::Esm } else { source.format },
                references: references.collect(),
                computed: computed.cloned().collect(),
                exports: source.exports.clone(),
                has_unknown_exports: source.references.iter().any(|one| one.reexports_all),
                problems: source.problems.iter().cloned().chain(problems.into_values()).collect(),
                page: page::Page { comments: source.page.comments.clone(), ..Default::default() },
                sealed_at: self.sealed.get(&path).cloned(),
                ..Source::default()
            };
            (path, Arc::new(served))
        });
        finished.collect()
    }
}

impl File {
    /// One text serves every page, so a stamp can be right only if they all mean the same file.
    fn lead(&mut self, reference: &Reference, file: &Path, takes_stamp: bool) {
        let new = || (reference.clone(), file.to_owned(), takes_stamp);
        let (_, known, is_stamped) = self.leads.entry(reference.span.start).or_insert_with(new);
        *is_stamped |= takes_stamp;
        if *is_stamped && known != file {
            let what = "means a different file on different pages, so no one stamp fits it";
            self.report(reference, Severity::Error, Code::SplitStamp, what);
        }
    }

    fn missing(&mut self, reference: &Reference, usage: Use) {
        let severity = match usage {
            // It may be a folder, or something that the server makes.
            Use::Plain | Use::File | Use::ServiceWorker => return,
            Use::Module if !reference.is_optional => Severity::Error,
            _ => Severity::Warning,
        };
        let what = "is not a file here; `/` stands for the unit's `web-root`";
        self.report(reference, severity, Code::MissingFile, what);
    }

    fn report(&mut self, reference: &Reference, severity: Severity, code: Code, what: &str) {
        let problem = Problem::new(severity, code, format!("`{}` {what}", reference.specifier));
        self.problems.insert(reference.span.start, problem.at(self.source.place(&reference.span)));
    }
}
