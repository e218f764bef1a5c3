//! One line on the terminal that says what the command is waiting for.

use std::cell::RefCell;
use std::io::{IsTerminal, Write};
use std::time::Instant;

use super::plain;

const ERASE: &str = "\r\x1b[K";

pub struct Live {
    is_enabled: bool,
    began: Instant,
    shown: RefCell<String>,
}

impl Live {
    pub fn new(is_wanted: bool) -> Self {
        let is_capable =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|t| t != "dumb");
        Self {
            is_enabled: is_wanted && is_capable,
            began: Instant::now(),
            shown: RefCell::default(),
        }
    }

    pub fn show(&self, doing: &str) {
        if !self.is_enabled {
            return;
        }
        let line = format!("{} … {:.1} s", plain(doing), self.began.elapsed().as_secs_f64());
        if *self.shown.borrow() != line {
            // With wrapping off, a long line stays one line that the next can erase.
            let _ = write!(std::io::stderr(), "{ERASE}\x1b[?7l{line}\x1b[?7h");
            self.shown.replace(line);
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        if !self.shown.borrow().is_empty() {
            let _ = write!(std::io::stderr(), "{ERASE}");
        }
    }
}
