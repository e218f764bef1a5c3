//! What the commands do: each step of the data flow, called in order, with the I/O between.

mod act;
mod apply;
mod changes;
pub mod check;
mod consumer;
mod consumers;
mod files;
mod find;
mod inspect;
mod label;
mod merge;
mod observe;
mod precheck;
mod probes;
mod relink;
mod restart;
mod restart_plan;
mod round;
mod send;
pub mod staged;
mod stamp;

pub use act::Action;
pub use consumer::{Consumer, Witness};
pub use consumers::Consumers;
pub use find::{LOCK_FILE, Owner, owners, pid_file_of};
pub use inspect::Inspect;
pub use label::version_of;
pub use merge::merge;
pub use observe::applied;
pub use stamp::{Job, merge_by_process};
