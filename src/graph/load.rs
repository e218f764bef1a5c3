//! Reading, parsing and resolving files, each once and in parallel.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::language::{extension, is_page, is_script, is_source, is_test};
use super::resolve::Resolver;
use super::source::{Format, ReferenceKind, Source, Target, asset_text};
use super::{Code, Graph, Problem, Severity, parse, web};
use crate::error::{Context, Result};
use crate::tree::{ByFile, disk};

#[derive(Default)]
pub struct Loader {
    resolver: Resolver,
    /// Contents to take in place of the disk's.
    overlay: HashMap<PathBuf, Vec<u8>>,
    sources: ByFile<Arc<Source>>,
    /// The files that were read for a browser, with nothing resolved.
    served: ByFile<Arc<Source>>,
    /// What a page names, and is not there.
    unfound: HashSet<PathBuf>,
    /// What we have written over a source, and have yet to read.
    written: HashMap<PathBuf, String>,
    /// By folder: the tests below it.
    tests: ByFile<Vec<PathBuf>>,
}

impl Loader {
    pub fn with_overlay(overlay: HashMap<PathBuf, Vec<u8>>) -> Self {
        Self { resolver: Resolver::with_overlay(&overlay), overlay, ..Self::default() }
    }

    /// Takes over what has been parsed already, where the overlay cannot change its meaning.
    pub fn adopt(&mut self, graph: &Graph) {
        let sources = graph.modules.iter().map(|module| &module.source);
        let is_sound = |one: &&Arc<Source>| {
            one.problems.is_empty()
                && one.guesses.is_empty()
                && self.overlay.get(&one.path).is_none_or(|bytes| bytes == one.text.as_bytes())
        };
        let is_retyped = self.overlay.keys().any(|file| disk::name_of(file) == "package.json");
        for source in sources.filter(|_| !is_retyped).filter(is_sound) {
            self.sources.insert(&source.path, Arc::clone(source));
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let written = self.written.keys().map(PathBuf::as_path);
        self.sources.files().chain(self.served.files()).chain(written)
    }

    pub fn knows(&self, file: &Path) -> bool {
        self.has_read(file) || self.written.contains_key(file)
    }

    /// And not written since.
    pub fn has_read(&self, file: &Path) -> bool {
        self.sources.contains(file) || self.served.contains(file)
    }

    /// The list is kept only for a unit's root, the folders of which `watch` follows.
    pub(super) fn tests_below(&mut self, folder: &Path, is_root: bool) -> &[PathBuf] {
        if !is_root || !self.tests.contains(folder) {
            let tests = disk::files_below(folder).filter(|file| is_test(file, folder));
            self.tests.insert(folder, tests.collect());
        }
        self.tests.or_default(folder)
    }

    /// Whether an import that could not be resolved may mean this file.
    pub fn misses(&self, file: &Path) -> bool {
        let mut problems = self.sources.values().flat_map(|source| &source.problems);
        self.unfound.contains(file)
            || problems.any(|one| {
                one.code == Code::MissingFile && one.message.contains(disk::name_of(file))
            })
    }

    pub fn note_written(&mut self, file: PathBuf, text: String) {
        self.forget(&file);
        self.written.insert(file, text);
    }

    fn forget(&mut self, file: &Path) {
        self.sources.remove(file);
        self.served.remove(file);
        self.written.remove(file);
    }

    /// Forgets each of `files` that has changed on disk, and all that it knows if one is gone.
    /// Returns whether there was a change other than ours.
    pub fn refresh(&mut self, files: &[PathBuf]) -> bool {
        let is_same = crate::workers::map(files, |file| {
            let source = self.sources.get(file).filter(|_| is_source(file));
            match (source.or(self.served.get(file)), self.written.get(file)) {
                (Some(source), _) => Some(source.spells(&disk::read(file).ok()?, &source.text)),
                (None, Some(text)) => Some(disk::read(file).ok()? == text.as_bytes()),
                (None, None) => Some(true),
            }
        });
        if is_same.contains(&None) {
            *self = Self::default();
            return true;
        }
        let changed = files.iter().zip(&is_same).filter(|(_, is_same)| **is_same == Some(false));
        changed.for_each(|(file, _)| self.forget(file));
        is_same.contains(&Some(false))
    }

    pub fn load(&mut self, paths: &[PathBuf]) -> Vec<Result<Arc<Source>>> {
        self.take_in(paths, |loader| &mut loader.sources, Self::read)
    }

    /// `paths` as a browser takes them.
    pub fn serve(&mut self, paths: &[PathBuf]) -> Result<Vec<Arc<Source>>> {
        self.take_in(paths, |loader| &mut loader.served, Self::read_for_browser)
            .into_iter()
            .collect()
    }

    fn take_in(
        &mut self,
        paths: &[PathBuf],
        known: fn(&mut Self) -> &mut ByFile<Arc<Source>>,
        read: fn(&Self, &Path) -> Result<Source>,
    ) -> Vec<Result<Arc<Source>>> {
        let found: Vec<_> = paths.iter().map(|path| known(self).get(path).cloned()).collect();
        let new: Vec<_> = paths.iter().zip(&found).filter(|(_, found)| found.is_none()).collect();
        let new = crate::workers::map(&new, |(path, _)| read(self, path).map(Arc::new));
        for source in new.iter().flatten() {
            self.written.remove(&source.path);
            known(self).insert(&source.path, Arc::clone(source));
        }
        let mut new = new.into_iter();
        found.into_iter().filter_map(|found| found.map(Ok).or_else(|| new.next())).collect()
    }

    /// The file that a page means by `named`, without symlinks.
    pub(super) fn find(&mut self, named: &Path) -> Option<PathBuf> {
        let found = self.resolver.real_path(named);
        self.unfound.extend(found.is_none().then(|| named.to_owned()));
        found.filter(|(_, is_folder)| !is_folder).map(|(file, _)| file)
    }

    fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        self.overlay.get(path).cloned().map_or_else(|| disk::read(path).cannot("read", path), Ok)
    }

    /// One that is not UTF-8 comes with that problem.
    fn text(&self, path: &Path) -> Result<Source> {
        let mut source = Source { path: path.to_owned(), ..Source::default() };
        match String::from_utf8(self.bytes(path)?) {
            Ok(text) => source.text = text,
            Err(error) => {
                let at = error.utf8_error().valid_up_to();
                source.text = String::from_utf8_lossy(error.as_bytes()).into_owned();
                parse::syntax_error(&mut source, &(at..at + 1), "this file is not saved as UTF-8");
            }
        }
        Ok(source)
    }

    fn read_for_browser(&self, path: &Path) -> Result<Source> {
        if !is_script(path) && !is_page(path) {
            let text = asset_text(&self.bytes(path)?).into_owned();
            return Ok(Source {
                path: path.into(),
                text,
                format: Format::Asset,
                ..Source::default()
            });
        }
        let mut source = self.text(path)?;
        let whole = parse::without_bom_span(&source);
        match source.is_unparsed() {
            true => {}
            false if is_page(path) => web::page::parse(&mut source)?,
            false => parse::part(&mut source, whole, None)?,
        }
        Ok(source)
    }

    fn read(&self, path: &Path) -> Result<Source> {
        if !is_source(path) {
            return Ok(Source { path: path.to_owned(), ..Source::default() });
        }
        let mut source = self.text(path)?;
        if source.is_unparsed() {
            return Ok(source);
        }
        if extension(path) == "json" {
            parse::json(&mut source);
        } else if crate::probe::is_probe(&source.text) {
            source.format = Format::Probe;
        } else {
            parse::script(&mut source, self.resolver.declared_format(path))?;
            self.resolve(&mut source);
        }
        Ok(source)
    }

    fn resolve(&self, source: &mut Source) {
        for computed in source.computed.iter_mut().chain(&mut source.hot) {
            computed.scope = self.resolver.scope_of_prefix(&source.path, &computed.prefix);
        }
        for index in 0..source.references.len() {
            let reference = &source.references[index];
            match self.resolver.resolve(&source.path, &reference.specifier, reference.kind) {
                Ok(target) => source.references[index].target = target,
                Err(missing) => {
                    // A `require` may sit in a branch for another platform, and may not be Node's.
                    let may_fail =
                        reference.is_optional || reference.kind == ReferenceKind::Require;
                    let severity = if may_fail { Severity::Warning } else { Severity::Error };
                    let problem = Problem::new(severity, Code::MissingFile, missing.message)
                        .at(source.place(&reference.span));
                    let problem = Problem { help: missing.help, ..problem };
                    match missing.guess {
                        Some(file) => {
                            source.references[index].target = Target::Guessed(file);
                            source.guesses.push(problem);
                        }
                        None => source.problems.push(problem),
                    }
                }
            }
        }
    }
}
