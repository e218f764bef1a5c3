//! Reading files and folders.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

const MAX_FILE_MIB: u64 = 64;

/// Opens a regular file. A FIFO or device in its place is an error, not a hang.
pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    open_with(File::options().read(true), path)
}

fn open_with(options: &mut OpenOptions, path: &Path) -> io::Result<(File, Metadata)> {
    let file = options.custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok((file, metadata))
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_with_metadata(path).map(|(bytes, _)| bytes)
}

pub fn read_with_metadata(path: &Path) -> io::Result<(Vec<u8>, Metadata)> {
    let (file, metadata) = open(path)?;
    Ok((read_open(&file, &metadata)?, metadata))
}

pub fn read_open(file: &File, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.len() > MAX_FILE_MIB << 20 {
        return Err(io::Error::other(format!("it is over the limit of {MAX_FILE_MIB} MiB")));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    // `take` spares the second `stat` that `File::read_to_end` would make.
    file.take(u64::MAX).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Plain writes, for files of our own.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    open_with(File::options().create(true).write(true).truncate(true), path)?.0.write_all(bytes)
}

pub fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    open_with(File::options().create(true).append(true), path)?.0.write_all(bytes)
}

/// Opens a file of our own to be locked, and makes it if need be.
pub fn open_to_lock(path: &Path) -> io::Result<File> {
    Ok(open_with(File::options().create(true).read(true).write(true), path)?.0)
}

/// What can be made of a file of our own, which may be missing or damaged.
pub fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&read(path).unwrap_or_default()).into_owned()
}

/// The end of a file, as text.
pub fn last_bytes(file: &mut File, count: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(count)))?;
    file.take(count).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Reads a settings or lock file, without its BOM.
pub fn read_text(path: &Path) -> io::Result<String> {
    let text =
        String::from_utf8(read(path)?).map_err(|_| io::Error::other("it is not saved as UTF-8"))?;
    Ok(without_bom(&text).to_owned())
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The inode's change time, which unlike mtime survives `cp -p`, `rsync` and `tar`.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32)
}

/// The files below `folder`, leaving out `node_modules`, hidden names and what cannot be listed.
pub fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    below(folder).filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The same for folders, `folder` included.
pub fn folders_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    below(folder).filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}

fn below(folder: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    let is_skipped = |name: &[u8]| name == b"node_modules" || name.starts_with(b".");
    WalkDir::new(folder)
        .into_iter()
        .filter_entry(move |entry| {
            entry.depth() == 0 || !is_skipped(entry.file_name().as_encoded_bytes())
        })
        .flatten()
}

/// The paths directly in `folder`, sorted; none where it cannot be listed.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    paths
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// The last part of a path; empty where there is none or it is not UTF-8.
pub fn name_of(path: &Path) -> &str {
    let bytes = path.as_os_str().as_encoded_bytes();
    // `file_name` takes the whole path apart, which only an odd ending calls for.
    let name = match &bytes[memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1)..] {
        b"" | b"." | b".." => path.file_name().unwrap_or_default().as_encoded_bytes(),
        name => name,
    };
    str::from_utf8(name).unwrap_or_default()
}

/// `Path::starts_with` for real paths, at a fraction of its cost.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let [path, folder] = [path, folder].map(|one| one.as_os_str().as_encoded_bytes());
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.first().is_none_or(|&next| next == b'/') || folder == b"/")
}
