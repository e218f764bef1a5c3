//! Brings files, their `?v=` stamps and running processes into step. See `docs/architecture.md`.

mod cli;
mod doctor;
mod error;
mod git;
mod graph;
mod hook;
mod host;
mod inspector;
mod job;
mod probe;
mod process;
mod project;
mod report;
mod setup;
mod stack;
mod stamp;
mod state;
mod status;
mod tree;
mod verdict;
mod watch;
mod workers;

pub use cli::run;
