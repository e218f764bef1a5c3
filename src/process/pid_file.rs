//! Finding the process that a lock or PID file names.

use std::io::ErrorKind;
use std::path::Path;

use serde_json::Value;

use super::Process;
use crate::error::{Context, Error, Result};
use crate::tree::disk;

/// The owner, or the reason why the file has none.
pub fn owner(file: &Path) -> Result<std::result::Result<Process, String>> {
    let shown = file.display();
    let (bytes, metadata) = match disk::read_with_metadata(file) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return Ok(Err(format!("{shown} does not exist")));
        }
        other => other.cannot("read", file)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let text = disk::without_bom(&text).trim();
    if text.is_empty() {
        return Ok(Err(format!("{shown} is empty")));
    }
    let pid = parse(text).ok_or_else(|| {
        let syntax = serde_json::from_str::<Value>(text).err().filter(|_| text.contains('{'));
        let cause = syntax.map(|cause| format!(", since it is not valid JSON: {cause}"));
        Error::new(format!("{shown} holds no PID{}", cause.unwrap_or_default()))
            .help("it should hold a positive number, or a JSON object with `pid`")
    })?;
    let written = metadata.modified().cannot("date", file)?;
    Ok(match Process::find(pid) {
        None => Err(format!("{shown} names pid {pid}, which is not running")),
        Some(found) if !found.existed_at(written) => Err(format!(
            "{shown} names pid {pid}, which is now another process ({}): it started later",
            found.name
        )),
        Some(found) => Ok(found),
    })
}

fn parse(text: &str) -> Option<i32> {
    let json: Value = serde_json::from_str(text).ok()?;
    let pid = match json.get("pid").unwrap_or(&json) {
        Value::String(digits) => digits.trim().parse().ok()?,
        number => number.as_f64().filter(|number| number.fract() == 0.0)? as i64,
    };
    i32::try_from(pid).ok().filter(|&pid| pid > 0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_one_positive_pid_is_taken() {
        for text in ["42", "42.0", r#"{"pid": 42, "ppid": 1}"#, r#"{"pid": "42"}"#] {
            assert_eq!(super::parse(text), Some(42), "{text}");
        }
        for text in ["0", "-1", "4294967297", "4.2", "42 43", "[42]", r#"{"ppid": 42}"#, "pid"] {
            assert_eq!(super::parse(text), None, "{text}");
        }
    }
}
