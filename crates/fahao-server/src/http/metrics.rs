//! Prometheus metrics, worked out at each scrape from what the node keeps anyway.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Code;
use fahao_core::health::Ailment;
use fahao_node::{Generator, LATENCY_BUCKETS_MS, Status, StoreView, Usage};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;
use crate::net::Purpose;

type Figure = fn(&Status) -> Option<f64>;

type StoreFigure = fn(&StoreView) -> Option<u64>;

const PER_STORE: &[(&str, &str, StoreFigure)] = &[
    ("store_up", "Whether the store answers and is the one this node knew.", |store| {
        Some(store.healthy.into())
    }),
    ("store_closed", "Whether the store grants nothing because it may have lost writes.", |store| {
        Some(store.closed.into())
    }),
    ("store_witnessed", "Whether the store has taken a witness on.", |store| {
        store.recoveries.and(Some(store.witnessed.into()))
    }),
    ("recoveries_total", "Recoveries that the store has been through.", |store| store.recoveries),
    ("recovery_skips_total", "Those of them that skipped numbers.", |store| store.skips),
];

const PER_SEQUENCE: &[(&str, &str, Figure)] = &[
    ("ids_issued_total", "IDs issued or leased.", |status| Some(status.issued.0 as f64)),
    ("waits_total", "Times that a caller had to wait for IDs.", |status| Some(status.waits as f64)),
    ("ids_held", "IDs in the ring.", |status| status.held.map(|held| held.0 as f64)),
    ("runway_seconds", "How long the node can issue without its store.", |status| status.runway_seconds),
    ("headroom_ratio", "The share of the numbers, or of the layout's time, that is left.", |status| {
        status.headroom
    }),
    ("layout_end_seconds", "Time until a snowflake's layout ends.", |status| status.ends_in_seconds),
    ("lead_seconds", "How far a snowflake's last ID is ahead of the wall clock.", |status| {
        Some(status.lead_ms? as f64 / 1000.0)
    }),
    ("slot_seconds_left", "Time until the grant on this node's worker slot ends.", |status| {
        status.lead_ms.and(status.runway_seconds)
    }),
    ("free_slots", "Worker numbers that another node could claim.", |status| {
        status.free_slots.map(|free| free as f64)
    }),
];

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) {
        self.head(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        samples.into_iter().for_each(|(labels, value)| self.sample(name, &labels, value));
    }

    fn single(&mut self, name: &str, help: &str, value: f64) {
        self.family(name, help, [(String::new(), value)]);
    }

    fn head(&mut self, name: &str, kind: &str, help: &str) {
        _ = writeln!(self.0, "# HELP fahao_{name} {help}\n# TYPE fahao_{name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &str, value: f64) {
        _ = match labels {
            "" => writeln!(self.0, "fahao_{name} {value}"),
            labels => writeln!(self.0, "fahao_{name}{{{labels}}} {value}"),
        };
    }
}

fn label(key: &str, value: &str) -> String {
    format!("{key}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// What tokens have had: all of them for one who may see every sequence, and else the caller's own.
fn add_tokens(out: &mut Exposition, call: &Call<'_>) {
    let mut usages = call.node().tokens.usages();
    usages.retain(|name, _| {
        call.caller.rights().is_some_and(|rights| rights.covers_all() || rights.name == *name)
    });
    let of = |count: fn(&Usage) -> &AtomicU64| {
        usages.iter().map(move |(name, usage)| (label("token", name), count(usage).load(Relaxed) as f64))
    };
    out.family("token_ids_total", "IDs given to a token.", of(|usage| &usage.ids));
    out.family("token_refusals_total", "Its requests that a quota refused.", of(|usage| &usage.refusals));
}

pub async fn metrics(call: &Call<'_>) -> Outcome {
    let (app, viewer, mut out) = (call.app, call.viewer(), Exposition::default());
    let checkup = app.service.node.report.check_up();
    let node = app.service.node.report.view(&checkup, viewer);
    out.family("build_info", "The release.", [(label("version", &node.version), 1.0)]);
    out.single("ready", "Whether /readyz is true.", f64::from(node.ready));
    out.single(
        "health",
        "0 if it is ok, 1 with a warning, and 2 if it is failing.",
        f64::from(node.health as u8),
    );
    let cause = |cause: &Ailment| {
        (format!("topic=\"{}\",health=\"{}\"", cause.topic, cause.health), cause.count as f64)
    };
    out.family(
        "troubles",
        "How many stores or sequences have a trouble of this cause.",
        node.causes.iter().map(cause),
    );
    out.single("connections", "Open connections.", app.connections.load(Relaxed) as f64);
    out.single("max_connections", "The limit on connections.", app.max_connections as f64);
    let bytes =
        Purpose::ALL.map(|(purpose, name)| (label("for", name), app.service.budget.bytes(purpose) as f64));
    out.family("reserved_bytes", "Memory that callers make the node hold.", bytes);
    out.single("max_reserved_bytes", "The limit on that.", app.service.budget.limit as f64);
    let expiry = app.tls.as_ref().map(|tls| (String::new(), tls.expiry().as_second() as f64));
    out.family("tls_expiry_timestamp_seconds", "When the certificate ends.", expiry);
    add_tokens(&mut out, call);
    out.single("sequences_in_use", "Sequences in use on this node.", node.sequences_in_use as f64);
    let errors = Code::ALL
        .iter()
        .zip(&app.errors)
        .map(|(code, count)| (label("code", code.as_str()), count.load(Relaxed) as f64));
    out.family("errors_total", "Refused requests.", errors);

    let steps = [("back", node.clock_steps_back), ("forward", node.clock_steps_forward)];
    out.family(
        "clock_steps_total",
        "Jumps of the wall clock.",
        steps.map(|(way, count)| (label("direction", way), count as f64)),
    );
    out.single(
        "clock_lead_seconds",
        "How far the generator's time is ahead of the wall clock.",
        node.clock_lead_ms as f64 / 1000.0,
    );
    out.single(
        "slot_rewinds_total",
        "Times that a store had forgotten a grant of ticks.",
        node.slot_rewinds as f64,
    );

    out.single(
        "task_restarts_total",
        "Background tasks that died and were started again.",
        node.task_restarts as f64,
    );

    let stores = || node.stores.iter().chain(&node.witness).map(|store| (label("store", &store.name), store));
    for (name, help, figure) in PER_STORE {
        out.family(name, help, stores().filter_map(|(labels, store)| Some((labels, figure(store)? as f64))));
    }
    let skews = stores().filter_map(|(labels, store)| Some((labels, store.skew_ms? as f64 / 1000.0)));
    out.family("clock_skew_seconds", "How far this node's clock is ahead of the store's.", skews);
    let calls: Vec<_> = app
        .service
        .node
        .report
        .store_calls()
        .into_iter()
        .map(|(store, calls)| (label("store", &store), calls))
        .collect();
    out.family(
        "store_failures_total",
        "Calls that the store did not answer.",
        calls.iter().map(|(labels, calls)| (labels.clone(), calls.failures as f64)),
    );
    out.head("store_call_seconds", "histogram", "How long calls to the store took.");
    for (labels, calls) in &calls {
        let bounds = LATENCY_BUCKETS_MS.iter().map(|bound_ms| (*bound_ms as f64 / 1000.0).to_string());
        for (bound, count) in bounds.zip(calls.within).chain([("+Inf".into(), calls.count)]) {
            out.sample("store_call_seconds_bucket", &format!("{labels},le=\"{bound}\""), count as f64);
        }
        out.sample("store_call_seconds_sum", labels, calls.total_ms as f64 / 1000.0);
        out.sample("store_call_seconds_count", labels, calls.count as f64);
    }

    let visible: Vec<_> = app
        .service
        .node
        .generators
        .all()
        .into_iter()
        .filter(|generator| viewer.may_see(generator.name(), generator.terms().is_private))
        .collect();
    let seen = |generator: &Generator| app.service.node.report.surveyed(generator.name());
    let statuses: Vec<_> = visible
        .iter()
        .map(|generator| (label("sequence", generator.name()), generator.status(seen(generator))))
        .collect();
    let endings = app.service.node.report.endings(viewer);
    for (name, help, figure) in PER_SEQUENCE {
        out.family(
            name,
            help,
            statuses.iter().filter_map(|(labels, status)| Some((labels.clone(), figure(status)?))),
        );
        for ending in &endings {
            let value = match *name {
                "headroom_ratio" => Some(ending.headroom),
                "layout_end_seconds" => ending.ends_in_seconds,
                _ => None,
            };
            value.inspect(|value| out.sample(name, &label("sequence", &ending.name), *value));
        }
    }
    let labels = |name, code: Code| format!("{},{}", label("sequence", name), label("code", code.as_str()));
    let troubled = checkup.errors(viewer).map(|(name, code)| (labels(name, code), 1.0));
    out.family(
        "sequence_trouble",
        "Present while callers of a sequence get this error, or soon will.",
        troubled,
    );
    Ok(Reply::new("text/plain; version=0.0.4; charset=utf-8", out.0))
}
