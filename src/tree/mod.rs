//! Where bytes come from and go to.

pub mod disk;
pub mod git;
mod leftover;
mod os;
mod shelf;
mod staged;
pub mod write;

pub use leftover::recover;
pub use shelf::Shelf;

use sha2::{Digest, Sha256};

/// The SHA-256 of a file's exact bytes in hex, as the probe reports it.
pub fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
