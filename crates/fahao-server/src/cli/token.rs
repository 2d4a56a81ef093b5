//! `fahao token …`

use clap::Subcommand;
use fahao_client::path_segment;
use fahao_core::Result;
use serde_json::json;

use super::client::Client;
use super::output::{cell, table};

#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: Client,
}

#[derive(Subcommand)]
enum Action {
    /// Create a token and print it, this once
    #[command(group = clap::ArgGroup::new("rights").required(true))]
    Create {
        /// What to call it in lists and logs
        name: String,
        /// A sequence that it covers; a final * makes a prefix, as in 'team-a.*'. Repeat the flag for each
        #[arg(long, value_name = "NAME", group = "rights")]
        sequence: Vec<String>,
        /// read: look. draw: also take IDs. write: also raise keys, void and import. admin: also create and change [default: draw]
        #[arg(long, value_parser = ["read", "draw", "write", "admin"], conflicts_with = "admin")]
        role: Option<String>,
        /// Short for --role admin --sequence '*'
        #[arg(long, group = "rights")]
        admin: bool,
        /// When it stops working: after a time such as 90d, or at an instant
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
        /// The most IDs that one node gives it in a time, such as 5000000/1h
        #[arg(long, value_name = "N/TIME")]
        quota: Option<String>,
    },
    /// List tokens
    List,
    /// Revoke a token, on every node within seconds
    Revoke { name: String },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let client = &self.client;
        match self.action {
            Action::Create { name, sequence, role, admin, expires, quota } => {
                let body = json!({
                    "name": name, "sequences": sequence, "role": role, "admin": admin, "expires": expires, "quota": quota
                });
                let reply = client.send("POST", "/v1/tokens", Some(body)).await?;
                for name in reply["unknown_sequences"].as_array().into_iter().flatten() {
                    eprintln!(
                        "fahao: no sequence is named {name} yet; if that is a typo, revoke this token and create another"
                    );
                }
                eprintln!("Keep this token now: it is stored only as a hash.");
                client.show(&reply, |reply| cell(&reply["token"]));
            }
            Action::List => {
                let columns = [
                    ("NAME", "/name"),
                    ("ROLE", "/role"),
                    ("SEQUENCES", "/sequences"),
                    ("QUOTA", "/quota"),
                    ("CREATED", "/created"),
                    ("EXPIRES", "/expires"),
                    ("LAST USED", "/last_used"),
                ];
                client.show(&client.send("GET", "/v1/tokens", None).await?, |reply| {
                    table(&columns, &reply["tokens"])
                });
            }
            Action::Revoke { name } => {
                let reply =
                    client.send("DELETE", &format!("/v1/tokens/{}", path_segment(&name)), None).await?;
                client.show(&reply, |reply| format!("Revoked {}.", cell(&reply["name"])));
            }
        }
        Ok(())
    }
}
