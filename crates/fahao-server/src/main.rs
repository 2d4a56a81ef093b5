//! The `fahao` binary: its command line, and its HTTP and RESP front ends. They translate, and
//! hold no ID logic.

mod app;
mod cli;
mod http;
mod net;
mod resp;
mod serve;
mod service;
mod settings;
mod signals;
mod spreadsheet;

fn main() -> std::process::ExitCode {
    cli::run()
}
