//! Processes through `/proc`.

use std::fs;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::sys::socket::{getsockopt, sockopt};
use nix::time::ClockId;
use nix::unistd::{SysconfVar, geteuid, sysconf};

use super::Process;
use crate::tree::disk::name_of;

pub fn find(pid: i32) -> Option<Process> {
    let stat = read(pid, "stat")?;
    // The name may itself hold spaces and brackets.
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    let field = |number: usize| fields.get(number - 3).copied();
    // A thread other than the first has no exit signal, and its id is not a PID.
    if matches!(field(3)?, "Z" | "X") || field(38)? == "-1" {
        return None;
    }
    let birth: u64 = field(22)?.parse().ok()?;
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()?? as u32;
    // `btime` in /proc/stat is in whole seconds, too coarse to order a start against an edit.
    let booted = SystemTime::now() - Duration::from(ClockId::CLOCK_BOOTTIME.now().ok()?);
    Some(Process {
        pid,
        // Recent versions of Node name their first thread.
        name: name.strip_suffix("MainThread").map_or(name, |_| "node").to_owned(),
        birth,
        started: booted + Duration::from_secs(birth) / ticks_per_second,
        parent: field(4)?.parse().ok()?,
        terminal: field(7)?.parse().ok().filter(|&device| device != 0),
        is_in_foreground: field(5) == field(8),
        is_stopped: matches!(field(3)?, "T" | "t"),
    })
}

pub fn pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Bit `n - 1` is set where signal `n` has a handler.
pub fn caught_signals(pid: i32) -> Option<u64> {
    u64::from_str_radix(&status(pid, "SigCgt:")?, 16).ok()
}

pub fn own_executable(pid: i32) -> Option<(PathBuf, String)> {
    let us = geteuid().to_string();
    if !status(pid, "Uid:")?.split_whitespace().all(|uid| uid == us) {
        return None;
    }
    // The link still runs the right binary after an upgrade has replaced the file.
    Some((format!("/proc/{pid}/exe").into(), executable_name(pid)?))
}

pub fn executable_name(pid: i32) -> Option<String> {
    let path = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    Some(name_of(&path).trim_end_matches(" (deleted)").to_owned())
}

pub fn peer_pid(socket: &UnixStream) -> Option<i32> {
    getsockopt(socket, sockopt::PeerCredentials).ok().map(|peer| peer.pid())
}

fn status(pid: i32, key: &str) -> Option<String> {
    read(pid, "status")?.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
}

fn read(pid: i32, file: &str) -> Option<String> {
    // These files claim to be empty, so `fs::read` would fetch them in many small pieces.
    let mut bytes = Vec::with_capacity(4096);
    fs::File::open(format!("/proc/{pid}/{file}"))
        .ok()?
        .take(u64::MAX)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
