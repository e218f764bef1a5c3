//! A map from files. It hashes a path's bytes, which is many times faster than hashing its parts,
//! so all keys must be spelled alike: real paths are.

use std::ffi::OsString;
use std::path::Path;

pub struct ByFile<T>(foldhash::HashMap<OsString, T>);

impl<T> Default for ByFile<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> ByFile<T> {
    pub fn get(&self, file: &Path) -> Option<&T> {
        self.0.get(file.as_os_str())
    }

    pub fn get_mut(&mut self, file: &Path) -> Option<&mut T> {
        self.0.get_mut(file.as_os_str())
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.0.contains_key(file.as_os_str())
    }

    pub fn insert(&mut self, file: &Path, value: T) {
        self.0.insert(file.into(), value);
    }

    pub fn remove(&mut self, file: &Path) {
        self.0.remove(file.as_os_str());
    }

    pub fn or_default(&mut self, file: &Path) -> &mut T
    where
        T: Default,
    {
        if !self.contains(file) {
            self.insert(file, T::default());
        }
        self.get_mut(file).expect("inserted above")
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(Path::new)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }
}
