//! The product, run as users run it, and judged by asking real processes what they run.

mod check;
mod config;
mod discovery;
mod hot;
mod imports;
mod init;
mod loader;
mod openclaw;
mod packages;
mod pi;
mod pi_loading;
mod preload;
mod properties;
mod races;
mod report;
mod restart_only;
mod restarts;
mod rounds;
mod signals;
mod stamps;
mod state_file;
mod supervisors;
mod support;
mod test_files;
