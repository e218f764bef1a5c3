//! Following a journal's file as it grows, and telling when it cannot be the whole story.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use super::interest::Need;
use super::{Interest, Journal};
use crate::tree::disk;

const BUFFER_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: u64 = 64 << 20;
/// A probe writes each line at once, so one that stays unfinished for this long was cut.
const LINE_LIMIT: Duration = Duration::from_millis(250);
const OWNER_WRITES: u32 = 0o200;

pub struct Reader {
    file: BufReader<File>,
    read: u64,
    /// It passes over the lines that are of no interest.
    is_skimming: bool,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = BufReader::with_capacity(BUFFER_BYTES, disk::open(path)?.0);
        Ok(Self { file, read: 0, is_skimming: true })
    }

    /// Goes back to the start, unless it has been reading every line.
    pub fn stop_skimming(&mut self, journal: &mut Journal) -> io::Result<()> {
        if std::mem::take(&mut self.is_skimming) {
            (*journal, self.read) = Default::default();
            self.file.rewind()?;
        }
        Ok(())
    }

    pub fn is_at(&self, path: &Path) -> bool {
        let identity =
            |metadata: io::Result<Metadata>| metadata.ok().map(|of| (of.dev(), of.ino()));
        identity(path.metadata())
            .is_some_and(|there| identity(self.file.get_ref().metadata()) == Some(there))
    }

    /// Adds the lines that have been begun by now.
    pub fn catch_up(&mut self, journal: &mut Journal, interest: &Interest) -> io::Result<()> {
        let metadata = self.file.get_ref().metadata()?;
        let cut = || io::Error::other("a part of it is missing");
        // The probe makes it read-only when it knows so.
        if metadata.mode() & OWNER_WRITES == 0 || metadata.len() < self.read {
            return Err(cut());
        }
        let mut line = Vec::new();
        while self.read < metadata.len() {
            let mut since = None;
            line.clear();
            while !line.ends_with(b"\n") {
                let room = MAX_LINE_BYTES - line.len() as u64;
                if (&mut self.file).take(room).read_until(b'\n', &mut line)? == 0 {
                    if since.get_or_insert_with(Instant::now).elapsed() > LINE_LIMIT {
                        return Err(cut());
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
            self.read += line.len() as u64;
            match if self.is_skimming { interest.need(&line, journal) } else { Need::Line } {
                Need::Nothing => journal.position += 1,
                Need::Line => journal.add_line(&line),
                Need::WholeJournal => self.stop_skimming(journal)?,
            }
        }
        Ok(())
    }
}
