//! Faults. The suite runs a short round of each, and `cargo xtask stress` runs them at full size.

mod consumers;
mod disk;
mod histories;
mod kills;
mod saves;
mod state_folder;

use fastrand::Rng;

/// Set for the full size.
const SEED: &str = "BUMP_RELOAD_STRESS_SEED";

fn size(short: usize, full: usize) -> usize {
    if std::env::var_os(SEED).is_some() { full } else { short }
}

fn random() -> Rng {
    Rng::with_seed(std::env::var(SEED).map_or(1, |seed| seed.parse().unwrap()))
}
