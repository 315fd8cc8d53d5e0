//! The `tagpin` program.

fn main() -> std::process::ExitCode {
    tagpin::main()
}
