//! The command line.

mod audit;
mod backup;
mod client;
mod clock;
mod column;
mod definitions;
mod doctor;
mod door;
mod fleet;
mod ids;
mod import;
mod import_redis;
mod keys;
mod ledger;
mod output;
mod sequence;
mod store;
mod token;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use fahao_core::{Result, error};

use crate::settings::Settings;

/// Unique IDs that no crash, clock or redeploy can repeat.
#[derive(Parser)]
#[command(name = "fahao", version, after_help = "To begin:  fahao serve\nThen:      fahao next default")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node
    #[command(
        after_help = "FAHAO_ADMIN_TOKEN sets the admin token. Without it, one is generated into the data directory."
    )]
    Serve(Settings),
    /// Take IDs from a sequence
    Next(ids::Next),
    /// Take ranges of IDs for a bulk load
    Lease(ids::Lease),
    /// Check an ID and take it apart, or find the IDs of a time range
    Decode(ids::Decode),
    /// Create, look at and change sequences
    Sequence(Box<sequence::Command>),
    /// Assign, void, list and verify the numbers of a ledger
    Ledger(ledger::Command),
    /// Create, list and revoke tokens
    Token(token::Command),
    /// List who changed what, newest first
    Audit(audit::Audit),
    /// Succeed if a node can issue IDs, and else say why not
    Ready(client::Client),
    /// List the nodes that share a node's stores
    Nodes(client::Client),
    /// List the stores' recoveries from lost writes
    Recoveries(client::Client),
    /// Write all of the main store to one file, while it serves
    Backup(backup::Backup),
    /// Load a backup into an empty store, which is then held until you reopen it
    Restore(backup::Restore),
    /// Close, reopen, copy or fork a store, or change its witness
    Store(store::Command),
    /// Put a node right after a wrong date
    Clock(clock::Command),
    /// Check a node's settings against its stores, without writing anything
    Doctor(doctor::Doctor),
    /// Turn Leaf's or TinyID's settings into a fahao TOML file, or copy the counters of a Redis
    Import(Importing),
    /// Print a script that completes fahao's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: PathBuf },
}

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Importing {
    #[command(subcommand)]
    running: Option<import_redis::Source>,
    #[command(flatten)]
    file: Option<import::Import>,
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime
        .map_err(|error| error!(Unavailable, "cannot start: {error}"))
        .and_then(|runtime| runtime.block_on(dispatch(command)));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A message may quote a value that was given in the wrong place.
            let words = error
                .to_string()
                .split('"')
                .map(|part| if is_url(part) { fahao_store::redact(part) } else { part.into() })
                .collect::<Vec<_>>();
            eprintln!("fahao: {}", words.join("\""));
            ExitCode::FAILURE
        }
    }
}

fn is_url(text: &str) -> bool {
    text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(' '))
}

async fn dispatch(command: Command) -> Result<()> {
    match command {
        Command::Serve(settings) => crate::serve::serve(settings.with_file()?).await,
        Command::Next(next) => next.run().await,
        Command::Lease(lease) => lease.run().await,
        Command::Decode(decode) => decode.run().await,
        Command::Sequence(command) => command.run().await,
        Command::Ledger(command) => command.run().await,
        Command::Token(command) => command.run().await,
        Command::Audit(audit) => audit.run().await,
        Command::Ready(client) => fleet::ready(client).await,
        Command::Nodes(client) => fleet::nodes(client).await,
        Command::Recoveries(client) => fleet::recoveries(client).await,
        Command::Backup(backup) => backup.run().await,
        Command::Restore(restore) => restore.run().await,
        Command::Store(command) => command.run().await,
        Command::Clock(command) => command.run().await,
        Command::Doctor(doctor) => doctor.run().await,
        Command::Import(Importing { running: Some(import_redis::Source::Redis(import)), .. }) => {
            import.run().await
        }
        Command::Import(Importing { file, .. }) => file.map_or(Ok(()), import::Import::run),
        Command::Manual { folder } => clap_mangen::generate_to(Cli::command(), &folder)
            .map_err(|error| error!(BadRequest, "{}: {error}", folder.display())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fahao", &mut script);
            output::print(String::from_utf8_lossy(&script));
            Ok(())
        }
    }
}
