//! A node's settings: flags, then `FAHAO_*` variables, then the TOML file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use fahao_core::definition::{ClockPolicy, Definition};
use fahao_core::notation::{self, parse_duration};
use fahao_core::{Error, Result, error};
use fahao_node::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::net::resolve;
use crate::service::Anonymous;

pub const DEFAULT_HTTP: &str = "127.0.0.1:8080";
const STORE_FILE: &str = "fahao.db";

/// The keys of the file. All but the tables are flags and variables too.
#[serde_with::skip_serializing_none]
#[derive(clap::Args, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(mut_args = with_variable)]
pub struct Settings {
    /// A TOML file with any of these settings, and tables of stores and sequences
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,
    /// Where this node keeps its state, admin token and SQLite store [default: your data directory]
    #[arg(long, value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// What `fahao nodes` calls this node [default: the name of its host]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// Where to listen for HTTP [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Where to listen for the Redis protocol. Without it, that is not served
    #[arg(long, value_name = "ADDR")]
    pub resp: Option<String>,
    /// Serve any Redis key as a key of this sequence, which is created if there is none
    #[arg(long, value_name = "NAME")]
    pub resp_keys: Option<String>,
    /// The main store: sqlite:PATH, mysql://, postgres://, redis://, etcd:// or zk:// [default: SQLite]
    #[arg(long, value_name = "URL")]
    pub store: Option<String>,
    /// Another store for the worker slots of snowflakes
    #[arg(long, value_name = "URL")]
    pub coordinator: Option<String>,
    /// A second store, on another server or disk, that remembers what the others forget
    #[arg(long, value_name = "URL")]
    pub witness: Option<String>,
    /// The stores in this node's region; it prefers their stripes, and keeps all their sequences ready
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub near: Option<Vec<String>>,
    /// This node's number in layouts with a datacenter field [default: 0]
    #[arg(long, value_name = "N")]
    pub datacenter: Option<u64>,
    /// Claim this worker number instead of any free one
    #[arg(long, value_name = "N")]
    pub worker: Option<u64>,
    /// Threads that serve connections, each with a second one for large requests [default: one a core, at most 8]
    #[arg(long, value_name = "N")]
    pub threads: Option<std::num::NonZeroU8>,
    /// Give worker numbers back on a clean stop; for disks that are thrown away
    #[arg(long)]
    pub release_on_stop: Option<bool>,
    /// Accept a store that loses acknowledged writes in ordinary operation
    #[arg(long)]
    pub allow_lossy_store: Option<bool>,
    /// Refuse to start unless the main store is one that other hosts can share
    #[arg(long)]
    pub require_shared_store: Option<bool>,
    /// Give callers without a token only the probes and the console's sign-in page
    #[arg(long)]
    pub require_token: Option<bool>,
    /// Let callers without a token draw from open sequences from any host, and not only from this one
    #[arg(long)]
    pub allow_anonymous: Option<bool>,
    /// While the clock is behind: ride through with rising IDs, or refuse [default: ride]
    #[arg(long, value_name = "POLICY", value_parser = ["ride", "refuse"])]
    pub on_clock_back: Option<String>,
    /// How long snowflakes may outlast their store [default: 24h, less for small worker pools]
    #[arg(long, value_name = "TIME")]
    pub outage_budget: Option<String>,
    /// The longest that one call to a store may take [default: 3s]
    #[arg(long, value_name = "TIME")]
    pub store_timeout: Option<String>,
    /// The memory in which each SQLite store keeps keys; a key that does not fit costs a read [default: 96]
    #[arg(long, value_name = "MB")]
    pub key_memory_mb: Option<usize>,
    /// The node ID in UUIDs of versions 1 and 6, as 12 hex digits; give each node its own [default: random]
    #[arg(long, value_name = "HEX")]
    pub uuid_node: Option<String>,
    /// The stores that hold TinyID's tables [default: main]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub tinyid_stores: Option<Vec<String>>,
    /// A PEM certificate chain; HTTP and RESP then speak only TLS
    #[arg(long, value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Connections open at once, over HTTP and RESP together [default: 16384]
    #[arg(long, value_name = "N")]
    pub max_connections: Option<std::num::NonZeroU32>,
    /// The most that callers can make the node hold, in connections, requests and replies [default: 256MiB]
    #[arg(long, value_name = "SIZE")]
    pub max_memory: Option<String>,
    /// How long a caller may take to send a request, or to read a reply [default: 10s]
    #[arg(long, value_name = "TIME")]
    pub request_timeout: Option<String>,
    /// How long to go on serving after /readyz has turned false, when stopping [default: 0s]
    #[arg(long, value_name = "TIME")]
    pub drain: Option<String>,
    /// How to write the log, which goes to standard error [default: text]
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    pub log_format: Option<String>,
    /// The least important messages to log [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = ["error", "warn", "info", "debug"])]
    pub log_level: Option<String>,
    #[arg(skip)]
    pub stores: Option<BTreeMap<String, NamedStore>>,
    #[arg(skip)]
    pub sequences: Option<BTreeMap<String, Definition>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url")]
pub struct NamedStore {
    pub url: String,
}

/// Gives a flag its variable, whose value help never shows, and lets a switch stand alone.
fn with_variable(arg: clap::Arg) -> clap::Arg {
    let is_switch = arg.get_value_parser().type_id() == clap::builder::ValueParser::bool().type_id();
    let variable = format!("FAHAO_{}", arg.get_id().as_str().to_uppercase());
    let arg = arg.env(variable).hide_env_values(true);
    if !is_switch || matches!(arg.get_action(), clap::ArgAction::SetTrue) {
        return arg;
    }
    let arg = arg.num_args(0..=1).require_equals(true).default_missing_value("true").value_name("BOOL");
    arg.value_parser(BoolishValueParser::new()).hide_possible_values(true)
}

impl Settings {
    /// These settings, with the file's for whatever they leave open.
    pub fn with_file(self) -> Result<Self> {
        let Some(path) = &self.config else { return Ok(self) };
        let in_file = |error: Error| error!(BadRequest, "{}: {}", path.display(), error.message());
        let mut merged = read_toml(path).map_err(in_file)?;
        if let (Value::Object(merged), Ok(Value::Object(given))) = (&mut merged, serde_json::to_value(&self))
        {
            merged.extend(given);
        }
        notation::from_value(merged).map_err(in_file)
    }

    pub fn data_dir(&self) -> Result<PathBuf> {
        let dir = self.data_dir.clone().or_else(|| Some(dirs::data_local_dir()?.join("fahao")));
        let dir = dir
            .ok_or_else(|| error!(BadRequest, "this user has no data directory; name one with --data-dir"))?;
        std::path::absolute(dir).map_err(|error| error!(BadRequest, "data_dir: {error}"))
    }

    /// Whether the node listens beyond loopback.
    pub async fn is_exposed(&self) -> bool {
        let mut is_exposed = false;
        for address in self.http.iter().chain(&self.resp) {
            is_exposed |=
                resolve(address).await.is_some_and(|address| !address.ip().to_canonical().is_loopback());
        }
        is_exposed
    }

    /// Why it must not, each with the way out.
    pub fn exposure_faults(&self) -> Vec<Error> {
        let mut faults = Vec::new();
        if self.anonymous() == Anonymous::Local {
            faults.push(error!(
                BadRequest,
                "this node would listen beyond loopback, and nothing says who may call it; give --require-token, or \
                 --allow-anonymous to let anyone who can reach it draw from open sequences"
            ));
        }
        if self.store.is_none() {
            faults.push(error!(
                BadRequest,
                "this node would listen beyond loopback, on a SQLite file that no other host shares, and a second \
                 node would repeat its IDs; set --store to the URL of a database, or for a single node to sqlite:{}",
                self.data_dir().unwrap_or_default().join(STORE_FILE).display()
            ));
        }
        faults
    }

    /// Which callers without a token are let in. Where both switches are set, the safe one holds.
    pub fn anonymous(&self) -> Anonymous {
        match (self.require_token, self.allow_anonymous) {
            (Some(true), _) => Anonymous::None,
            (_, Some(true)) => Anonymous::Any,
            _ => Anonymous::Local,
        }
    }

    pub fn max_memory(&self) -> Result<usize> {
        let text = self.max_memory.as_deref().unwrap_or("256MiB");
        let bytes = text.parse::<ByteSize>().ok().filter(|size| *size >= ByteSize::mib(64));
        bytes.and_then(|size| size.as_u64().try_into().ok()).ok_or_else(|| {
            error!(BadRequest, "max_memory is at least 64MiB, and written with a unit; {text:?} is not")
        })
    }

    /// What the library needs to know.
    pub fn library_config(&self) -> Result<Config> {
        let data_dir = self.data_dir()?;
        let mut config = Config::new(
            &self.store.clone().unwrap_or_else(|| format!("sqlite:{}", data_dir.join(STORE_FILE).display())),
        );
        if self.require_shared_store == Some(true) && !fahao_store::is_networked(&config.store) {
            return Err(error!(
                BadRequest,
                "require_shared_store is set, and nodes with a SQLite each would repeat each other's IDs; set store, \
                 or FAHAO_STORE, to the URL of a database"
            ));
        }
        config.state_dir = Some(data_dir);
        config.name = self.name.clone();
        config.coordinator = self.coordinator.clone();
        config.witness = self.witness.clone();
        config.stores =
            self.stores.iter().flatten().map(|(name, store)| (name.clone(), store.url.clone())).collect();
        config.sequences = self.sequences.clone().unwrap_or_default();
        config.near = self.near.clone().unwrap_or_default();
        config.tinyid_stores = self.tinyid_stores.clone().unwrap_or(config.tinyid_stores);
        config.datacenter = self.datacenter.unwrap_or_default();
        config.worker = self.worker;
        config.release_on_stop = self.release_on_stop.unwrap_or_default();
        config.allow_lossy_store = self.allow_lossy_store.unwrap_or_default();
        config.outage_budget = duration("outage_budget", &self.outage_budget)?;
        config.store_timeout =
            duration("store_timeout", &self.store_timeout)?.unwrap_or(config.store_timeout);
        config.key_memory_mb = self.key_memory_mb.unwrap_or(config.key_memory_mb);
        config.on_clock_back = match self.on_clock_back.as_deref() {
            None | Some("ride") => ClockPolicy::Ride,
            Some("refuse") => ClockPolicy::Refuse,
            Some(other) => {
                return Err(error!(BadRequest, "on_clock_back is \"ride\" or \"refuse\", not {other:?}"));
            }
        };
        let node =
            self.uuid_node.as_ref().map(|node| const_hex::decode_to_array(node.replace([':', '-'], "")));
        config.uuid_node = node
            .transpose()
            .map_err(|_| error!(BadRequest, "uuid_node is 12 hex digits, such as 02:00:5e:10:00:01"))?;
        Ok(config)
    }
}

/// The duration under `key`, if it is set.
pub fn duration(key: &str, text: &Option<String>) -> Result<Option<Duration>> {
    text.as_deref()
        .map(parse_duration)
        .transpose()
        .map_err(|error| error!(BadRequest, "{key}: {}", error.message()))
}

fn read_toml(path: &Path) -> Result<Value> {
    let text =
        std::fs::read_to_string(path).map_err(|error| error!(BadRequest, "cannot read it: {error}"))?;
    // Otherwise a text of several lines would differ by the system that saved the file.
    let text = text.replace("\r\n", "\n");
    // The parser's own message quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        error!(BadRequest, "line {line}: {}", error.message())
    })?;
    Ok(to_json(table.into()))
}

/// An instant without quotes means the same as one with them.
fn to_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Table(table) => {
            Value::Object(table.into_iter().map(|(key, value)| (key, to_json(value))).collect())
        }
        toml::Value::Datetime(instant) => instant.to_string().into(),
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}
