//! `fahao sequence export` and `fahao sequence apply`

use std::collections::BTreeMap;
use std::path::PathBuf;

use fahao_client::path_segment;
use fahao_core::definition::Definition;
use fahao_core::{Error, Result, error, notation, refuse};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::client::Client;
use super::output::{cell, change};
use crate::settings::Settings;

/// A page of the API, and the part of a node's TOML file that is exported.
#[derive(Default, Serialize, Deserialize)]
struct Definitions {
    sequences: BTreeMap<String, Definition>,
    #[serde(skip_serializing)]
    next: Option<String>,
}

async fn definitions(client: &Client) -> Result<Definitions> {
    let mut all = Definitions { next: Some(String::new()), ..Definitions::default() };
    while let Some(after) = &all.next {
        let path = format!("/v1/definitions?limit=1000&after={}", path_segment(after));
        let page: Definitions = notation::from_value(client.send("GET", &path, None).await?)?;
        all.sequences.extend(page.sequences);
        all.next = page.next;
    }
    Ok(all)
}

pub async fn export(client: &Client) -> Result<()> {
    let all = definitions(client).await?;
    let text = toml::to_string(&all).map_err(|error| error!(Conflict, "TOML cannot hold these: {error}"))?;
    client.show(&json!(all), |_| text.trim_end().into());
    Ok(())
}

#[derive(clap::Args)]
pub struct Apply {
    /// A TOML file with a table [sequences.NAME] for each, as `sequence export` prints them
    file: PathBuf,
    /// Only print the difference, and fail if there is one
    #[arg(long)]
    dry_run: bool,
}

impl Apply {
    pub async fn run(&self, client: &Client) -> Result<()> {
        let file = Settings { config: Some(self.file.clone()), ..Settings::default() }.with_file()?;
        let Some(wanted) = file.sequences else {
            refuse!(
                BadRequest,
                "{} has no table [sequences.NAME]; see `fahao sequence export`",
                self.file.display()
            )
        };
        let ask = async |name: &String, step: &str| {
            let path = format!("/v1/sequences/{}/{step}", path_segment(name));
            let named = |error: Error| Error::new(error.code(), format!("{name:?}: {}", error.message()));
            client.send("POST", &path, Some(json!(wanted[name]))).await.map_err(named)
        };
        let mut differences = Map::new();
        for name in wanted.keys() {
            let difference = ask(name, "compare").await?;
            if difference["changes"] != json!([]) {
                differences.insert(name.clone(), difference);
            }
        }
        let others =
            definitions(client).await?.sequences.into_keys().filter(|name| !wanted.contains_key(name));
        let others: Vec<_> = others.collect();
        client.show(&json!({"sequences": differences, "not_in_file": others}), |_| describe(&differences));
        if !others.is_empty() {
            eprintln!("fahao: not in the file, and left as they are: {}", cell(&json!(others)));
        }

        let refused = differences.values().filter(|difference| difference.get("refusal").is_some()).count();
        if refused > 0 {
            refuse!(Conflict, "{refused} of these cannot be made as the file says, so nothing was changed");
        }
        if self.dry_run && !differences.is_empty() {
            refuse!(
                Conflict,
                "the file differs in {} sequences; apply it, or export it anew",
                differences.len()
            );
        }
        for name in differences.keys() {
            ask(name, "apply").await?;
            eprintln!("fahao: {name:?} is now as the file says");
        }
        Ok(())
    }
}

fn describe(differences: &Map<String, Value>) -> String {
    let mut lines = Vec::new();
    for (name, difference) in differences {
        lines.push(cell(&json!(name)));
        lines.extend(
            difference["changes"].as_array().into_iter().flatten().map(|one| format!("  {}", change(one))),
        );
        lines.extend(difference.get("refusal").map(|refusal| format!("  refused: {}", cell(refusal))));
    }
    if lines.is_empty() { "No difference.".into() } else { lines.join("\n") }
}
