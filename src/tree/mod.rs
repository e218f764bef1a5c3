//! Where bytes come from and go to.

mod by_file;
pub mod disk;
mod leftover;
mod os;
mod shelf;
mod staged;
pub mod write;

pub use by_file::ByFile;
pub use leftover::recover;
pub use shelf::Shelf;

use sha2::{Digest, Sha256};

/// The SHA-256 of a file's exact bytes in hex, as the probe reports it.
pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Enough of `hash` for a file name.
pub fn short_hash(bytes: &[u8]) -> String {
    hash(bytes)[..16].to_owned()
}

/// Stands for `path` in a file name.
pub fn key_of(path: &std::path::Path) -> String {
    short_hash(path.as_os_str().as_encoded_bytes())
}
