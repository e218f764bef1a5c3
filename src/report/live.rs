//! Talking to the user while a command runs: what it is waiting for, and its questions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::plain;

const ERASE: &str = "\r\x1b[K";

/// The files of which `watch` has heard, and that no round has asked about.
#[derive(Clone, Default)]
pub struct News(Arc<Mutex<BTreeSet<PathBuf>>>);

impl News {
    pub fn add(&self, file: PathBuf) {
        self.0.lock().expect("no holder panics").insert(file);
    }

    pub fn take(&self) -> BTreeSet<PathBuf> {
        std::mem::take(&mut self.0.lock().expect("no holder panics"))
    }
}

pub struct Live {
    is_enabled: bool,
    began: Cell<Instant>,
    shown: RefCell<String>,
    news: Option<News>,
}

impl Live {
    pub fn new(is_wanted: bool) -> Self {
        let is_capable =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|t| t != "dumb");
        Self {
            is_enabled: is_wanted && is_capable,
            began: Instant::now().into(),
            shown: RefCell::default(),
            news: None,
        }
    }

    pub fn with_news(mut self, news: News) -> Self {
        self.news = Some(news);
        self
    }

    pub fn has_watcher(&self) -> bool {
        self.news.is_some()
    }

    pub fn take_news(&self) -> BTreeSet<PathBuf> {
        self.news.as_ref().map(News::take).unwrap_or_default()
    }

    /// News may end it early.
    pub fn sleep(&self, time: Duration) {
        std::thread::park_timeout(time);
    }

    pub fn restart_clock(&self) {
        self.began.set(Instant::now());
    }

    /// Whether a person is likely to be looking.
    pub fn is_watched(&self) -> bool {
        std::io::stderr().is_terminal()
    }

    fn can_ask(&self) -> bool {
        self.is_watched() && std::io::stdin().is_terminal()
    }

    /// A line that stays, for something that the user must do.
    pub fn tell(&self, text: &str) {
        self.erase();
        let _ = writeln!(std::io::stderr(), "{}", plain(text));
    }

    /// The line that the user types in answer; `None` without a terminal.
    pub fn ask(&self, question: &str) -> Option<String> {
        if !self.can_ask() {
            return None;
        }
        self.erase();
        let _ = write!(std::io::stderr(), "{} ", plain(question));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).ok()?;
        Some(answer.trim().to_owned())
    }

    /// Shows `lines` and asks; anything but a yes is a no.
    pub fn confirm(&self, lines: &[String], question: &str) -> Option<bool> {
        if !self.can_ask() {
            return None;
        }
        lines.iter().for_each(|line| self.tell(line));
        let answer = self.ask(&format!("{question} [y/N]"))?.to_lowercase();
        Some(answer == "y" || answer == "yes")
    }

    pub fn erase(&self) {
        if !self.shown.take().is_empty() {
            let _ = write!(std::io::stderr(), "{ERASE}");
        }
    }

    pub fn show(&self, doing: &str) {
        if !self.is_enabled {
            return;
        }
        let line = format!("{} … {:.1} s", plain(doing), self.began.get().elapsed().as_secs_f64());
        if *self.shown.borrow() != line {
            // With wrapping off, a long line stays one line that the next can erase.
            let _ = write!(std::io::stderr(), "{ERASE}\x1b[?7l{line}\x1b[?7h");
            self.shown.replace(line);
        }
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.erase();
    }
}
