//! `fahao store …`: each command shows what it will do, asks, and does it.

mod words;

use std::time::Duration;

use clap::Subcommand;
use fahao_client::path_segment;
use fahao_core::protocol::recovery::Order;
use fahao_core::{Code, Error, Result, error, refuse};
use fahao_node::Node;
use serde_json::{Value, json};

use super::door::{Door, host, rows, to_json};
use super::output::{confirm, progress_bar};

const MAIN: &str = "main";
/// How often, and how many times, a node is asked whether it is back after a fork.
const POLL: Duration = Duration::from_millis(200);
const POLLS: u32 = 150;

#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// Do not ask
    #[arg(long, short, global = true)]
    yes: bool,
    #[command(flatten)]
    door: Door,
}

#[derive(Subcommand)]
enum Action {
    /// Reopen a store that is held, as after a restore. It shows what it will skip, and asks
    Reopen {
        /// The store's name in the node's configuration
        #[arg(default_value = MAIN)]
        store: String,
        /// The least that every counter skips [default: its own margin, for every ten minutes that may be lost]
        #[arg(long, value_name = "N")]
        by: Option<u64>,
        /// Skip nothing: your word that the store was only moved or closed, and has lost nothing
        #[arg(long, conflicts_with = "by")]
        as_is: bool,
    },
    /// Hold an open store until it is reopened, as if a restore had been noticed
    Close {
        /// The store's name in the node's configuration
        #[arg(default_value = MAIN)]
        store: String,
    },
    /// Move all of the main store to an empty one, with no skip, and seal the old one for good
    Copy {
        /// The new store, as the node reaches it
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Make a copy of production a store of its own, with a new identity and no tokens
    Fork {
        /// Only the main store can be forked
        #[arg(default_value = MAIN)]
        store: String,
    },
    /// Give a store whose witness is gone for good the witness of the node that is asked, or none
    Witness {
        /// The store's name in the node's configuration
        #[arg(default_value = MAIN)]
        store: String,
    },
}

impl Action {
    fn store(&self) -> &str {
        match self {
            Self::Reopen { store, .. }
            | Self::Close { store }
            | Self::Fork { store }
            | Self::Witness { store } => store,
            Self::Copy { .. } => MAIN,
        }
    }
}

impl Command {
    pub async fn run(mut self) -> Result<()> {
        // The node has another working directory.
        if let Action::Copy { to } = &mut self.action
            && let Some(file) = to.strip_prefix("sqlite:").map(|file| file.strip_prefix("//").unwrap_or(file))
        {
            let file = std::path::absolute(file).map_err(|error| error!(BadRequest, "--to: {error}"))?;
            *to = format!("sqlite:{}", file.display());
        }
        let Some(config) = self.door.config() else { return self.carry_out(None).await };
        if self.action.store() != MAIN {
            refuse!(BadRequest, "--store names the store already; leave out {:?}", self.action.store());
        }
        let node = Node::visit(host(), config, matches!(self.action, Action::Close { .. })).await?;
        let outcome = self.carry_out(Some(&node)).await;
        node.depart().await;
        outcome
    }

    /// Asks `node`, or else a running one.
    async fn send(&self, node: Option<&Node>, dry_run: bool) -> Result<Value> {
        let name = self.action.store();
        let path = |route| format!("/v1/stores/{}/{route}", path_segment(name));
        let (route, mut body) = match (&self.action, node) {
            (Action::Witness { .. }, _) if dry_run => return Ok(json!({"store": name})),
            (Action::Witness { .. }, Some(node)) => {
                return Ok(json!({"store": name, "witness": node.recovery.change_witness(name).await?}));
            }
            (Action::Witness { .. }, None) => {
                return self.door.client.send("POST", &path("witness"), None).await;
            }
            (&Action::Reopen { by, as_is, .. }, Some(node)) => {
                return to_json(node.recovery.reopen_by(name, Order { by, as_is }, dry_run).await?);
            }
            (Action::Close { .. }, Some(node)) => return to_json(node.recovery.close(name, dry_run).await?),
            (Action::Copy { to }, Some(node)) => {
                return to_json(node.transfer.copy(name, to, dry_run).await?);
            }
            (Action::Fork { .. }, Some(node)) => return to_json(node.transfer.fork(name, dry_run).await?),
            (Action::Reopen { as_is: true, .. }, None) => ("reopen", json!({"as_is": true})),
            (Action::Reopen { by, .. }, None) => ("reopen", json!({"by": by.map(|by| by.to_string())})),
            (Action::Close { .. }, None) => ("close", json!({})),
            (Action::Copy { to }, None) => ("copy", json!({"to": to})),
            (Action::Fork { .. }, None) => ("fork", json!({})),
        };
        body["dry_run"] = dry_run.into();
        self.door.client.send("POST", &path(route), Some(body)).await
    }

    async fn carry_out(&self, node: Option<&Node>) -> Result<()> {
        let mut reply = self.send(node, true).await?;
        if let Some((plan, question)) = words::plan(&self.action, &reply) {
            eprintln!("{plan}");
            if !self.yes {
                confirm(question)?;
            }
            reply = match self.action {
                Action::Copy { .. } => self.copy(node).await?,
                _ => self.send(node, false).await?,
            };
        }
        if matches!(self.action, Action::Fork { .. }) && node.is_none() {
            self.await_restart().await;
        }
        self.door.client.show(&reply, |reply| words::outcome(&self.action, reply));
        Ok(())
    }

    async fn copy(&self, node: Option<&Node>) -> Result<Value> {
        let bar = progress_bar(None);
        bar.set_message("waiting for the nodes to leave the old store");
        loop {
            let reply = self.send(node, false).await.map_err(|error| {
                Error::new(error.code(), format!("{}\n{}", error.message(), words::COPY_CUT_OFF))
            })?;
            if reply["done"] == true {
                return Ok(reply);
            }
            if reply["rows"]["records"] != 0 {
                bar.set_message(rows(&reply["rows"]));
            }
        }
    }

    /// So that the next command finds the node serving. The fork stands either way.
    async fn await_restart(&self) {
        for _ in 0..POLLS {
            let is_back = match self.door.client.send("GET", "/v1/node", None).await {
                Ok(node) => {
                    node["ready"] == true
                        && node["stores"]
                            .as_array()
                            .is_some_and(|stores| stores.iter().all(|store| store["closed"] != true))
                }
                // The caller's token was one of the original's.
                Err(error) => error.code() == Code::Unauthorized,
            };
            if is_back {
                return;
            }
            tokio::time::sleep(POLL).await;
        }
        eprintln!("The node is not back yet; see its log.");
    }
}
