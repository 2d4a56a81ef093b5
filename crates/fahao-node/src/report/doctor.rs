//! Checks of a configuration against its stores. Nothing is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::definition::{Definition, Layout, Workers};
use fahao_core::health::{Ailment, Health};
use fahao_core::notation::instant;
use fahao_core::plan::Plan;
use fahao_core::protocol::recovery::Term;
use fahao_core::protocol::slot::Now;
use fahao_core::record::{Origin, SequenceRecord};
use fahao_core::{Code, Result, refuse};
use fahao_runtime::Host;
use fahao_store::{Finding, LeafWorker, Severity};
use serde::Serialize;

use super::fleet::members;
use super::rehearsal::{Drawn, rehearse_configured, rehearse_record, rehearse_store};
use super::sharing::{outside_coordinator, private_store};
use super::witness::{check_witness, check_witnessed};
use crate::catalog::{Catalog, Rows};
use crate::compat::{ForeignRows, has_leafs_fields};
use crate::config::Config;
use crate::context::Context;
use crate::generators::snowflake::{Numbers, past_the_field, read_slots};
use crate::stores::{LARGE_SKEW_MS, Link, MAIN, META, TERM, barrier};

/// A finding, and what it is about.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// A store or a sequence.
    pub subject: String,
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
}

/// Checks what decides durability, the clocks, and whether fahao is safe beside what else uses the stores.
/// `is_exposed` says that the node would listen beyond loopback.
pub async fn diagnose(host: Host, mut config: Config, is_exposed: bool) -> Result<Vec<Diagnosis>> {
    config.state_dir = None;
    let options = config.store_options(true);
    let context = Context::new(host, config, None, |url: &str| fahao_store::open(url, &options)).await?;
    let mut diagnoses = Vec::new();
    let mut add = |subject: String, findings: Result<Vec<Finding>>| {
        let failed = |error: fahao_core::Error| {
            vec![Finding::new(
                Severity::Unsafe,
                error.message(),
                "it cannot be served",
                "mend this and run doctor again",
            )]
        };
        diagnoses.extend(
            findings
                .unwrap_or_else(failed)
                .into_iter()
                .map(|finding| Diagnosis { subject: subject.clone(), finding }),
        );
    };
    for link in context.stores.all() {
        let (subject, checked) =
            (format!("store {:?} ({})", link.name, link.store.address()), check_store(link).await);
        let answers = checked.is_ok();
        add(subject.clone(), checked);
        if answers {
            add(subject.clone(), Box::pin(rehearse_store(&context, link)).await);
            add(subject, Box::pin(check_witnessed(link)).await);
        }
    }
    if let Some(witness) = context.stores.witness() {
        add(format!("the witness ({})", witness.store.address()), check_witness(witness).await);
    }
    for node in members(&context.stores.main).await.unwrap_or_default() {
        add(
            format!("the node {:?}", node.name),
            Ok(node.health.map(|health| of_member(health, &node.causes)).into_iter().collect()),
        );
    }
    add("this node".into(), Ok(private_store(&context).filter(|_| is_exposed).into_iter().collect()));
    let rows = Arc::new(ForeignRows(context.clone()));
    let catalog = Catalog::new(context.clone(), rows.clone());
    let mut definitions = context.config.sequences.clone();
    let mut foreign = 0;
    let (mut pages, mut drawn, mut existing) = (catalog.pages(), Drawn::new(), BTreeMap::new());
    while context.stores.main.is_healthy()
        && let Some(page) = pages.next().await.transpose()
    {
        let page = page.inspect_err(|error| add("the sequences".into(), Err(error.clone())));
        for (name, record) in page.unwrap_or_default() {
            let checked = async {
                let record = check_record(&context, &catalog, &rows, &name, record?).await?;
                if context.config.sequences.contains_key(&name) {
                    existing.insert(name.clone(), record.clone());
                }
                Box::pin(rehearse_record(&context, &record, &mut drawn))
                    .await
                    .map(|findings| (record, findings))
            };
            match checked.await {
                Ok((record, _)) if record.origin != Origin::Fahao => foreign += 1,
                Ok((record, mut findings)) => {
                    findings.extend(outside_coordinator(&context, &name, &record));
                    add(format!("sequence {name:?}"), Ok(findings));
                    let mut definition = record.effective();
                    if !record.is_counter() {
                        definition.store = record.locations.first().map(|location| location.store.clone());
                    }
                    definitions.insert(name, definition);
                }
                Err(error) => add(format!("sequence {name:?}"), Err(error)),
            }
        }
    }
    if foreign > 0 {
        add(
            "Leaf's and TinyID's rows".into(),
            Ok(vec![Finding::ok(format!("{foreign} can be served beside the old servers"))]),
        );
    }
    for (name, definition) in &definitions {
        add(format!("sequence {name:?}"), check_sequence(&context, name, definition).await);
        if let Some(configured) =
            context.config.sequences.get(name).filter(|_| context.stores.main.is_healthy())
        {
            let found = existing.get(name).map(Arc::as_ref);
            let rehearsed =
                Box::pin(rehearse_configured(&context, (name, configured), found, &mut drawn)).await;
            add(format!("sequence {name:?}"), rehearsed.map(|()| Vec::new()));
        }
    }
    Ok(diagnoses)
}

/// `record`, unless its rows or copies contradict each other or one of its counters was rewound.
async fn check_record(
    context: &Context,
    catalog: &Catalog,
    rows: &ForeignRows,
    name: &str,
    record: Arc<SequenceRecord>,
) -> Result<Arc<SequenceRecord>> {
    for location in
        record.active().filter(|location| record.origin == Origin::Fahao && location.store != MAIN)
    {
        if let Some(link) = context.stores.named(&location.store).ok().filter(|link| link.is_healthy()) {
            catalog.check_copy(link, name, &record).await?;
        }
    }
    if record.origin != Origin::Fahao {
        rows.sequence(name, None).await?;
    } else if rows.tiny_id(name, None).await.is_ok_and(|row| row.is_some()) {
        refuse!(Conflict, "fahao's own {name:?} hides the row of that name in tiny_id_info; rename the row");
    } else if rows.is_hidden_by(name, &record).await? {
        refuse!(Conflict, "fahao's own {name:?} hides the row of that name in Leaf's table; rename the row");
    }
    record.stoppage(name, rows.0.clock.now_ms()).map_or_else(|| Ok(record.clone()), Err)
}

/// What a node that uses the store says of itself.
fn of_member(health: Health, causes: &[Ailment]) -> Finding {
    let causes =
        Vec::from_iter(causes.iter().map(|Ailment { topic, count, .. }| format!("{topic} ({count})")));
    let found = format!("its health is {health}: {}", causes.join(", "));
    let risk = match health {
        Health::Ok => return Finding::ok("its health is ok"),
        Health::Warning => "it needs a look",
        Health::Failing => "some of its callers get an error, or soon will",
    };
    Finding::new(Severity::Warning, found, risk, "see its console, or its /v1/node")
}

fn skew(whose: &str, skew_ms: i64) -> Finding {
    let found = format!("the clock of {whose} is {skew_ms} ms ahead of the store's");
    if skew_ms.abs() <= LARGE_SKEW_MS {
        return Finding::ok(found);
    }
    Finding::new(
        Severity::Warning,
        found,
        "no ID repeats, but times and dates in IDs are off by as much",
        "run a time service on both hosts",
    )
}

async fn check_store(link: &Link) -> Result<Vec<Finding>> {
    let mut findings = link.call(link.store.inspect()).await?;
    findings.push(Finding::ok(match link.meta().await? {
        Some(meta) => format!("format {}, identity {}", meta.format, meta.identity),
        None if link.emptied_identity().await?.is_some() => {
            refuse!(
                StoreRewound,
                "it was emptied while nodes used it; run `fahao store reopen {}`",
                link.name
            )
        }
        None => "fahao has not used it yet".into(),
    }));
    if let Some(error) = link.read::<Term>(META, TERM).await?.and_then(|term| barrier(&link.name, &term)) {
        let severity = if error.code() == Code::StoreRewound { Severity::Unsafe } else { Severity::Warning };
        findings.push(Finding::new(
            severity,
            error.message(),
            "no node is granted IDs",
            "see `fahao recoveries`",
        ));
    }
    if !link.store.is_local() && link.unix_ms().await.is_ok() {
        findings.extend(link.skew_ms.lock().map(|skew_ms| skew("this host", skew_ms)));
    }
    Ok(findings)
}

async fn check_sequence(context: &Context, name: &str, definition: &Definition) -> Result<Vec<Finding>> {
    let plan = Plan::new(definition)?;
    for store in definition.stripes.iter().flat_map(|stripes| stripes.keys()).chain(&definition.store) {
        context.stores.named(store)?;
    }
    let fahao_core::plan::Source::Snowflake(flake) = plan.source else { return Ok(Vec::new()) };
    let link = definition
        .store
        .as_ref()
        .map_or(Ok(context.stores.coordinator()), |store| context.stores.named(store))?;
    let now_ms = context.clock.now_ms();
    flake.bits.check_current(now_ms)?;
    if context.config.sequences.contains_key(name) {
        Numbers::new(&context.config, name, &flake)?;
    }

    let slots = read_slots(link, name).await?;
    let store_ms = now_ms - link.skew_ms.lock().unwrap_or(0);
    let [own, store] = [now_ms, store_ms].map(|unix_ms| flake.bits.tick_at(unix_ms));
    let now = Now { own, store, max_lead: 0 };
    let held: Vec<_> = slots.values().map(|(slot, _)| slot).filter(|slot| !slot.is_free(now)).collect();
    let ends = instant(flake.bits.last_ms());
    let mut findings = vec![Finding::ok(format!(
        "{} of {} worker numbers are held; the layout ends at {ends}",
        held.len(),
        flake.bits.workers()
    ))];
    findings.extend(
        held.iter()
            .filter_map(|slot| Some(skew(&slot.label, slot.skew_ms?)))
            .filter(|finding| finding.severity != Severity::Ok),
    );

    let neighbours = link.call(link.store.neighbours()).await?;
    let layout = definition.layout.unwrap_or(Layout::LEAF);
    let check_next = |number: u64| {
        let pool = flake.bits.workers();
        if number < pool { Ok(()) } else { Err(past_the_field(name, &flake.workers, number, pool)) }
    };
    let collides = |whose: &str, severity, fix: &str| {
        Finding::new(
            severity,
            format!("{whose} hands out worker numbers in this store too"),
            "with the same layout, both can issue the same IDs",
            fix,
        )
    };
    match &flake.workers {
        Workers::Leaf(leaf) => {
            let children = link.call(link.store.leaf_workers(leaf)).await?;
            let highest = children.iter().filter_map(|child| u64::try_from(child.number?).ok()).max();
            if held.len() == slots.len() {
                check_next(highest.map_or(0, |highest| highest + 1))?;
            }
            findings.extend(check_leaf_path(leaf, &children, &layout, neighbours.leaf_path));
        }
        Workers::WorkerNode => check_next(link.call(link.store.next_worker_node()).await?)?,
        _ if neighbours.leaf_path && layout == Layout::LEAF => findings.push(collides(
            "Leaf",
            Severity::Unsafe,
            "define it with workers = { leaf = \"LEAF.NAME\" }",
        )),
        _ if neighbours.worker_node => findings.push(collides(
            "UidGenerator",
            Severity::Warning,
            "define it with workers = \"worker_node\"",
        )),
        _ => {}
    }
    Ok(findings)
}

fn check_leaf_path(leaf: &str, children: &[LeafWorker], layout: &Layout, has_any_leaf: bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    if children.is_empty() {
        findings.push(Finding::new(
            if has_any_leaf { Severity::Unsafe } else { Severity::Warning },
            format!("/snowflake/{leaf}/forever has no children"),
            "Leaf servers under another name or chroot would share worker numbers with fahao",
            "compare the name with the children of /snowflake, since Leaf keeps spaces at the end of leaf.name",
        ));
    }
    let mut warn = |found: String, risk: &str, fix: &str| {
        findings.push(Finding::new(Severity::Warning, found, risk, fix))
    };
    if !has_leafs_fields(layout) {
        warn(
            "its layout is not Leaf's".into(),
            "different worker numbers keep IDs apart only within one layout",
            "use layout = \"leaf\"",
        );
    } else if *layout != Layout::LEAF {
        warn(
            format!("its epoch is {}, which is not Leaf's default", instant(layout.epoch_unix_ms)),
            "under another epoch than Leaf's, IDs sort out of order and an adopted number can repeat them",
            "check that Leaf's twepoch is the same",
        );
    }
    for child in children.iter().filter(|child| child.number.is_none()) {
        warn(
            format!("Leaf cannot parse the child {:?}", child.child),
            "every Leaf that starts fails, or runs without its clock check",
            "delete that child",
        );
    }
    if let Some(highest @ 900..) = children.iter().filter_map(|child| child.number).max() {
        warn(
            format!("worker numbers up to {highest} of 1023 are used"),
            "past 1023 no new node gets one",
            "take over those of retired Leaf nodes with `fahao sequence adopt`",
        );
    }
    for child in children.iter().filter(|child| !child.ours && child.number.is_some()) {
        let reported =
            child.reported_unix_ms.map_or("never".into(), |unix_ms| format!("at {}", instant(unix_ms)));
        findings.push(Finding::ok(format!("the Leaf node {} last reported {reported}", child.child)));
    }
    findings
}
