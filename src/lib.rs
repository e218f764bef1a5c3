//! Brings files, their `?v=` stamps and running processes into step. See `docs/architecture.md`.

mod cli;
mod error;
mod graph;
mod host;
mod job;
mod probe;
mod process;
mod project;
mod report;
mod setup;
mod stamp;
mod state;
mod tree;
mod verdict;
mod workers;

pub use cli::run;
