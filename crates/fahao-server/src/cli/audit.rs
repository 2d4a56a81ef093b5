//! `fahao audit`

use fahao_client::path_segment;
use fahao_core::Result;
use fahao_core::limits::MAX_PAGE;
use serde_json::{Value, json};

use super::client::Client;
use super::output::{aligned, cell, change};

#[derive(clap::Args)]
pub struct Audit {
    /// Only the changes to this sequence
    #[arg(long, value_name = "NAME")]
    sequence: Option<String>,
    /// How many of the latest
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    #[command(flatten)]
    client: Client,
}

impl Audit {
    pub async fn run(self) -> Result<()> {
        let only = self
            .sequence
            .as_ref()
            .map(|name| format!("&sequence={}", path_segment(name)))
            .unwrap_or_default();
        let (mut events, mut next) = (Vec::new(), Some(u64::MAX.to_string()));
        while let Some(after) = next.as_ref().filter(|_| (events.len() as u64) < self.limit) {
            let limit = (self.limit - events.len() as u64).min(MAX_PAGE as u64);
            let page = self
                .client
                .send("GET", &format!("/v1/audit?limit={limit}&after={after}{only}"), None)
                .await?;
            events.extend(page["events"].as_array().into_iter().flatten().cloned());
            next = page["next"].as_str().map(String::from);
        }
        self.client.show(&json!({"events": events, "next": next}), |_| {
            let heading = ["TIME", "BY", "ACTION", "OF", "CHANGES"].map(String::from).into();
            aligned([heading].into_iter().chain(events.iter().map(row)))
        });
        next.inspect(|_| eprintln!("fahao: there are earlier ones; raise --limit"));
        Ok(())
    }
}

fn row(event: &Value) -> Vec<String> {
    let of: Vec<_> =
        ["sequence", "key", "subject"].iter().filter_map(|key| event.get(key)).map(cell).collect();
    let changes = event["changes"].as_array().into_iter().flatten().map(change);
    let failed = event.get("failed").map(|code| format!("failed with {}", cell(code)));
    let changes: Vec<_> = failed.into_iter().chain(changes).collect();
    vec![cell(&event["time"]), cell(&event["by"]), cell(&event["action"]), of.join(" "), changes.join("; ")]
}
