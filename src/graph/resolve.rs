//! Specifiers to files, as Node resolves them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, RwLock};

use memchr::memmem::Finder;
use oxc_resolver::ResolveOptions;
use url::Url;

use super::language::extension;
use super::source::{Format, ReferenceKind, Target};
use crate::tree::ByFile;
use crate::tree::disk::{self, folder_of, name_of};

pub struct Resolver {
    imports: LazyLock<oxc_resolver::Resolver>,
    requires: LazyLock<oxc_resolver::Resolver>,
    real_paths: Memo<Option<(PathBuf, bool)>>,
    package_types: Memo<Option<Format>>,
}

/// Why a specifier names no file.
#[derive(Default)]
pub struct Missing {
    pub message: String,
    pub help: Option<String>,
    /// The file that jiti, tsx or Bun would take for it.
    pub guess: Option<PathBuf>,
}

impl Default for Resolver {
    fn default() -> Self {
        Self {
            imports: LazyLock::new(|| package_resolver("import")),
            requires: LazyLock::new(|| package_resolver("require")),
            real_paths: Memo::default(),
            package_types: Memo::default(),
        }
    }
}

impl Resolver {
    /// These files exist, with these contents, whatever the disk has.
    pub fn with_overlay(files: &HashMap<PathBuf, Vec<u8>>) -> Self {
        let resolver = Self::default();
        for (file, bytes) in files {
            resolver.real_paths.get(file, || Some((file.clone(), false)));
            if name_of(file) == "package.json" {
                resolver
                    .package_types
                    .get(folder_of(file), || format_in(&String::from_utf8_lossy(bytes)));
            }
        }
        resolver
    }

    pub fn resolve(
        &self,
        importer: &Path,
        specifier: &str,
        kind: ReferenceKind,
    ) -> Result<Target, Missing> {
        if kind != ReferenceKind::Require && is_path(specifier) {
            return self.resolve_path(importer, specifier).map(|file| classify(importer, file));
        }
        if specifier.contains(':') && !is_path(specifier) {
            return Ok(Target::None);
        }
        let resolver = if kind == ReferenceKind::Require { &self.requires } else { &self.imports };
        let Ok(found) = resolver.resolve(folder_of(importer), specifier) else {
            // Hosts supply packages of their own, so only a path is sure to be missing.
            return if is_path(specifier) { Err(not_found(specifier)) } else { Ok(Target::None) };
        };
        let manifest_folder = found.package_json().map(|manifest| folder_of(manifest.realpath()));
        let folder = package_folder(found.path()).or(manifest_folder);
        let folder = folder.unwrap_or(folder_of(found.path())).to_owned();
        Ok(match classify(importer, found.into_path_buf()) {
            Target::File(file) if specifier.starts_with('#') => Target::Alias(file),
            Target::File(file) if !is_path(specifier) => Target::Package { folder, file },
            other => other,
        })
    }

    /// The file or folder within which a specifier that starts with `prefix` must lie.
    pub fn scope_of_prefix(&self, importer: &Path, prefix: &str) -> Option<PathBuf> {
        let certain = match prefix.find(['?', '#']) {
            Some(end_of_path) => &prefix[..end_of_path],
            None => &prefix[..=prefix.rfind('/')?],
        };
        fs::canonicalize(file_named_by(importer, certain)?).ok()
    }

    /// The format that a script's name or its package's `type` fixes; otherwise syntax decides.
    pub fn declared_format(&self, file: &Path) -> Option<Format> {
        match extension(file) {
            "mjs" | "mts" => Some(Format::Esm),
            "cjs" | "cts" => Some(Format::CommonJs),
            "js" => self.package_type(folder_of(file)),
            // The loaders that run TypeScript take ES syntax in a CommonJS package too.
            _ => self.package_type(folder_of(file)).filter(|format| *format == Format::Esm),
        }
    }

    fn package_type(&self, folder: &Path) -> Option<Format> {
        self.package_types.get(folder, || {
            let Ok(text) = disk::read_text(&folder.join("package.json")) else {
                let parent = folder.parent().filter(|parent| name_of(parent) != "node_modules");
                return self.package_type(parent?);
            };
            format_in(&text)
        })
    }

    fn resolve_path(&self, importer: &Path, specifier: &str) -> Result<PathBuf, Missing> {
        let named = file_named_by(importer, specifier).ok_or_else(|| Missing {
            message: format!("`{specifier}` is not a valid file URL"),
            ..Missing::default()
        })?;
        let mut missing = match self.real_path(&named) {
            Some((real, false)) => return Ok(real),
            Some((_, true)) => Missing {
                message: format!("`{specifier}` is a folder, which an ES module cannot import"),
                help: Some("name the file in it".into()),
                guess: None,
            },
            None => not_found(specifier),
        };
        let real_file = |file: PathBuf| self.real_path(&file).filter(|(_, is_folder)| !is_folder);
        missing.guess = guesses(&named).find_map(real_file).map(|(real, _)| real);
        if let Some(file) = &missing.guess {
            missing.help = Some(format!(
                "there is a `{}`; Node needs the exact name, and a host that does not needs \
                 `--stamps loader`",
                name_of(file)
            ));
        }
        Err(missing)
    }

    /// The path without symlinks, and whether it is a folder. Each folder is looked at once.
    pub fn real_path(&self, path: &Path) -> Option<(PathBuf, bool)> {
        self.real_paths.get(path, || {
            let Some(parent) = path.parent() else { return Some((path.to_owned(), true)) };
            let path = self.real_path(parent)?.0.join(path.file_name()?);
            let kind = fs::symlink_metadata(&path).ok()?.file_type();
            if !kind.is_symlink() {
                return Some((path, kind.is_dir()));
            }
            let real = fs::canonicalize(path).ok()?;
            let is_folder = real.is_dir();
            Some((real, is_folder))
        })
    }
}

/// The path that a relative, absolute or `file:` specifier spells, before symlinks.
pub fn file_named_by(importer: &Path, specifier: &str) -> Option<PathBuf> {
    if !is_path(specifier) {
        return None;
    }
    let url = Url::from_file_path(importer).ok()?.join(specifier).ok()?;
    let lowered = url.path().to_ascii_lowercase();
    if lowered.contains("%2f") || lowered.contains("%5c") {
        return None;
    }
    url.to_file_path().ok()
}

/// The folder of the installed package that holds `file`, if one does.
pub fn package_folder(file: &Path) -> Option<&Path> {
    static STORE: LazyLock<Finder> = LazyLock::new(|| Finder::new("/node_modules/"));
    STORE.find(file.as_os_str().as_encoded_bytes())?;
    let is_store = |folder: &Path| name_of(folder) == "node_modules";
    file.ancestors().find(|folder| {
        let parent = folder_of(folder);
        is_store(parent) || name_of(parent).starts_with('@') && is_store(folder_of(parent))
    })
}

/// The `type` of a `package.json`.
fn format_in(manifest: &str) -> Option<Format> {
    match serde_json::from_str::<serde_json::Value>(disk::without_bom(manifest)).ok()?["type"]
        .as_str()?
    {
        "module" => Some(Format::Esm),
        "commonjs" => Some(Format::CommonJs),
        _ => None,
    }
}

fn is_path(specifier: &str) -> bool {
    matches!(specifier, "." | "..")
        || ["./", "../", "/"].iter().any(|start| specifier.starts_with(start))
        || specifier.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"))
}

/// A path into another installed package is that package's file, however it is spelled.
fn classify(importer: &Path, file: PathBuf) -> Target {
    match package_folder(&file).filter(|folder| Some(*folder) != package_folder(importer)) {
        Some(folder) => Target::Package { folder: folder.to_owned(), file },
        None => Target::File(file),
    }
}

fn not_found(specifier: &str) -> Missing {
    Missing { message: format!("cannot find `{specifier}`"), ..Missing::default() }
}

/// The files that jiti tries for `named`, in its order.
fn guesses(named: &Path) -> impl Iterator<Item = PathBuf> {
    let ends = ["js", "mjs", "cjs", "ts", "tsx", "mts", "cts", "json"];
    let sources: &[_] = match extension(named) {
        "js" => &["ts", "tsx"],
        "jsx" => &["tsx"],
        "mjs" => &["mts"],
        "cjs" => &["cts"],
        _ => &[],
    };
    let added = ends.map(|end| named.with_added_extension(end)).into_iter();
    let indexes = ends.map(|end| named.join("index").with_extension(end));
    added.chain(indexes).chain(sources.iter().map(|end| named.with_extension(end)))
}

fn package_resolver(condition: &str) -> oxc_resolver::Resolver {
    oxc_resolver::Resolver::new(ResolveOptions {
        condition_names: vec!["node".into(), "module-sync".into(), condition.into()],
        builtin_modules: true,
        ..ResolveOptions::default()
    })
}

#[derive(Default)]
struct Memo<T>(RwLock<ByFile<T>>);

impl<T: Clone> Memo<T> {
    fn get(&self, key: &Path, compute: impl FnOnce() -> T) -> T {
        if let Some(known) = self.0.read().expect("no holder panics").get(key) {
            return known.clone();
        }
        let value = compute();
        self.0.write().expect("no holder panics").insert(key, value.clone());
        value
    }
}
