//! The rules, one module of tests for each module of the crate.

mod access;
mod books;
mod clock;
mod counters;
mod dates;
mod definitions;
mod feeds;
mod flake;
mod gathering;
mod keys;
mod ledgers;
mod periods;
mod ranges;
mod records;
mod recovery;
mod ring;
mod scramble;
mod slots;
mod templates;
mod transfers;
mod uuids;
mod workers;

use fahao_core::counter::Table;
use fahao_core::plan::{self, Plan};
use fahao_core::record::{Location, SequenceRecord};
use fahao_core::shape::{Key, Shape};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn plan(definition: &str) -> fahao_core::Result<Plan> {
    Plan::new(&definition.parse()?)
}

/// A new sequence's record, in stores whose identities are their names.
fn record(definition: &str) -> SequenceRecord {
    let definition = plan::filled(&definition.parse().unwrap());
    let stripes = definition.stripes.clone().unwrap_or([("main".into(), 0)].into());
    let location = |(store, offset): (String, u64)| {
        Location::new(&store, &store, Table::Private, format!("s@{offset}"), offset)
    };
    SequenceRecord {
        definition,
        locations: stripes.into_iter().map(location).collect(),
        ..SequenceRecord::default()
    }
}

#[track_caller]
fn refused(definition: &str, because: &str) {
    let error = plan(definition).expect_err(definition);
    assert!(error.message().contains(because), "{definition}: {error}");
}

fn shape(definition: &str) -> Shape {
    Shape::new(plan(definition).unwrap().form, Some(&Key::Long([7; 32]))).unwrap()
}

fn text(shape: &Shape, raw: u64) -> String {
    let mut text = String::new();
    shape.write(raw, 0, 0, &mut text);
    text
}

fn unix_ms(instant: &str) -> i64 {
    fahao_core::notation::parse_instant(instant).unwrap()
}
