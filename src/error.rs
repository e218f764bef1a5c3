//! Why a command could not run (exit 2). Faults in the user's code are `graph::Problem`s instead.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Serialize)]
pub struct Error {
    pub message: String,
    pub help: Option<String>,
    /// The path leads to no unit, which some commands take in their stride.
    #[serde(skip)]
    pub is_no_unit: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, is_no_unit: false }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

pub trait Context<T> {
    /// Words a failure as "cannot VERB PATH: cause".
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(format!("cannot {verb} {}: {cause}", path.display())))
    }
}
