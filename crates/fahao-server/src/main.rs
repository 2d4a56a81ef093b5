//! The `fahao` command.

fn main() -> std::process::ExitCode {
    fahao_server::run()
}
