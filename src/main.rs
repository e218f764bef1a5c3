fn main() -> std::process::ExitCode {
    bump_reload::run()
}
