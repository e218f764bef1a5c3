//! Stamps: their shape, their digests, and the plan that puts them in place. No I/O.

pub mod audit;
pub mod digest;
mod entities;
mod plan;
pub mod specifier;
pub mod value;

pub use plan::{Candidate, Mode, Plan};
