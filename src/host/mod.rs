//! Running other programs on a unit's behalf.

pub mod command;
pub mod compile;
