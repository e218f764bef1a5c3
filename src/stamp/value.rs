//! The two shapes of a stamp: a content stamp (`h9c1e07b2f4`, `h9c1e07b2f4.2`) or a label.

use super::digest::Digest;

const DIGEST_BYTES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ContentStamp {
    digest: [u8; DIGEST_BYTES],
    /// 1 stands for no suffix.
    pub suffix: u64,
}

impl ContentStamp {
    pub fn new(digest: &Digest) -> Self {
        Self { digest: *digest.first_chunk().expect("a digest is longer"), suffix: 1 }
    }

    pub fn parse(stamp: &str) -> Option<Self> {
        let (digits, suffix) = stamp.strip_prefix('h')?.split_at_checked(DIGEST_BYTES * 2)?;
        let mut digest = [0; DIGEST_BYTES];
        hex::decode_to_slice(digits, &mut digest).ok()?;
        let suffix = match suffix {
            "" => 1,
            _ => suffix.strip_prefix('.')?.parse::<u32>().ok().filter(|&n| n > 1)?.into(),
        };
        // Another spelling of the same numbers would be another URL.
        Some(Self { digest, suffix }).filter(|parsed| parsed.to_string() == stamp)
    }

    pub fn is_of(&self, digest: &Digest) -> bool {
        digest.starts_with(&self.digest)
    }
}

impl std::fmt::Display for ContentStamp {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [a, b, c, d, e] = self.digest;
        write!(f, "h{:010x}", u64::from_be_bytes([0, 0, 0, a, b, c, d, e]))?;
        if self.suffix > 1 {
            write!(f, ".{}", self.suffix)?;
        }
        Ok(())
    }
}

pub fn is_stamp_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

pub fn parse_label(label: &str) -> Result<String, &'static str> {
    if label.is_empty() || !label.chars().all(is_stamp_char) {
        Err("a label consists of letters, digits, `.`, `_` and `-`")
    } else if ContentStamp::parse(label).is_some() {
        Err("a label must not look like a content stamp (`h` and ten hex digits)")
    } else {
        Ok(label.to_owned())
    }
}
