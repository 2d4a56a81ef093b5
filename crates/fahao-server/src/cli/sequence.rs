//! `fahao sequence …`

use clap::Subcommand;
use fahao_client::path_segment;
use fahao_core::definition::Layout;
use fahao_core::{Result, error, notation};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::client::Client;
use super::output::{aligned, cell, check_none_skipped, pairs, table};

#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    client: Client,
}

#[derive(Subcommand)]
enum Action {
    /// Create a sequence
    #[command(after_help = "Examples:\n  fahao sequence create orders --start 1000\n  \
        fahao sequence create events --kind snowflake --layout js53\n  \
        fahao sequence create receipts --format 'R{date:%Y%m%d}{id:6}' --reset daily --zone Asia/Shanghai\n  \
        fahao sequence create coupons --definition '{\"scramble\":{\"code\":10},\"format\":\"{id}{check}\"}'")]
    Create {
        name: String,
        #[command(flatten)]
        keys: Keys,
        #[command(flatten)]
        after: super::column::After,
    },
    /// Print the SQL that keeps a table's own AUTO_INCREMENT or sequence to the database_offset
    Sql(super::column::Sql),
    /// List sequences
    List {
        /// Only those whose name or description holds this
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        search: String,
    },
    /// Show a sequence, with its counters or worker slots
    Show { name: String },
    /// Change the keys of a definition that are not frozen
    Set {
        name: String,
        /// Stop using the stripe in this store for good; its offset is not given out again
        #[arg(long, value_name = "STORE")]
        remove_stripe: Vec<String>,
        #[command(flatten)]
        keys: Keys,
    },
    /// Print the definitions of all sequences as TOML, to keep in Git
    Export,
    /// Create and change sequences, so that they are just as a file says
    Apply(super::definitions::Apply),
    /// Raise counters. This cannot be undone
    #[command(group = clap::ArgGroup::new("how").required(true), group = clap::ArgGroup::new("which").required(true))]
    Advance {
        #[arg(group = "which")]
        name: Option<String>,
        /// Every counter, as after a restore or a failover
        #[arg(long, group = "which")]
        all: bool,
        /// So that the counter gives no number below this; scrambling and shard bits apply after it
        #[arg(long, value_name = "N", group = "how")]
        to: Option<u64>,
        /// By this margin above the highest value that the store or the node knows of
        #[arg(long, value_name = "MARGIN", group = "how")]
        by: Option<u64>,
        /// Only this key of a keyed sequence
        #[arg(long, conflicts_with = "all", allow_hyphen_values = true)]
        key: Option<String>,
    },
    /// List the keys of a keyed sequence, or show one
    Keys(super::keys::Listing),
    /// Let the new keys of a keyed sequence begin at their start again, after a skip
    Lift { name: String },
    /// Move a counter to another store while it is being served
    Move {
        name: String,
        /// The store's name in the nodes' configuration, or main
        #[arg(long, value_name = "STORE", visible_alias = "store", required_unless_present = "abort")]
        to: Option<String>,
        /// Call off a move that was left half-way, so that the counter stays in its store
        #[arg(long, conflicts_with = "to")]
        abort: bool,
    },
    /// Take a counter that a wrong date has carried into the future back to today
    Redate {
        name: String,
        /// A number above all that were issued today; needed only if fahao has no record of that
        #[arg(long, value_name = "NUMBER")]
        from: Option<u64>,
    },
    /// Take over the worker number of a Leaf node that is dead for good
    Adopt {
        name: String,
        /// Its number. Make sure that the process is gone: a Leaf can run without a heartbeat
        #[arg(long, value_name = "N")]
        worker: u64,
    },
    /// Stop serving a sequence. Its counters stay, so the name cannot start over
    Retire { name: String },
}

/// The keys of a definition, as flags.
#[serde_with::skip_serializing_none]
#[derive(clap::Args, Serialize)]
struct Keys {
    /// Any keys of the definition, as JSON. The flags below override them
    #[arg(long, value_name = "JSON")]
    #[serde(skip)]
    definition: Option<String>,
    /// How IDs are made [default: segment]
    #[arg(long, value_parser = ["segment", "strict", "snowflake", "uuid", "ledger"])]
    kind: Option<String>,
    /// A note
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Whether callers need a token [default: open]
    #[arg(long, value_parser = ["open", "token"])]
    access: Option<String>,
    /// The most IDs that one node gives out in a time, such as 5000000/1h, or none [default: for a counter, a hundredth of its numbers an hour, and at least 20 million]
    #[arg(long, value_name = "N/TIME")]
    quota: Option<String>,
    /// The named store for the counter or the worker slots
    #[arg(long, value_name = "STORE")]
    store: Option<String>,
    /// Keep this many of the lowest bits for a shard that callers name
    #[arg(long, value_name = "N")]
    shard_bits: Option<u8>,

    /// The first number [default: 1]
    #[arg(long, value_name = "N", help_heading = "Counters")]
    start: Option<u64>,
    /// The last number
    #[arg(long, value_name = "N", help_heading = "Counters")]
    max: Option<u64>,
    /// The fewest IDs that a node reserves at once [default: 1000]
    #[arg(long, value_name = "N", help_heading = "Counters")]
    step: Option<u64>,
    /// The most IDs that a node reserves at once [default: 100000000]
    #[arg(long, value_name = "N", help_heading = "Counters")]
    max_step: Option<u64>,
    /// How long the IDs that a node holds should last [default: 10m]
    #[arg(long, value_name = "TIME", help_heading = "Counters")]
    runway: Option<String>,
    /// The least to skip when the store has lost writes and a node does not answer [default: 1000000, for keys 1000, or a tenth of what is left]
    #[arg(long, value_name = "N", help_heading = "Counters")]
    margin: Option<u64>,
    /// What to do then [default: skip]
    #[arg(long, value_name = "POLICY", value_parser = ["skip", "refuse"], help_heading = "Counters")]
    on_loss: Option<String>,
    /// The distance between the IDs of one stripe
    #[arg(long, value_name = "N", help_heading = "Counters")]
    stride: Option<u64>,
    /// A stripe; repeat the flag for each
    #[arg(long, value_name = "STORE=OFFSET", value_parser = stripe, help_heading = "Counters")]
    #[serde(skip)]
    stripe: Vec<(String, u64)>,
    /// The offset that is left to a table's own AUTO_INCREMENT or sequence
    #[arg(long, value_name = "N", help_heading = "Counters")]
    database_offset: Option<u64>,

    /// Count separately for each key that callers name; the kind is then strict by default
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Keys")]
    keyed: Option<bool>,
    /// Let callers delete keys and have them expire, after which they start over
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Keys")]
    expire: Option<bool>,
    /// The named stores over which the keys are hashed
    #[arg(long, value_name = "STORES", value_delimiter = ',', help_heading = "Keys")]
    spread: Option<Vec<String>>,

    /// leaf, twitter, js53, sonyflake, discord, instagram, or a layout in JSON [default: leaf]
    #[arg(long, help_heading = "Snowflakes")]
    layout: Option<Layout>,
    /// Worker numbers that other generators use and no node takes, such as 0-31,64
    #[arg(long, value_name = "NUMBERS", help_heading = "Snowflakes")]
    reserved_workers: Option<String>,
    /// Let each node hold so many neighbouring worker numbers, for that many times the IDs: 2, 4, 8 and so on
    #[arg(long, value_name = "N", help_heading = "Snowflakes")]
    workers_each: Option<u64>,
    /// Serve from a ring that is filled ahead, without reading the clock
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Snowflakes")]
    cached: Option<bool>,
    /// How far IDs may run ahead of the clock [default: 1s, or 10m if cached]
    #[arg(long, value_name = "TIME", help_heading = "Snowflakes")]
    max_lead: Option<String>,

    /// 1, 3, 4, 5, 6, 7, or 8 for one that rises in SQL Server's order [default: 7]
    #[arg(long, value_name = "N", help_heading = "UUIDs")]
    version: Option<u8>,
    /// For versions 3 and 5: a UUID, or dns, url, oid or x500
    #[arg(long, help_heading = "UUIDs")]
    namespace: Option<String>,
    /// How a UUID is written [default: hyphenated]
    #[arg(long, value_parser = ["hyphenated", "hex", "ulid", "typeid"], help_heading = "UUIDs")]
    encoding: Option<String>,
    /// The type that a TypeID begins with, such as user
    #[arg(long, value_name = "TYPE", help_heading = "UUIDs")]
    prefix: Option<String>,

    /// Hide the order of IDs: digits=6..18, bits=20..63 or code=4..12
    #[arg(long, value_name = "DOMAIN=N", value_parser = scramble, help_heading = "Business IDs")]
    scramble: Option<Value>,
    /// A template of text, {date:%Y%m%d}, {id:WIDTH}, {key}, and {check} or {check:luhn}
    #[arg(long, value_name = "TEMPLATE", help_heading = "Business IDs")]
    format: Option<String>,
    /// Count from 1 again in each period
    #[arg(long, value_parser = ["hourly", "daily", "weekly", "monthly", "yearly"], help_heading = "Business IDs")]
    reset: Option<String>,
    /// With a yearly reset: the day on which the year begins, such as 04-01
    #[arg(long, value_name = "MM-DD", help_heading = "Business IDs")]
    year_starts: Option<String>,
    /// The time zone of dates and periods [default: UTC]
    #[arg(long, help_heading = "Business IDs")]
    zone: Option<String>,
}

fn stripe(text: &str) -> std::result::Result<(String, u64), &'static str> {
    let pair = text.rsplit_once('=').and_then(|(name, number)| Some((name.into(), number.parse().ok()?)));
    pair.ok_or("write a name, an equals sign and a number")
}

fn scramble(text: &str) -> std::result::Result<Value, &'static str> {
    stripe(text).map(|(domain, length)| json!({ domain: length }))
}

impl Keys {
    fn to_json(&self) -> Result<Value> {
        let given = self.definition.as_deref().unwrap_or("{}").as_bytes();
        let mut keys: Map<String, Value> = notation::from_json(given)
            .map_err(|error| error!(BadRequest, "--definition: {}", error.message()))?;
        keys.extend(json!(self).as_object().cloned().unwrap_or_default());
        if self.keyed.is_some() {
            keys.entry("kind").or_insert("strict".into());
        }
        if !self.stripe.is_empty() {
            keys.insert("stripes".into(), self.stripe.iter().cloned().collect());
        }
        Ok(keys.into())
    }
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let path = |name: &str, action: &str| format!("/v1/sequences/{}{action}", path_segment(name));
        let (method, path, body) = match &self.action {
            Action::List { search } => return self.list(search).await,
            Action::Export => return super::definitions::export(&self.client).await,
            Action::Apply(apply) => return apply.run(&self.client).await,
            Action::Keys(listing) => return listing.run(&self.client).await,
            Action::Lift { name } => ("POST", path(name, "/lift"), None),
            Action::Advance { name, to, by, key, .. } => {
                let path = name.as_ref().map_or("/v1/advance".into(), |name| path(name, "/advance"));
                let mut body = to.map_or(json!({"by": by}), |to| json!({"to": to}));
                key.iter().for_each(|key| body["key"] = json!(key));
                return self.advance(&path, body).await;
            }
            Action::Sql(sql) => return sql.run(&self.client).await,
            Action::Create { name, keys, after } => {
                let (keys, advice) = after.fit(name, keys.to_json()?).await?;
                self.client.show(&self.client.send("PUT", &path(name, ""), Some(keys)).await?, describe);
                advice.inspect(|advice| eprintln!("fahao: {advice}"));
                return Ok(());
            }
            Action::Show { name } => ("GET", path(name, ""), None),
            Action::Set { name, remove_stripe, keys } => {
                let mut patch = keys.to_json()?;
                for store in remove_stripe {
                    let stripes = patch["stripes"].as_object().cloned().unwrap_or_default();
                    patch["stripes"] = stripes.into_iter().chain([(store.clone(), Value::Null)]).collect();
                }
                ("PATCH", path(name, ""), Some(patch))
            }
            Action::Move { name, to: None, .. } => ("DELETE", path(name, "/move"), None),
            Action::Redate { name, from } => ("POST", path(name, "/redate"), Some(json!({"from": from}))),
            Action::Move { name, to, .. } => ("POST", path(name, "/move"), Some(json!({"store": to}))),
            Action::Adopt { name, worker } => ("POST", path(name, "/adopt"), Some(json!({"worker": worker}))),
            Action::Retire { name } => ("DELETE", path(name, ""), None),
        };
        self.client.show(&self.client.send(method, &path, body).await?, describe);
        Ok(())
    }

    async fn advance(&self, path: &str, body: Value) -> Result<()> {
        let reply = self.client.send("POST", path, Some(body)).await?;
        let all = reply.get("sequences").cloned().unwrap_or_else(|| json!([reply]));
        let noted: Vec<_> =
            all.as_array().into_iter().flatten().filter(|advanced| !advanced["note"].is_null()).collect();
        let floor = if noted.is_empty() { "NO ID BELOW" } else { "COUNTER FLOOR" };
        self.client.show(&reply, |_| table(&[("NAME", "/name"), (floor, "/floor")], &all));
        noted
            .iter()
            .for_each(|advanced| eprintln!("fahao: {}: {}", advanced["name"], cell(&advanced["note"])));
        for advanced in
            all.as_array().into_iter().flatten().filter(|advanced| !advanced["unreached"].is_null())
        {
            let (name, stores) = (&advanced["name"], cell(&advanced["unreached"]));
            eprintln!(
                "fahao: these stripes of {name} are down, and go on from the floor when they are back: {stores}"
            );
        }
        check_none_skipped(&reply, "not every counter was advanced")
    }

    async fn list(&self, search: &str) -> Result<()> {
        let (mut sequences, mut after) = (Vec::new(), Some(String::new()));
        while let Some(name) = after {
            let path = format!(
                "/v1/sequences?limit=1000&search={}&after={}",
                path_segment(search),
                path_segment(&name)
            );
            let page = self.client.send("GET", &path, None).await?;
            if page["partial"] == true {
                eprintln!(
                    "fahao: the store is out of use, so only sequences that this node has served are listed"
                );
            }
            sequences.extend(page["sequences"].as_array().into_iter().flatten().cloned());
            after = page["next"].as_str().map(String::from);
        }
        let columns = [
            ("NAME", "/name"),
            ("KIND", "/kind"),
            ("ISSUED HERE", "/status/issued"),
            ("PER SECOND", "/status/rate"),
            ("TROUBLE", "/troubles/0/code"),
            ("DESCRIPTION", "/description"),
        ];
        self.client.show(&json!({"sequences": sequences}), |reply| table(&columns, &reply["sequences"]));
        Ok(())
    }
}

fn describe(sequence: &Value) -> String {
    let is_apart = |key: &str| matches!(key, "capacity" | "status" | "counters" | "slots" | "troubles");
    let mut rows =
        pairs(sequence, |key| !is_apart(key) && sequence[key] != false && sequence[key] != "fahao");
    rows.extend(
        pairs(&sequence["capacity"], |key| {
            key != "fields" && !(key == "quota" && sequence.get(key).is_some())
        })
        .into_iter()
        .map(|row| match row[0].as_str() {
            "workers" => vec!["worker_count".into(), row[1].clone()],
            "ids" => vec!["capacity".into(), row[1].clone()],
            _ => row,
        }),
    );
    let fields = sequence["capacity"]["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|field| format!("{} {}", cell(&field["name"]), field["bits"]));
    rows.extend(
        Some(fields.collect::<Vec<_>>().join(", "))
            .filter(|fields| !fields.is_empty())
            .map(|fields| vec!["bits".into(), fields]),
    );

    let mut sections = vec![aligned(rows)];
    if let Some(status) = sequence.get("status") {
        sections.push(format!("On this node:\n{}", aligned(pairs(status, |key| key != "ranges"))));
    }
    let listed = |key: &str| sequence.get(key).filter(|items| items.get(0).is_some());
    sections.extend(listed("counters").map(|counters| {
        table(
            &[
                ("STORE", "/store"),
                ("OFFSET", "/offset"),
                ("NEXT TO GRANT", "/value"),
                ("TROUBLE", "/trouble/code"),
            ],
            counters,
        )
    }));
    let slot_columns = [
        ("DATACENTER", "/datacenter"),
        ("WORKER", "/worker"),
        ("FREE", "/free"),
        ("SECONDS LEFT", "/seconds_left"),
        ("REPORTED", "/reported_at"),
        ("HOLDER", "/holder"),
    ];
    sections.extend(listed("slots").map(|slots| table(&slot_columns, slots)));
    for trouble in sequence["troubles"].as_array().into_iter().flatten() {
        sections.push(format!(
            "{}: {}",
            trouble["code"].as_str().unwrap_or("warning"),
            cell(&trouble["detail"])
        ));
    }
    sections.join("\n\n")
}
