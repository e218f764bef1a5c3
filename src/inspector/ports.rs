//! The loopback ports on which a process listens.

use std::net::SocketAddr;

use crate::process::Process;

pub fn listening(process: &Process) -> Vec<SocketAddr> {
    let mut addresses = addresses(process.pid);
    addresses.retain(|address| address.ip().is_loopback() && process.is_alive());
    addresses
}

/// Otherwise its port number would lead us to someone else.
pub fn shares_our_network(process: &Process) -> bool {
    let namespace = |pid: &str| std::fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    namespace(&process.pid.to_string()) == namespace("self")
}

#[cfg(target_os = "linux")]
fn addresses(pid: i32) -> Vec<SocketAddr> {
    use std::net::IpAddr;

    const LISTEN: &str = "0A";
    let descriptors = crate::tree::disk::children(format!("/proc/{pid}/fd").as_ref());
    let open: Vec<_> = descriptors.iter().flat_map(std::fs::read_link).collect();
    let parse = |line: &str| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let socket = std::path::PathBuf::from(format!("socket:[{}]", fields.get(9)?));
        let (ip, port) =
            fields[1].split_once(':').filter(|_| fields[3] == LISTEN && open.contains(&socket))?;
        // The address is written as 32-bit words, each in the machine's byte order.
        let words = hex::decode(ip).ok()?;
        let words = words.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word).to_ne_bytes());
        let bytes: Vec<_> = words.flatten().collect();
        let ip = <[u8; 4]>::try_from(&*bytes)
            .map(IpAddr::from)
            .or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
        Some(SocketAddr::new(ip.ok()?, u16::from_str_radix(port, 16).ok()?))
    };
    let tables =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/{pid}/net/{name}")));
    tables.iter().flatten().flat_map(|table| table.lines().filter_map(parse)).collect()
}

#[cfg(target_os = "macos")]
fn addresses(pid: i32) -> Vec<SocketAddr> {
    let mut lsof = std::process::Command::new("/usr/sbin/lsof");
    lsof.args(["-nP", "-a", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p", &pid.to_string()]);
    let listing = crate::host::command::ask(&mut lsof).unwrap_or_default();
    listing.lines().filter_map(|line| line.strip_prefix('n')?.parse().ok()).collect()
}
