//! What the commands do: each step of the data flow, called in order, with the I/O between.

mod act;
pub mod check;
mod consumer;
mod consumers;
mod files;
mod observe;
mod precheck;
mod round;
mod stamp;

pub use stamp::Job;
