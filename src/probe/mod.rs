//! The probe's source, and the Rust end of its protocol (`docs/probe.md`).

mod interest;
mod journal;
mod module_url;
mod reader;
mod registry;
mod session;
mod socket;

pub use interest::Interest;
pub use journal::{Handle, HandleState, Import, Install, Instance, Journal, Runtime, latest};
pub use module_url::ModuleUrl;
pub use registry::{Probe, Registry};
pub use session::{Extension, Session, Way};
pub use socket::Request;

pub const SOURCE: &str = include_str!("bump-reload.mjs");
/// The files of pi's companion, in an order in which each finds what it imports.
pub const PI_COMPANION: [(&str, &str); 4] = [
    (FILE_NAME, SOURCE),
    ("jiti.mjs", include_str!("jiti.mjs")),
    ("pi-session.mjs", include_str!("pi-session.mjs")),
    ("index.ts", include_str!("pi-entry.mjs")),
];
/// Within the agent folder. It sorts first, because jiti drops the stamps of whatever loads before it.
pub const PI_COMPANION_FOLDER: &str = "extensions/00-bump-reload";
pub const FILE_NAME: &str = "bump-reload.mjs";
const PROTOCOL: u32 = 1;

pub fn is_companion(file: &std::path::Path) -> bool {
    crate::tree::disk::folder_of(file).ends_with(PI_COMPANION_FOLDER)
}

/// Whether a file is a copy of the probe, of any version and below any licence header.
pub fn is_probe(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(2000)];
    head.lines()
        .any(|line| line.trim_start_matches('\u{feff}').starts_with("// bump-reload probe. "))
}
