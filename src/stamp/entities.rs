//! Changing a URL in an HTML attribute, and leaving its character references as they are.

use html_escape::decode_html_entities as decode;

/// `raw` decodes to `old`. The result decodes to `new`, and differs only where the two do.
pub fn respell(raw: &str, old: &str, new: &str) -> String {
    let same = |(a, b): &(char, char)| a == b;
    let length = |(a, _): (char, char)| a.len_utf8();
    let head: usize = old.chars().zip(new.chars()).take_while(same).map(length).sum();
    let tails = old[head..].chars().rev().zip(new[head..].chars().rev());
    let tail: usize = tails.take_while(same).map(length).sum();
    let in_raw = |at: usize| {
        let cuts = (at.min(raw.len())..=raw.len()).filter(|&cut| raw.is_char_boundary(cut));
        let is_there =
            |&cut: &usize| decode(&raw[..cut]) == old[..at] && decode(&raw[cut..]) == old[at..];
        cuts.into_iter().find(is_there)
    };
    match in_raw(head).zip(in_raw(old.len() - tail)) {
        Some((start, end)) => {
            [&raw[..start], &new[head..new.len() - tail].replace('&', "&amp;"), &raw[end..]]
                .concat()
        }
        None => html_escape::encode_quoted_attribute(new).into_owned(),
    }
}
