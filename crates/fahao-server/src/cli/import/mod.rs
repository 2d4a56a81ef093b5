//! `fahao import`: Leaf's and TinyID's properties as a fahao TOML file.

mod jdbc;
mod placeholders;
mod properties;
mod yaml;

use std::path::PathBuf;

use fahao_client::path_segment;
use fahao_core::definition::Layout;
use fahao_core::limits::MAX_BATCH;
use fahao_core::notation::instant;
use fahao_core::{Result, error, refuse};
use toml::{Table, toml};

use self::properties::Properties;
use super::output::print;

#[derive(clap::Args)]
#[command(
    after_help = "The TOML goes to standard output, and what could not be carried over to standard error."
)]
pub struct Import {
    /// Whose file it is
    #[arg(value_parser = ["leaf", "tinyid"])]
    system: String,
    /// Leaf's leaf.properties, TinyID's application.properties, or an application.yml of either
    file: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let mut properties = Properties::read(&self.file)?;
        let outcome = self.convert(&mut properties);
        properties.into_notes().iter().for_each(|note| eprintln!("note: {note}"));
        outcome
    }

    fn convert(&self, properties: &mut Properties) -> Result<()> {
        let is_leaf = self.system == "leaf";
        let port: u16 = match properties.take(&["server.port"]) {
            Some(port) => port.parse().map_err(|_| {
                error!(BadRequest, "server.port must be a number from 0 to 65535, not {port}")
            })?,
            None if is_leaf => 8080,
            None => 9999,
        };
        let http = format!("127.0.0.1:{port}");
        let mut config = toml! { http = http };
        if is_leaf { leaf(properties, &mut config) } else { tinyid(properties, &mut config) }?;
        let mut opening =
            String::from("fahao will listen on loopback only; to open it to other hosts, change http");
        opening += if is_leaf { "" } else { ", and set require_token = true" };
        opening +=
            if config.contains_key("store") { "" } else { ", and name a SQLite file or a database as store" };
        properties.notes.push(opening);
        print(format!(
            "# Check this with `fahao doctor --config FILE`, then run `fahao serve --config FILE`.\n{}",
            config.to_string().trim_end()
        ));
        Ok(())
    }
}

fn leaf(properties: &mut Properties, config: &mut Table) -> Result<()> {
    config.insert("allow_anonymous".into(), true.into());
    properties.notes.push(
        "allow_anonymous is set, since Leaf's callers have no token: anyone who can reach the node may draw from \
         its open sequences"
            .into(),
    );
    let name = properties.take(&["leaf.name"]);
    let jdbc = properties.take(&["leaf.jdbc.url", "leaf.segment.url"]);
    let user = properties.take(&["leaf.jdbc.username", "leaf.segment.username"]);
    let password = properties.take(&["leaf.jdbc.password", "leaf.segment.password"]);
    let zookeeper = properties.take(&[
        "leaf.snowflake.zk.address",
        "leaf.snowflake.address",
        "leaf.snowflake.zk-address",
    ]);
    let is_yaml = properties.is_yaml;
    // Spring's YAML has more words for true than Java's properties.
    let is_on = |value: &str| match value.to_ascii_lowercase().as_str() {
        "yes" | "on" => is_yaml,
        word => word == "true",
    };
    // Leaf's server takes an absent switch for on and its starter for off, so the address decides.
    let mut enabled =
        |switch: &str, address: Option<String>, key: &str| match (properties.take(&[switch]), address) {
            (Some(value), _) if value.contains("${") => {
                refuse!(
                    BadRequest,
                    "{switch} holds a placeholder without a value; set its variable, or fill it in"
                )
            }
            (Some(value), None) if is_on(&value) => {
                refuse!(BadRequest, "{switch} is true, but {key} is empty; fill it in")
            }
            (Some(value), Some(_)) if !is_on(&value) => {
                properties
                    .notes
                    .push(format!("{key} was left out, since {switch} is {value:?} and not true"));
                Ok(None)
            }
            (_, address) => Ok(address),
        };
    let jdbc = enabled("leaf.segment.enable", jdbc, "leaf.jdbc.url")?;
    let zookeeper = enabled("leaf.snowflake.enable", zookeeper, "leaf.snowflake.zk.address")?;
    if jdbc.is_none() && zookeeper.is_none() {
        refuse!(
            BadRequest,
            "this file turns on neither of Leaf's modes with an address; is it that of a running Leaf?"
        );
    }
    if let Some(jdbc) = jdbc {
        config.insert(
            "store".into(),
            jdbc::store_url("leaf.jdbc.url", &jdbc, user, password, &mut properties.notes)?.into(),
        );
    }
    if let Some(address) = zookeeper {
        let name = name.unwrap_or_else(|| {
            properties
                .notes
                .push("leaf.name is not set, so Leaf uses the name \"null\", and so does this file".into());
            "null".into()
        });
        let (hosts, chroot) = address.split_once('/').unwrap_or((&address, ""));
        let hosts: String = hosts.split_whitespace().collect();
        let chroot = if chroot.is_empty() { String::new() } else { format!("?chroot=/{chroot}") };
        config.insert(
            "coordinator".into(),
            format!("zk://{hosts}/snowflake/{}/fahao{chroot}", path_segment(&name)).into(),
        );
        let mut layout = Layout::LEAF;
        if let Some(epoch) = properties.take(&["leaf.snowflake.twepoch"]) {
            layout.epoch_unix_ms =
                epoch.parse().ok().filter(|ms| instant(*ms).as_millisecond() == *ms).ok_or_else(|| {
                    error!(BadRequest, "leaf.snowflake.twepoch must be Unix milliseconds, not {epoch:?}")
                })?;
        }
        let layout = toml::Value::try_from(layout).map_err(|error| error!(BadRequest, "{error}"))?;
        config.extend(toml! {
            [sequences.snowflake]
            kind = "snowflake"
            layout = layout
            workers = { leaf = name }
        });
    }
    Ok(())
}

fn tinyid(properties: &mut Properties, config: &mut Table) -> Result<()> {
    let names = properties.take(&["datasource.tinyid.names"]);
    let names = names.ok_or_else(|| {
        error!(BadRequest, "this file has no datasource.tinyid.names; is it TinyID's application.properties?")
    })?;
    let (mut stores, mut listed) = (Table::new(), vec!["main".to_owned()]);
    for (index, name) in names.split(',').map(str::trim).filter(|name| !name.is_empty()).enumerate() {
        let [url, user, password, _] = ["url", "username", "password", "driver-class-name"]
            .map(|key| properties.take(&[&format!("datasource.tinyid.{name}.{key}")]));
        let key = format!("datasource.tinyid.{name}.url");
        let url = url.ok_or_else(|| {
            error!(BadRequest, "{key} is missing, though datasource.tinyid.names lists {name:?}")
        })?;
        let url = jdbc::store_url(&key, &url, user, password, &mut properties.notes)?;
        if index == 0 {
            config.insert("store".into(), url.into());
        } else {
            listed.push(format!("tinyid-{name}"));
            stores.insert(format!("tinyid-{name}"), toml! { url = url }.into());
        }
    }
    if !stores.is_empty() {
        config.extend([("tinyid_stores".into(), listed.into()), ("stores".into(), stores.into())]);
    }
    if let Some(path) = properties
        .take(&["server.context-path", "server.servlet.context-path"])
        .filter(|path| path != "/tinyid")
    {
        properties.notes.push(format!(
            "fahao serves TinyID's routes under /tinyid, not {path:?}; have a proxy rewrite the path"
        ));
    }
    if let Some(most) = properties.take(&["batch.size.max"]).filter(|most| *most != MAX_BATCH.to_string()) {
        properties.notes.push(format!("batch.size.max is {most:?}, and fahao's limit is always {MAX_BATCH}"));
    }
    Ok(())
}
