//! `fahao import redis`: the counters of a running Redis, as keys of a sequence.

use fahao_client::path_segment;
use fahao_core::limits::{MAX_KEY_BYTES, MAX_REQUEST_BYTES};
use fahao_core::{Code, Error, Result, error, refuse};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisError, cmd, pipe};
use serde::Serialize;
use serde_json::{Value, json};

use super::client::Client;
use super::output::{cell, progress_bar, table};

/// How many keys one SCAN looks at.
const PAGE: u32 = 1000;
const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Source {
    /// Copy counters, hashes of counters and their expiry from a running Redis. It only raises keys, so it can be run again
    Redis(RedisImport),
}

#[derive(clap::Args)]
pub struct RedisImport {
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss://. For a Cluster, each primary in turn
    url: String,
    /// Which keys, as a pattern of Redis's SCAN
    #[arg(long = "match", value_name = "PATTERN", default_value = "*")]
    pattern: String,
    /// The keyed sequence, which is created if there is none. A key NAME:KEY becomes its key KEY
    #[arg(long, value_name = "NAME")]
    into: String,
    /// Change nothing, and say what would happen
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: Client,
}

#[derive(Default, Serialize)]
struct Report {
    raised: u64,
    unchanged: u64,
    /// How many had an expiry that the sequence does not allow.
    expiry_dropped: u64,
    left_out: Vec<Value>,
}

impl RedisImport {
    pub async fn run(self) -> Result<()> {
        let failed = |error| self.explain(error);
        let source = redis::Client::open(self.url.as_str()).map_err(failed)?;
        let database = source.get_connection_info().redis_settings().db();
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        let mut redis = source.get_multiplexed_async_connection_with_config(&config).await.map_err(failed)?;
        let size: u64 = cmd("DBSIZE").query_async(&mut redis).await.map_err(failed)?;
        let sequence = self.prepare().await?;

        let bar = progress_bar(Some(size));
        let (mut report, mut cursor) = (Report::default(), 0u64);
        loop {
            let mut scan = cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(&self.pattern).arg("COUNT").arg(PAGE);
            let keys: Vec<Vec<u8>>;
            (cursor, keys) = scan.query_async(&mut redis).await.map_err(failed)?;
            let counters = read(&mut redis, keys, &mut report).await.map_err(failed)?;
            match &sequence {
                Some(sequence) => self.send(sequence, database, counters, &mut report).await?,
                None => report.raised += counters.len() as u64,
            }
            bar.inc(PAGE.into());
            bar.set_message(format!("{} counters", report.raised + report.unchanged));
            if cursor == 0 {
                break;
            }
        }
        bar.finish_and_clear();
        if sequence.is_none() {
            eprintln!(
                "fahao: {:?} would be created, so no key was checked against the node; create it with --keyed --expire \
                 to see all that is left out",
                self.into
            );
        }
        self.client.show(&json!(report), |_| self.describe(&report));
        Ok(())
    }

    /// The sequence. `None` if a dry run would have had to create it.
    async fn prepare(&self) -> Result<Option<Value>> {
        let path = format!("/v1/sequences/{}", path_segment(&self.into));
        let sequence = match self.client.send("GET", &path, None).await {
            Err(error) if error.code() == Code::UnknownSequence && self.dry_run => return Ok(None),
            Err(error) if error.code() == Code::UnknownSequence => {
                self.client
                    .send("PUT", &path, Some(json!({"kind": "strict", "keyed": true, "expire": true})))
                    .await?
            }
            sequence => sequence?,
        };
        if sequence["keyed"] != true {
            refuse!(Conflict, "{:?} is not keyed; import into a keyed sequence, or a new name", self.into);
        }
        Ok(Some(sequence))
    }

    async fn send(
        &self,
        sequence: &Value,
        database: i64,
        counters: Vec<Value>,
        report: &mut Report,
    ) -> Result<()> {
        if sequence["expire"] != true || !sequence["format"].is_null() {
            report.expiry_dropped +=
                counters.iter().filter(|counter| !counter["ttl_ms"].is_null()).count() as u64;
        }
        let longest = counters.iter().map(|counter| counter.to_string().len() + 1).max().unwrap_or(1);
        let path = format!("/v1/sequences/{}/import?db={database}", path_segment(&self.into));
        for keys in counters.chunks((MAX_REQUEST_BYTES * 3 / 4 / longest).max(1)) {
            let reply =
                self.client.send("POST", &path, Some(json!({"keys": keys, "dry_run": self.dry_run}))).await?;
            report.raised += reply["raised"].as_u64().unwrap_or(0);
            report.unchanged += reply["unchanged"].as_u64().unwrap_or(0);
            for one in reply["left_out"].as_array().into_iter().flatten() {
                let key: Vec<u8> = percent_encoding::percent_decode_str(&cell(&one["key"])).collect();
                report.leave_out(&key, &cell(&one["detail"]));
            }
        }
        Ok(())
    }

    fn describe(&self, Report { raised, unchanged, expiry_dropped, left_out }: &Report) -> String {
        let (name, left) = (&self.into, left_out.len());
        let mut sections = Vec::new();
        if left > 0 {
            sections.push(table(&[("LEFT OUT", "/key"), ("WHY", "/detail")], &json!(left_out)));
        }
        if *expiry_dropped > 0 {
            sections
                .push(format!("{expiry_dropped} keys lose their expiry, since keys of {name:?} never end."));
        }
        let (dry, verb) = if self.dry_run { ("Dry run: ", "would be raised") } else { ("", "raised") };
        sections.push(format!(
            "{dry}{raised} keys {verb} in {name:?}, {unchanged} were that high already, {left} left out."
        ));
        sections.join("\n\n")
    }

    fn explain(&self, error: RedisError) -> Error {
        error!(Unavailable, "{}: {error}; check the URL, and run this again", fahao_store::redact(&self.url))
    }
}

impl Report {
    fn leave_out(&mut self, key: &[u8], detail: &str) {
        let key = str::from_utf8(key).map_or_else(|_| key.escape_ascii().to_string(), String::from);
        self.left_out.push(json!({"key": key, "detail": detail}));
    }
}

/// Those of `keys` that are counters, as the node takes them.
async fn read(
    redis: &mut MultiplexedConnection,
    keys: Vec<Vec<u8>>,
    report: &mut Report,
) -> redis::RedisResult<Vec<Value>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let mut reads = pipe();
    for key in &keys {
        // Longer than any counter, and no more of what may be a large value.
        reads.cmd("TYPE").arg(key).cmd("GETRANGE").arg(key).arg(0).arg(20).cmd("PTTL").arg(key);
    }
    let replies: Vec<redis::RedisResult<redis::Value>> = reads.ignore_errors().query_async(redis).await?;
    let mut counters = Vec::new();
    for (key, [kind, value, ttl_ms]) in keys.iter().zip(replies.as_chunks().0) {
        let kind: String = redis::from_redis_value(kind.clone()?)?;
        let ttl_ms: i64 = redis::from_redis_value(ttl_ms.clone()?)?;
        let counter = |field: Option<&[u8]>, value: &[u8]| {
            let last = str::from_utf8(value).ok()?.parse::<i64>().ok();
            let last = last.filter(|last| *last >= 0 && last.to_string().as_bytes() == value)?.to_string();
            let (field, ttl_ms) = (field.map(path_segment), (ttl_ms >= 0).then_some(ttl_ms));
            Some(json!({"key": path_segment(key), "field": field, "last": last, "ttl_ms": ttl_ms}))
        };
        match kind.as_str() {
            // It has ended since it was listed.
            _ if kind == "none" || ttl_ms == -2 => {}
            _ if key.len() > 2 * MAX_KEY_BYTES => {
                report.leave_out(key, &format!("a key has at most {MAX_KEY_BYTES} bytes"))
            }
            "string" => match counter(None, &redis::from_redis_value::<Vec<u8>>(value.clone()?)?) {
                Some(counter) => counters.push(counter),
                None => report.leave_out(key, "its value is no whole number"),
            },
            "hash" => {
                let (mut cursor, mut others) = (0u64, 0);
                loop {
                    let fields: Vec<(Vec<u8>, Vec<u8>)>;
                    (cursor, fields) =
                        cmd("HSCAN").arg(key).arg(cursor).arg("COUNT").arg(PAGE).query_async(redis).await?;
                    for (field, value) in fields {
                        let counter = counter(Some(&field), &value).filter(|_| field.len() <= MAX_KEY_BYTES);
                        others += u64::from(counter.is_none());
                        counters.extend(counter);
                    }
                    if cursor == 0 {
                        break;
                    }
                }
                if others > 0 {
                    report.leave_out(
                        key,
                        &format!("{others} of its fields hold no whole number, or have too long a name"),
                    );
                }
            }
            _ => report.leave_out(key, &format!("it is a {kind}")),
        }
    }
    Ok(counters)
}
