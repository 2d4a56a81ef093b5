//! `fahao next`, `fahao lease` and `fahao decode`.

use std::ffi::OsString;

use fahao_client::path_segment;
use fahao_core::definition::{Definition, Kind, Layout};
use fahao_core::limits::MAX_LEASE;
use fahao_core::notation::{self, parse_instant};
use fahao_core::plan::{Plan, Source};
use fahao_core::shape::Shape;
use fahao_core::{Error, Result, error, refuse};
use serde_json::{Value, json};

use super::client::Client;
use super::output::{aligned, cell, pairs, table};

#[derive(clap::Args)]
pub struct Next {
    /// The sequence
    name: String,
    /// How many IDs, up to 100,000
    #[arg(short = 'n', long, default_value_t = 1)]
    count: u64,
    /// The key, for a keyed sequence
    #[arg(long, allow_hyphen_values = true)]
    key: Option<OsString>,
    /// The shard, for a sequence with shard_bits
    #[arg(long, value_name = "N")]
    shard: Option<u64>,
    /// The name to hash, for a UUID of version 3 or 5
    #[arg(long = "name", value_name = "TEXT")]
    uuid_name: Option<String>,
    #[command(flatten)]
    client: Client,
}

impl Next {
    pub async fn run(self) -> Result<()> {
        let mut path = format!("/v1/ids/{}?count={}", path_segment(&self.name), self.count);
        path.extend(self.shard.map(|shard| format!("&shard={shard}")));
        path.extend(self.uuid_name.map(|name| format!("&name={}", path_segment(&name))));
        path.extend(self.key.map(|key| format!("&key={}", path_segment(key.as_encoded_bytes()))));
        let reply = self.client.send("POST", &path, None).await?;
        self.client.show(&reply, |reply| {
            reply["ids"].as_array().into_iter().flatten().map(cell).collect::<Vec<_>>().join("\n")
        });
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Lease {
    /// The sequence
    name: String,
    /// How many IDs; of a snowflake, up to 100,000
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// The shard, for a sequence with shard_bits
    #[arg(long, value_name = "N")]
    shard: Option<u64>,
    #[command(flatten)]
    client: Client,
}

impl Lease {
    pub async fn run(self) -> Result<()> {
        let (mut ranges, mut left) = (Vec::new(), self.count);
        while left > 0 {
            let count = left.min(MAX_LEASE);
            let mut path = format!("/v1/leases/{}?count={count}", path_segment(&self.name));
            path.extend(self.shard.map(|shard| format!("&shard={shard}")));
            match self.client.send("POST", &path, None).await {
                Ok(lease) => ranges.extend(lease["ranges"].as_array().into_iter().flatten().cloned()),
                Err(error) if ranges.is_empty() => return Err(error),
                Err(error) => {
                    self.show(ranges);
                    let detail = format!(
                        "the ranges above are yours, and {left} IDs are missing: {}",
                        error.message()
                    );
                    return Err(Error::new(error.code(), detail));
                }
            }
            left -= count;
        }
        self.show(ranges);
        Ok(())
    }

    fn show(&self, ranges: Vec<Value>) {
        let columns = [("FIRST", "/first"), ("LAST", "/last"), ("STRIDE", "/stride")];
        self.client.show(&json!({"ranges": ranges}), |reply| table(&columns, &reply["ranges"]));
    }
}

#[derive(clap::Args)]
#[command(
    override_usage = "fahao decode NAME ID\n       fahao decode --layout LAYOUT ID\n       fahao decode (NAME | \
         --layout LAYOUT) --from TIME --to TIME"
)]
pub struct Decode {
    /// The sequence, unless --layout is given; then the ID
    #[arg(value_name = "NAME ID", num_args = 0..=2)]
    words: Vec<String>,
    /// Work without a node: leaf, twitter, js53, sonyflake, discord, instagram, or a layout in JSON
    #[arg(long)]
    layout: Option<Layout>,
    /// With --layout: how many of the lowest bits are a shard
    #[arg(long, value_name = "N", requires = "layout")]
    shard_bits: Option<u8>,
    /// Give the lowest and highest ID of a time range, from this instant on
    #[arg(long, value_name = "TIME", value_parser = parse_instant, requires = "to")]
    from: Option<i64>,
    /// ... and before this one
    #[arg(long, value_name = "TIME", value_parser = parse_instant, requires = "from")]
    to: Option<i64>,
    /// Only check the ID; for a scrambled one this needs no admin token
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    client: Client,
}

impl Decode {
    pub async fn run(self) -> Result<()> {
        let offline = |layout, shard_bits| {
            let mut definition = Definition::new(Kind::Snowflake);
            (definition.layout, definition.shard_bits) = (Some(layout), shard_bits);
            Plan::new(&definition)
        };
        let reply = match (self.layout, &self.words[..], self.from.zip(self.to)) {
            (None, [name, id], None) => {
                let path = format!(
                    "/v1/decode/{}/{}?validate={}",
                    path_segment(name),
                    path_segment(id),
                    self.validate
                );
                self.client.send("GET", &path, None).await?
            }
            (Some(layout), [id], None) => {
                let plan = offline(layout, self.shard_bits)?;
                json!(fahao_core::decode::decode(&plan.source, &Shape::new(plan.form, None)?, id, true)?)
            }
            (Some(layout), [], Some(times)) => bounds(&offline(layout, self.shard_bits)?, times)?,
            (None, [name], Some(times)) => {
                let shown =
                    self.client.send("GET", &format!("/v1/sequences/{}", path_segment(name)), None).await?;
                if shown["layout"].is_null() || !shown["scramble"].is_null() {
                    refuse!(
                        BadRequest,
                        "the IDs of {name:?} are not in the order of their time, so a time range has no bounds"
                    );
                }
                bounds(
                    &offline(
                        notation::from_value(shown["layout"].clone())?,
                        notation::from_value(shown["shard_bits"].clone())?,
                    )?,
                    times,
                )?
            }
            _ => refuse!(
                BadRequest,
                "give a sequence or --layout, and then an ID or --from and --to; see `fahao decode --help`"
            ),
        };
        self.client.show(&reply, |reply| aligned(pairs(reply, |_| true)));
        Ok(())
    }
}

fn bounds(plan: &Plan, (from_ms, to_ms): (i64, i64)) -> Result<Value> {
    let bounds =
        if let Source::Snowflake(flake) = &plan.source { flake.bits.bounds(from_ms, to_ms) } else { None };
    let (first, last) = bounds.ok_or_else(|| {
        error!(
            BadRequest,
            "the layout has no range of IDs for those times; --from must be before --to, --to after the epoch, and \
             the time its highest field"
        )
    })?;
    let (first, last) = (first << plan.form.shard_bits(), ((last + 1) << plan.form.shard_bits()) - 1);
    Ok(
        json!({"first": first.to_string(), "last": last.to_string(), "sql": format!("id BETWEEN {first} AND {last}")}),
    )
}
