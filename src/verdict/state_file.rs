//! Reading stamps and PIDs out of a state file, whatever its format.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::probe::ModuleUrl;
use crate::stamp::value::{ContentStamp, is_stamp_char};

/// A shorter label counts only after `v=`; alone, `7` could be any counter.
const MIN_BARE_LABEL: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct StateFile {
    pub text: String,
    pub written: SystemTime,
}

/// A stamp in the file, with what the same record says about it.
#[derive(Debug, PartialEq)]
pub struct Mention<'a> {
    pub stamp: &'a str,
    /// The file, where the stamp is part of a `file:` URL.
    pub file: Option<PathBuf>,
    record: &'a str,
}

impl StateFile {
    /// The processes that it names as having loaded something.
    pub fn pids(&self) -> Vec<i32> {
        self.mentions(|_| false).last().map(Mention::declared_pids).unwrap_or_default()
    }

    /// `is_label` recognises the labels in use, which have no shape of their own.
    pub fn mentions(&self, is_label: impl Fn(&str) -> bool) -> Vec<Mention<'_>> {
        let text = crate::tree::disk::without_bom(&self.text);
        let by_line: Vec<_> = text.lines().flat_map(|line| mentions_in(line, &is_label)).collect();
        // In a log, one line's PID must not vouch for another line's stamp.
        let is_log = by_line.iter().any(|m| !std::ptr::eq(m.record, by_line[0].record))
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
        let whole = |mention| Mention { record: text, ..mention };
        if is_log { by_line } else { by_line.into_iter().map(whole).collect() }
    }
}

impl Mention<'_> {
    pub fn declared_pids(&self) -> Vec<i32> {
        declared_pids(self.record)
    }

    pub fn is_by(&self, pid: i32) -> bool {
        is_by(self.record, pid)
    }
}

/// The numbers that follow the word `pid`.
fn declared_pids(record: &str) -> Vec<i32> {
    let words: Vec<_> = words(record).map(|(_, word)| word).collect();
    let pairs = words.windows(2).filter(|pair| pair[0].eq_ignore_ascii_case("pid"));
    pairs.filter_map(|pair| pair[1].trim_end_matches(".0").parse().ok()).collect()
}

/// Whether the record names this PID, and no other, as its writer's.
pub fn is_by(record: &str, pid: i32) -> bool {
    match declared_pids(record).as_slice() {
        [] => {
            let words: Vec<_> = words(record).map(|(_, word)| word).collect();
            let is_parent = |at: usize| at > 0 && words[at - 1].eq_ignore_ascii_case("ppid");
            (0..words.len()).any(|at| words[at] == pid.to_string() && !is_parent(at))
        }
        declared => declared.iter().all(|declared| *declared == pid),
    }
}

fn mentions_in<'a>(line: &'a str, is_label: impl Fn(&str) -> bool) -> Vec<Mention<'a>> {
    let stamps = words(line).filter(|&(at, word)| {
        let is_in_query = line[..at].ends_with("?v=") || line[..at].ends_with("&v=");
        is_in_query
            || ContentStamp::parse(word).is_some()
            || word.len() >= MIN_BARE_LABEL && is_label(word)
    });
    let file_before = |at: usize| {
        let token = line[..at].rsplit([' ', '\t', '"']).next()?;
        Some(ModuleUrl::parse(&token[token.rfind("file://")?..])?.file)
    };
    stamps.map(|(at, stamp)| Mention { stamp, file: file_before(at), record: line }).collect()
}

/// The runs of characters that a stamp may hold, each with its offset and without a full stop.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let runs = text.split(|c| !is_stamp_char(c)).map(|run| run.trim_end_matches('.'));
    runs.filter(|run| !run.is_empty()).map(|run| (run.as_ptr().addr() - text.as_ptr().addr(), run))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamps_by_42(text: &str) -> Vec<String> {
        let file = StateFile { text: text.into(), written: SystemTime::UNIX_EPOCH };
        let mentions = file.mentions(|word| word == "1.2.3" || word == "7");
        mentions.iter().filter(|m| m.is_by(42)).map(|m| m.stamp.to_owned()).collect()
    }

    #[test]
    fn a_stamp_counts_with_the_pid_of_its_own_record() {
        for (text, stamps) in [
            (
                "{\n \"pid\": 42,\n \"url\": \"file:///a.mjs?v=h0123456789.2\"\n}",
                &["h0123456789.2"][..],
            ),
            ("\u{feff}PID=42\r\nstamp=h0123456789\r\n", &["h0123456789"]),
            ("pid: 42.0 h0123456789", &["h0123456789"]),
            ("42 loaded h0123456789.", &["h0123456789"]),
            ("pid 42 runs 1.2.3, 7 chats", &["1.2.3"]),
            ("pid 42 a.mjs?v=7\npid 43 a.mjs?v=8", &["7"]),
            (r#"{"pid": 43, "ppid": 42, "v": "h0123456789"}"#, &[]),
            (r#"{"ppid": 42, "v": "h0123456789"}"#, &[]),
            ("420 1.42 h0123456789", &[]),
            ("42 xh0123456789 h01234567890", &[]),
        ] {
            assert_eq!(stamps_by_42(text), stamps, "{text}");
        }
    }
}
