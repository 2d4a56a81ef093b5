//! `fahao sequence keys`

use std::ffi::OsString;
use std::io::Write;

use fahao_client::path_segment;
use fahao_core::limits::MAX_PAGE;
use fahao_core::{Result, error};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::client::Client;
use super::output::table;

#[derive(clap::Args)]
pub struct Listing {
    name: String,
    /// Only this key
    key: Option<OsString>,
    /// List the fields of this hash
    #[arg(long, value_name = "KEY", conflicts_with_all = ["key", "as_redis"])]
    hash: Option<OsString>,
    /// The database that Redis clients select
    #[arg(long, value_name = "N", default_value_t = 0)]
    db: u8,
    /// Begin after this key
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true, conflicts_with = "key")]
    after: String,
    /// How many keys to list at most
    #[arg(long, value_name = "N", default_value_t = 1000, conflicts_with = "key")]
    limit: usize,
    /// Print all keys as commands for `redis-cli --pipe`, each with this before its name
    #[arg(long, value_name = "PREFIX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(conflicts_with_all = ["key", "limit"])]
    as_redis: Option<String>,
}

impl Listing {
    pub async fn run(&self, client: &Client) -> Result<()> {
        let columns = [("KEY", "/key"), ("LAST", "/last"), ("ENDS IN MS", "/ttl_ms")];
        let shown = |key: &Value| {
            if key["hash"] == true {
                json!({"key": key["key"], "last": "a hash", "ttl_ms": key["ttl_ms"]})
            } else {
                key.clone()
            }
        };
        if let Some(key) = &self.key {
            let path = format!("{}/{}?db={}", self.path(), path_segment(key.as_encoded_bytes()), self.db);
            client.show(&client.send("GET", &path, None).await?, |key| table(&columns, &json!([shown(key)])));
            return Ok(());
        }
        if let Some(prefix) = &self.as_redis {
            return self.print_commands(client, prefix).await;
        }
        let hash = self.hash.as_ref().map(|hash| hash.as_encoded_bytes());
        let (mut keys, mut next) = (Vec::new(), Some(self.after.clone()));
        while next.is_some() && keys.len() < self.limit {
            keys.extend(self.page(client, hash, &mut next, self.limit - keys.len()).await?);
        }
        client.show(&json!({"keys": keys, "next": next}), |_| {
            table(&columns, &keys.iter().map(shown).collect())
        });
        next.inspect(|next| eprintln!("fahao: there may be more; go on with --after {next:?}"));
        Ok(())
    }

    fn path(&self) -> String {
        format!("/v1/sequences/{}/keys", path_segment(&self.name))
    }

    /// The keys, or the fields of `hash`, after `next`, which is moved on.
    async fn page(
        &self,
        client: &Client,
        hash: Option<&[u8]>,
        next: &mut Option<String>,
        limit: usize,
    ) -> Result<Vec<Value>> {
        let (after, limit) = (path_segment(&next.take().unwrap_or_default()), limit.min(MAX_PAGE));
        let hash = hash.map(|hash| format!("&hash={}", path_segment(hash))).unwrap_or_default();
        let path = format!("{}?db={}&limit={limit}&after={after}{hash}", self.path(), self.db);
        let page = client.send("GET", &path, None).await?;
        *next = page["next"].as_str().map(String::from);
        Ok(page["keys"].as_array().cloned().unwrap_or_default())
    }

    /// Prints the commands that give a Redis all keys, each with `prefix` before it.
    async fn print_commands(&self, client: &Client, prefix: &str) -> Result<()> {
        let print = |commands: &redis::Pipeline| {
            let printed = std::io::stdout().write_all(&commands.get_packed_pipeline());
            printed.map_err(|error| error!(Unavailable, "not all keys were printed: {error}"))
        };
        let mut next = Some(self.after.clone());
        while next.is_some() {
            let mut commands = redis::pipe();
            for key in self.page(client, None, &mut next, MAX_PAGE).await? {
                let (own, ttl_ms) = (bytes_of(&key), key["ttl_ms"].as_u64());
                let word = [prefix.as_bytes(), &own].concat();
                if key["hash"] != true {
                    commands
                        .cmd("SET")
                        .arg(word)
                        .arg(key["last"].as_str())
                        .arg(ttl_ms.map(|ttl_ms| ("PX", ttl_ms)));
                    continue;
                }
                let mut next_field = Some(String::new());
                while next_field.is_some() {
                    for field in self.page(client, Some(&own), &mut next_field, MAX_PAGE).await? {
                        commands.cmd("HSET").arg(&word).arg(bytes_of(&field)).arg(field["last"].as_str());
                    }
                    print(&std::mem::take(&mut commands))?;
                }
                match ttl_ms {
                    Some(ttl_ms) => commands.cmd("PEXPIRE").arg(word).arg(ttl_ms),
                    None => commands.cmd("PERSIST").arg(word),
                };
            }
            print(&commands)?;
        }
        Ok(())
    }
}

/// The name of a listed key or field.
fn bytes_of(key: &Value) -> Vec<u8> {
    let text = key["key"].as_str().unwrap_or_default();
    if key["escaped"] == true { percent_decode_str(text).collect() } else { text.into() }
}
