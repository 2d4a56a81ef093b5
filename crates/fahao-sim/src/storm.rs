//! A seeded run: callers draw while faults strike, then the faults stop and IDs must flow again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use fahao_core::ledger::{Act, Date, Wishes};
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::protocol::keyed::{Command, Expiry, Only, When};
use fahao_core::protocol::recovery::WITNESSED_MS;
use fahao_core::{Code, Result};
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::cluster::{Cluster, Failure, simulate};
use crate::connection::{LATEST_MS, Weather};
use crate::disk::Drive;
use crate::judge::{Allowance, Judge, Report};
use crate::process::Process;
use crate::scenario::{NAME, Scenario};
use crate::time::{DAY, MINUTE, SECOND, START_UNIX_MS, sleep};

const FAULTS: u64 = 24;
const MOST_BETWEEN_FAULTS_MS: u64 = 500;
/// The first is deleted now and then. The last is seldom used, so that it may be born in the lost time.
const KEYS: &[&str] = &["a", "a", "a", "a", "b", "b", "b", "b", "b", "b", "c", "c", "c", "c", "c", "d"];
const CALLERS_A_MACHINE: usize = 2;
/// How soon a change reaches every node.
const FOLLOWING_MS: u64 = 5 * SECOND;
/// Time for stray requests to land, parked slots to come free and wrong clocks to be caught up with.
const HEALING_MS: u64 = LATEST_MS + WITNESSED_MS + MINUTE;

/// Plays the run of `seed`. With `traced`, its report lists every event.
pub fn run(seed: u64, traced: bool) -> std::result::Result<Report, Failure> {
    // Midnight comes early in a short run, and anywhere in a long one.
    let start_unix_ms = START_UNIX_MS - (seed % 2 * (seed % 997 * 41)).cast_signed();
    simulate((seed, start_unix_ms), traced, async |cluster| {
        let scenario = Scenario::choose(cluster);
        let processes = scenario.machines.iter().map(|_| Mutex::default()).collect();
        let storm = Arc::new(Storm {
            judge: cluster.judge.clone(),
            scenario,
            processes,
            is_over: false.into(),
            references: 0.into(),
        });
        storm.found(cluster).await;
        for index in 0..storm.processes.len() {
            storm.spawn(storm.clone().supervise(index));
            (0..CALLERS_A_MACHINE).for_each(|_| storm.spawn(storm.clone().call(index)));
        }
        if storm.scenario.is_calm {
            storm.judge.allow(Allowance::Nothing);
            storm.strike_calmly(cluster).await;
        } else if storm.scenario.is_lossy {
            storm.judge.allow(Allowance::Limits);
            storm.spawn(storm.clone().tend());
            storm.strike_with_losses(cluster).await;
        } else {
            for _ in 0..FAULTS {
                sleep(storm.judge.dice.below(MOST_BETWEEN_FAULTS_MS)).await;
                storm.strike(cluster);
            }
        }
        storm.heal().await;
    })
}

pub(crate) struct Storm {
    pub judge: Arc<Judge>,
    pub scenario: Scenario,
    /// The latest process to have started on each machine.
    processes: Vec<Mutex<Option<Process>>>,
    is_over: AtomicBool,
    /// How many references a ledger has been asked for.
    references: AtomicU64,
}

impl Storm {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.judge.clone().watch("a caller", task));
    }

    pub fn process(&self, index: usize) -> Option<Process> {
        self.processes[index].lock().clone().filter(|process| !process.life.is_dead())
    }

    pub fn any_machine(&self) -> usize {
        self.judge.dice.below(self.processes.len() as u64) as usize
    }

    /// Lets the stores get their identities, which takes seconds in which little else can go wrong.
    async fn found(&self, cluster: &Cluster) {
        if self.scenario.is_lossy || !cluster.judge.dice.one_in(8) {
            let started = join_all(self.scenario.machines.iter().map(|machine| machine.start())).await;
            for (process, started) in self.processes.iter().zip(started) {
                *process.lock() = self.accept(started);
            }
        }
    }

    /// Starts a process whenever the machine has none.
    async fn supervise(self: Arc<Self>, index: usize) {
        loop {
            let away_until_ms = self.scenario.machines[index].state.lock().away_until_ms;
            if self.process(index).is_none() && self.judge.time.elapsed_ms() >= away_until_ms {
                self.check_no_alarm(index);
                *self.processes[index].lock() = match self.scenario.machines[index].start().await {
                    // A disk that knows its store, but not at which address, takes an emptied one for another.
                    Err(error) if error.message().contains("has been used with a store") => {
                        self.judge.fail_unless_rewound(format!("wrong refusal: {error}"));
                        None
                    }
                    started => self.accept(started),
                };
            }
            sleep(1 + self.judge.dice.below(400)).await;
        }
    }

    async fn call(self: Arc<Self>, index: usize) {
        let dice = &self.judge.dice;
        while !self.is_over.load(Relaxed) {
            if let Some(process) = self.process(index) {
                let count = dice.pick(&[1, 1, 3, 9]);
                let is_lease = self.scenario.can_lease && dice.one_in(6);
                self.accept(match () {
                    () if is_lease => {
                        process.lease(NAME, count * dice.pick(self.scenario.lease_factors)).await.map(drop)
                    }
                    () if self.scenario.can_expire && dice.one_in(5) => self.tend_key(&process).await,
                    () if !self.scenario.series.is_empty() && dice.one_in(3) => {
                        self.ask_again(&process).await
                    }
                    () => self.draw(&process, count).await.map(drop),
                });
            }
            sleep(
                1 + dice.below(dice.pick(if self.scenario.is_lossy {
                    &[100, 1500, 3000]
                } else {
                    &[3, 100, 600]
                })),
            )
            .await;
        }
    }

    /// The last of `count` IDs.
    async fn draw(&self, process: &Process, count: u64) -> Result<u64> {
        let dice = &self.judge.dice;
        match &self.scenario.series[..] {
            [] if self.scenario.is_keyed && dice.one_in(4) => process
                .transact(NAME, dice.pick(KEYS), None, Command::Add(count))
                .await
                .map(|reply| reply.last),
            [] if self.scenario.is_keyed => process.add(NAME, dice.pick(KEYS), count).await,
            [] => process.draw(NAME, count).await.map(|ids| ids.last().copied().unwrap_or(0)),
            series => {
                let reference = self.references.fetch_add(1, Relaxed);
                // The day before the run begins, so that two or three periods get entries at once.
                let date = Date::new(2026, 6, 29).ok().filter(|_| reference % 5 == 4);
                process
                    .enter(
                        NAME,
                        dice.pick(series),
                        &reference.to_string(),
                        Act::Assign(Wishes { date, ..Wishes::default() }),
                    )
                    .await
                    .map(|entry| entry.number)
            }
        }
    }

    /// Comes back to one of a ledger's latest references, or lists them all.
    async fn ask_again(&self, process: &Process) -> Result<()> {
        let dice = &self.judge.dice;
        let key = dice.pick(&self.scenario.series);
        let reference = self.references.load(Relaxed).saturating_sub(dice.below(12)).to_string();
        let is_stopped =
            process.node.generators.get(NAME).is_none_or(|ledger| ledger.trouble(None).is_some());
        let act = match dice.below(12) {
            // After a fail-back, those of a stopped ledger are the operator's to sort out.
            0..3 if is_stopped => Act::Find,
            0 => return process.entries(NAME, key).await.map(drop),
            1..3 => Act::Void("cancelled".into()),
            3..5 => Act::Find,
            _ => Act::ASSIGN,
        };
        match process.enter(NAME, key, &reference, act).await {
            Err(error) if error.code() == Code::UnknownKey => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Does to a key what Redis clients do besides counting.
    async fn tend_key(&self, process: &Process) -> Result<()> {
        let dice = &self.judge.dice;
        let (key, command) = match dice.below(8) {
            0 => (KEYS[0], Command::Delete),
            1..3 => (dice.pick(KEYS), Command::Expire(Expiry::In(DAY.cast_signed()), When::default())),
            3 => (dice.pick(KEYS), Command::Expire(Expiry::Never, When::default())),
            4 => (dice.pick(KEYS), Command::Set(0, Only::Absent, Expiry::Never)),
            5 => (dice.pick(KEYS), Command::Advance(Advance::By(Big(dice.below(dice.pick(&[50, 3000])))))),
            _ => (dice.pick(KEYS), Command::Read),
        };
        process.command(NAME, key, command).await.map(drop)
    }

    /// A fault may make a node say "not now", but never that the caller or the sequence is at fault.
    pub fn accept<T>(&self, outcome: Result<T>) -> Option<T> {
        if let Some(error) = outcome.as_ref().err().filter(|error| error.code().status() < 500) {
            self.judge.fail(format!("wrong refusal: {error}"));
        }
        outcome.ok()
    }

    fn check_no_alarm(&self, index: usize) {
        if let Some(process) =
            self.processes[index].lock().as_ref().filter(|last| last.view().slot_rewinds > 0)
        {
            self.judge
                .fail_unless_rewound(format!("false alarm: {} took its slot for rewound", process.life.who));
        }
    }

    async fn heal(&self) {
        self.judge.note(format_args!("the faults stop"));
        self.is_over.store(true, Relaxed);
        for machine in &self.scenario.machines {
            machine.set_weather(Weather::Fine);
            machine.set_drive(Drive::Fine);
            machine.set_jitter(0);
            machine.set_route(None);
            machine.state.lock().away_until_ms = 0;
            machine.life().inspect(|life| life.set_fuse(None)).inspect(|life| life.thaw());
        }
        if self.scenario.can_advance {
            self.check_floors().await;
        }
        let deadline_ms = self.judge.time.elapsed_ms() + HEALING_MS;
        while let Err(refusals) = self.try_everywhere().await {
            if self.judge.time.elapsed_ms() > deadline_ms {
                return self.judge.fail(format!("stuck: {HEALING_MS} ms after the last fault, {refusals:?}"));
            }
            sleep(SECOND / 2).await;
        }
        (0..self.processes.len()).for_each(|index| self.check_no_alarm(index));
    }

    /// Checks that no node still issues from what it held before an advance.
    async fn check_floors(&self) {
        sleep(LATEST_MS + FOLLOWING_MS).await;
        for process in (0..self.processes.len()).filter_map(|index| self.process(index)) {
            if let Some(id) = self.accept(self.draw(&process, 1).await) {
                self.judge.check_floor(process.life.who, NAME, id);
            }
        }
    }

    /// Asks every machine for more IDs than a counter's node can hold from before.
    async fn try_everywhere(&self) -> std::result::Result<(), Vec<String>> {
        let (mut served, mut refusals) = (0, Vec::new());
        for process in (0..self.processes.len()).filter_map(|index| self.process(index)) {
            let held = process.node.generators.get(NAME).and_then(|served| served.status(None).held);
            let count = 1 + held.filter(|_| self.scenario.can_advance).map_or(0, |held| held.0);
            let outcome = self.draw(&process, count).await;
            if let Err(error) = &outcome {
                refusals.push(format!("{} answers {error}", process.life.who));
            }
            served += usize::from(self.accept(outcome).is_some());
        }
        if served < self.scenario.seats {
            return Err(refusals);
        }
        for (process, key) in
            self.process(0).iter().flat_map(|one| self.scenario.series.iter().map(move |key| (one, key)))
        {
            // Until no caller's request is still under way.
            sleep(2 * LATEST_MS).await;
            process.audit(NAME, *key).await.map_err(|error| vec![format!("the audit meets {error}")])?;
        }
        Ok(())
    }
}
