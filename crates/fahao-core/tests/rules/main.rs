//! The rules, one module of tests for each module of the crate.
#![cfg(not(fahao_loom))]

mod clock;
mod definitions;
mod flake;
mod ranges;
mod ring;
mod scramble;
mod slots;
mod templates;
mod uuids;

use fahao_core::plan::Plan;
use fahao_core::shape::{Key, Shape};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn plan(definition: &str) -> fahao_core::Result<Plan> {
    Plan::new(&definition.parse()?)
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
