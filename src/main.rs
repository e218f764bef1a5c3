// With the unwinder linked in, the loader opens one library fewer, which shows in so short a run.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

fn main() -> std::process::ExitCode {
    bump_reload::run()
}
