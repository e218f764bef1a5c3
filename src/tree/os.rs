//! What the atomic write needs of the system, on Linux and macOS.

use std::fs::File;
use std::io;
use std::path::Path;

use nix::sys::signal::SigSet;
use rustix::fs::{CWD, RenameFlags, renameat_with};

/// Gives each of two paths the other's file, atomically.
pub fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::io::Errno;
    renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).map_err(|errno| match errno {
        Errno::INVAL | Errno::NOTSUP | Errno::NOSYS => io::Error::other(
            "this file system cannot swap two files atomically, so a racing save could be lost",
        ),
        other => other.into(),
    })
}

pub fn pending_signals() -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised, and the call only fills it.
    unsafe {
        nix::libc::sigpending(&mut set);
        SigSet::from_sigset_t_unchecked(set)
    }
}

/// Whether any process has the file open for writing; `None` where the system will not say.
#[cfg(target_os = "linux")]
pub fn has_writer(file: &File) -> Option<bool> {
    use nix::libc;
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;

    let fd = file.as_raw_fd();
    // SAFETY: these commands take plain integers, and `fd` is open for the whole call.
    let fcntl = |command, value: libc::c_int| unsafe { libc::fcntl(fd, command, value) };
    // A writer that arrives during the lease signals us. The default, SIGIO, would be fatal.
    if fcntl(F_SETSIG, libc::SIGURG) != 0 {
        return None;
    }
    if fcntl(libc::F_SETLEASE, libc::F_RDLCK) != 0 {
        return (nix::errno::Errno::last_raw() == libc::EAGAIN).then_some(true);
    }
    let is_broken = fcntl(libc::F_GETLEASE, 0) != libc::F_RDLCK;
    fcntl(libc::F_SETLEASE, libc::F_UNLCK);
    Some(is_broken)
}

#[cfg(target_os = "macos")]
pub fn has_writer(_: &File) -> Option<bool> {
    None
}

/// Makes the contents of all `files` durable.
#[cfg(target_os = "linux")]
pub fn sync_all(files: &[File]) -> io::Result<()> {
    use nix::libc;
    use std::os::fd::AsRawFd;
    // With every write-back under way first, the syncs share their waits.
    for file in files {
        // SAFETY: the descriptor is open, and the other arguments are plain integers.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
    files.iter().try_for_each(File::sync_data)
}

#[cfg(target_os = "macos")]
pub fn sync_all(files: &[File]) -> io::Result<()> {
    // `fsync` only reaches the drive's cache; one full flush then serves them all.
    files.iter().try_for_each(rustix::fs::fsync)?;
    files.last().map_or(Ok(()), File::sync_all)
}
