pub mod git;
pub mod pi;
mod run;
mod scratch;
pub mod service;

use std::sync::LazyLock;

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
pub fn wait_until(condition: impl FnMut() -> bool) {
    xtask::wait_until(condition).unwrap();
}

/// A Node of this version, or else `None`, once the running test has been named as left out.
pub fn node_or_leave_out(version: &str) -> Option<Runtime> {
    or_leave_out(xtask::tools::node(version).unwrap(), &format!("Node {version}"))
}

/// The same for the folder of a program from conda-forge.
pub fn program_or_leave_out(package: &str) -> Option<std::path::PathBuf> {
    or_leave_out(xtask::tools::program(package).unwrap(), package)
}

fn or_leave_out<T>(found: Option<T>, what: &str) -> Option<T> {
    if found.is_none() {
        let test = std::thread::current().name().unwrap().to_owned();
        xtask::tools::leave_out(&test, &format!("{what} needs micromamba")).unwrap();
    }
    found
}

/// The first block of code in this language under a heading of a page in `docs`.
pub fn recipe(page: &str, heading: &str, language: &str) -> String {
    let text = std::fs::read_to_string(xtask::repository().join("docs").join(page)).unwrap();
    let section = text.split_once(&format!("# {heading}\n")).unwrap().1;
    section
        .split_once(&format!("```{language}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .to_owned()
}
