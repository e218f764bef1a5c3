mod run;
mod scratch;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use proptest::test_runner::{Config, RngSeed};
pub use run::Run;
pub use scratch::{Bot, Host, Scratch};
pub use xtask::tools::Runtime;

/// `extension.mjs` imports `a.mjs` imports `b.mjs`, and `state.mjs` beside them.
pub const CHAIN: &str = r#"
--- extension.mjs
export { value } from "./a.mjs";
export { state } from "./state.mjs";
--- a.mjs
export { value } from "./b.mjs";
--- b.mjs
export const value = "one";
globalThis.evaluations = (globalThis.evaluations ?? 0) + 1;
--- state.mjs
export const state = { count: 0 };
"#;

pub fn on_each_runtime(test: impl Fn(&Runtime)) {
    static RUNTIMES: LazyLock<Vec<Runtime>> = LazyLock::new(|| xtask::tools::runtimes().unwrap());
    for runtime in RUNTIMES.iter() {
        println!("on {}", runtime.name);
        test(runtime);
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn node() -> Runtime {
    Runtime::on_path()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(20), "the condition never came true");
        std::thread::sleep(Duration::from_millis(2));
    }
}
