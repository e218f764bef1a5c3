//! The entries that a `package.json` names.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::Value;

use super::discover::indexes;
use crate::error::{Context, Error, Result};
use crate::graph::is_script;
use crate::tree::disk;

pub struct Manifest {
    folder: PathBuf,
    json: Value,
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join("package.json");
        if !file.exists() {
            return Ok(None);
        }
        let text = disk::read_text(&file).cannot("read", &file)?;
        let json = serde_json::from_str(&text).cannot("parse", &file)?;
        Ok(Some(Self { folder: folder.to_owned(), json }))
    }

    /// A manifest without a name only sets the module type of a subfolder.
    pub fn is_package(&self) -> bool {
        self.json["name"].is_string()
    }

    pub fn entries(&self) -> Result<Vec<PathBuf>> {
        let mut entries = [self.extensions("pi")?, self.extensions("openclaw")?].concat();
        // These often name build output that does not exist yet, which is no fault.
        entries.extend(self.json["main"].as_str().and_then(|main| self.main(main)));
        self.exported(&self.json["exports"], &mut entries);
        Ok(entries)
    }

    /// The entries that are listed for one host.
    pub fn extensions(&self, host: &str) -> Result<Vec<PathBuf>> {
        let named = self.json[host]["extensions"].as_array().into_iter().flatten();
        let found = named.filter_map(Value::as_str).map(|name| self.extension(host, name));
        Ok(found.collect::<Result<Vec<_>>>()?.concat())
    }

    /// A host's list holds files, folders, patterns, and exclusions of what those found.
    fn extension(&self, host: &str, name: &str) -> Result<Vec<PathBuf>> {
        let path = self.folder.join(name);
        if name.starts_with(['!', '-', '+']) {
            Ok(Vec::new())
        } else if name.contains('*') {
            let glob =
                GlobBuilder::new(name.trim_start_matches("./")).literal_separator(true).build();
            let glob = glob.cannot("use the pattern", &path)?.compile_matcher();
            let is_match = |file: &PathBuf| {
                file.strip_prefix(&self.folder).is_ok_and(|relative| glob.is_match(relative))
            };
            Ok(disk::files_below(&self.folder).filter(is_match).collect())
        } else if path.is_dir() {
            Ok(extensions_in(&path))
        } else if path.exists() {
            Ok(vec![path])
        } else {
            let file = self.folder.join("package.json");
            Err(Error::new(format!(
                "{}: `{host}.extensions` names `{name}`, which is missing",
                file.display()
            )))
        }
    }

    fn main(&self, name: &str) -> Option<PathBuf> {
        let path = self.folder.join(name);
        let candidates = [path.clone(), path.with_added_extension("js"), path.join("index.js")];
        candidates.into_iter().find(|candidate| candidate.is_file())
    }

    fn exported(&self, value: &Value, entries: &mut Vec<PathBuf>) {
        match value {
            Value::String(name) => {
                entries.extend(Some(self.folder.join(name)).filter(|p| p.is_file()))
            }
            Value::Array(values) => values.iter().for_each(|value| self.exported(value, entries)),
            Value::Object(conditions) => (conditions.iter())
                .filter(|(condition, _)| !condition.starts_with("types"))
                .for_each(|(_, value)| self.exported(value, entries)),
            _ => {}
        }
    }
}

/// A folder is one extension if it has an index; otherwise each script and subfolder is one.
pub fn extensions_in(folder: &Path) -> Vec<PathBuf> {
    let own = indexes(folder);
    if !own.is_empty() {
        return own;
    }
    let children = disk::children(folder);
    let nested = children.iter().flat_map(|child| indexes(child));
    children.iter().filter(|child| is_script(child)).cloned().chain(nested).collect()
}
