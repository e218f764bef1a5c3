//! Marked lines of ours in someone else's text file, where `#` begins a comment.

use std::ops::Range;

fn marks(id: &str) -> [String; 2] {
    [">>>", "<<<"].map(|arrows| {
        format!("# {arrows} bump-reload {}", id.replace('\n', " ")).trim_end().to_owned() + "\n"
    })
}

fn find(text: &str, id: &str) -> Option<Range<usize>> {
    let [opening, closing] = marks(id);
    let start = text.find(&opening)?;
    Some(start..start + text[start..].find(&closing)? + closing.len())
}

/// It goes last, after any formatter; but first in a script that may not come to its end.
pub fn insert(text: &str, id: &str, lines: &str) -> String {
    let [opening, closing] = marks(id);
    let mut outside = text
        .split("# >>> bump-reload")
        .map(|part| part.split_once("# <<< bump-reload").map_or(part, |(_, after)| after));
    let leaves = |line: &str| line.starts_with("exec ") || line.starts_with("exit");
    let place = match find(text, id) {
        Some(range) => range,
        None if outside.any(|part| part.lines().any(leaves)) => {
            let first = text.find('\n').filter(|_| text.starts_with("#!")).map_or(0, |end| end + 1);
            first..first
        }
        None => text.len()..text.len(),
    };
    let (before, after) = (&text[..place.start], &text[place.end..]);
    let line_end = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
    [before, line_end, &opening, lines, &closing, after].concat()
}

/// `Err` if the lines between the marks are no longer `lines`.
pub fn remove(text: &str, id: &str, lines: &str) -> Result<String, String> {
    let Some(range) = find(text, id) else { return Ok(text.to_owned()) };
    let [opening, closing] = marks(id);
    let is_ours = text[range.clone()] == [&opening, lines, &closing].concat();
    is_ours
        .then(|| [&text[..range.start], &text[range.end..]].concat())
        .ok_or("our lines in it have been edited".into())
}
