//! How the client commands find their node and talk to it.

use std::path::PathBuf;
use std::time::Duration;

use fahao_client::{ClientConfig, Transport};
use fahao_core::Result;
use fahao_runtime::Host;
use serde_json::Value;

use super::output::{print, show};
use crate::serve::{ADMIN_TOKEN_FILE, URL_FILE};
use crate::settings::{DEFAULT_HTTP, Settings};

/// Long, because advancing every sequence of a large store takes a while.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Client {
    /// The node's URL [default: the node of the data directory, or http://127.0.0.1:8080]
    #[arg(long, global = true, value_name = "URL", env = "FAHAO_SERVER")]
    server: Option<String>,
    /// The token to send [default: FAHAO_ADMIN_TOKEN, or for a node on this host its admin token]
    #[arg(long, global = true, env = "FAHAO_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The data directory of a node on this host
    #[arg(long, global = true, value_name = "DIR", env = "FAHAO_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// The TOML file of a node on this host, which may name its data directory
    #[arg(long, global = true, value_name = "FILE", env = "FAHAO_CONFIG")]
    config: Option<PathBuf>,
    /// A PEM file of authorities to trust in place of the system's
    #[arg(long, global = true, value_name = "FILE", env = "FAHAO_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Client {
    pub async fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Value> {
        Ok(self.transport()?.send(method, path, body, Ok).await?)
    }

    pub fn transport(&self) -> Result<Transport> {
        let settings =
            Settings { config: self.config.clone(), data_dir: self.data_dir.clone(), ..Settings::default() }
                .with_file()?;
        let local = |file: &str| std::fs::read_to_string(settings.data_dir().ok()?.join(file)).ok();
        let server = self.server.clone().or_else(|| local(URL_FILE)).or(settings.http.clone());
        let mut config = ClientConfig::new(server.as_deref().unwrap_or(DEFAULT_HTTP));
        // This host's admin token is no other host's business.
        let is_local = self.server.is_none() || config.servers.iter().all(|server| is_loopback(server));
        let admin = || std::env::var("FAHAO_ADMIN_TOKEN").ok().filter(|token| !token.is_empty());
        config.token =
            self.token.clone().or_else(admin).or_else(|| local(ADMIN_TOKEN_FILE).filter(|_| is_local));
        (config.ca_file, config.timeout) = (self.ca_file.clone(), TIMEOUT);
        Transport::new(Host::real(tokio::runtime::Handle::current()), &config)
    }

    /// Prints `text` for people, and keeps it out of any JSON.
    pub fn say(&self, text: &str) {
        if self.json { eprintln!("{text}") } else { print(text) }
    }

    /// Prints `reply` as JSON if that was asked for, or else as `for_people` makes it.
    pub fn show(&self, reply: &Value, for_people: impl FnOnce(&Value) -> String) {
        show(self.json, reply, for_people);
    }
}

fn is_loopback(server: &str) -> bool {
    let url =
        url::Url::parse(&if server.contains("://") { server.into() } else { format!("http://{server}") });
    url.is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(url::Host::Domain("localhost")),
    })
}
