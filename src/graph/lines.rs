//! From an offset to a line and a column, at a cost that does not grow with a minified file's line.

use std::ops::Range;

use crate::tree::disk::without_bom;

const BLOCK: usize = 1024;

pub struct Lines {
    starts: Vec<usize>,
    /// For each block of bytes, the characters before it.
    characters: Vec<usize>,
}

fn characters_in(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count()
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let first = text.len() - without_bom(text).len();
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let mut characters = vec![0];
        for block in text.as_bytes().chunks(BLOCK) {
            characters.push(characters[characters.len() - 1] + characters_in(block));
        }
        Self { starts: std::iter::once(first).chain(later).collect(), characters }
    }

    /// Counted from 1.
    pub fn number(&self, offset: usize) -> usize {
        self.starts.partition_point(|&start| start <= offset).max(1)
    }

    pub fn span(&self, text: &str, number: usize) -> Range<usize> {
        self.starts[number - 1]..self.starts.get(number).copied().unwrap_or(text.len())
    }

    pub fn characters_before(&self, text: &str, offset: usize) -> usize {
        self.characters[offset / BLOCK]
            + characters_in(&text.as_bytes()[offset / BLOCK * BLOCK..offset])
    }
}
