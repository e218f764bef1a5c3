//! Processes through `libproc` and `sysctl`.

use std::ffi::OsStr;
use std::mem::{MaybeUninit, size_of_val};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::libc;
use nix::sys::socket::{getsockopt, sockopt};

use super::Process;
use crate::tree::disk::name_of;

pub fn find(pid: i32) -> Option<Process> {
    let info = bsd_info(pid).filter(|info| info.pbi_status != libc::SZOMB)?;
    let name: Vec<_> = info.pbi_comm.iter().map(|&c| c as u8).take_while(|&c| c != 0).collect();
    let birth = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    Some(Process {
        pid,
        name: String::from_utf8_lossy(&name).into_owned(),
        birth,
        started: SystemTime::UNIX_EPOCH + Duration::from_micros(birth),
        parent: info.pbi_ppid as i32,
        terminal: (info.e_tdev != u32::MAX).then_some(info.e_tdev.into()),
        is_in_foreground: info.pbi_pgid == info.e_tpgid,
        is_stopped: info.pbi_status == libc::SSTOP,
    })
}

pub fn pids() -> Vec<i32> {
    // No PID on macOS has more than five digits.
    let mut pids = vec![0; 100_000];
    // SAFETY: the kernel writes at most the size given.
    let count =
        unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as i32) };
    pids.truncate(usize::try_from(count).unwrap_or(0));
    pids
}

/// Bit `n - 1` is set where signal `n` has a handler.
pub fn caught_signals(pid: i32) -> Option<u64> {
    // The libc crate lacks `kinfo_proc`. These are its 64-bit size and offsets, by <sys/proc.h>.
    const SIZE: usize = 648;
    const P_PID: usize = 40;
    const P_SIGCATCH: usize = 236;

    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid];
    let mut words = [0_u32; SIZE / 4];
    let mut size = SIZE;
    // SAFETY: the kernel writes at most `size` bytes, which is the size of `words`.
    let status = unsafe {
        let no_new_value = std::ptr::null_mut();
        libc::sysctl(name.as_mut_ptr(), 4, words.as_mut_ptr().cast(), &mut size, no_new_value, 0)
    };
    let is_as_expected = status == 0 && size == SIZE && words[P_PID / 4] == pid as u32;
    is_as_expected.then_some(words[P_SIGCATCH / 4].into())
}

pub fn own_executable(pid: i32) -> Option<(PathBuf, String)> {
    bsd_info(pid).filter(|info| info.pbi_uid == nix::unistd::geteuid().as_raw())?;
    let mut buffer = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the kernel writes at most the length given.
    let length =
        unsafe { libc::proc_pidpath(pid, buffer.as_mut_ptr().cast(), buffer.len() as u32) };
    let path = PathBuf::from(OsStr::from_bytes(&buffer[..usize::try_from(length).ok()?]));
    let name = name_of(&path).to_owned();
    path.is_file().then_some((path, name))
}

pub fn executable_name(pid: i32) -> Option<String> {
    own_executable(pid).map(|(_, name)| name)
}

pub fn peer_pid(socket: &UnixStream) -> Option<i32> {
    getsockopt(socket, sockopt::LocalPeerPid).ok()
}

fn bsd_info(pid: i32) -> Option<libc::proc_bsdinfo> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of_val(&info) as i32;
    // SAFETY: the kernel writes at most `size` bytes, and any bytes are a valid `proc_bsdinfo`.
    unsafe {
        let written =
            libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size);
        (written == size).then(|| info.assume_init())
    }
}
