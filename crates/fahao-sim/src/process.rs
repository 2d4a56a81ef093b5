//! A running node, as its callers see it. Every ID and every refusal goes through the judge.

use std::sync::Arc;

use fahao_core::definition::change;
use fahao_core::delivery::{Ids, LeaseRequest, Request};
use fahao_core::keys::KeyName;
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::protocol::keyed::{Command, Expiry};
use fahao_core::range::WireRange;
use fahao_core::{Code, Error, Result};
use fahao_node::{
    Counted, KeyReply, MemberView, Node, NodeView, RecoveryView, Reopening, Status, Transaction,
};
use fahao_runtime::Engine;

use crate::life::Life;
use crate::time::DAY;

/// One process with a real node in it.
#[derive(Clone)]
pub struct Process {
    pub(crate) life: Arc<Life>,
    pub(crate) node: Arc<Node>,
}

impl Process {
    /// Runs `work` in the process of `life`, whose death is an `unavailable` to the caller.
    pub(crate) async fn outcome<T>(life: &Life, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = life.run(Box::pin(work)).await;
        let outcome = outcome.unwrap_or_else(|| Err(Error::new(Code::Unavailable, "the process died")));
        outcome.inspect_err(|error| life.judge.refused(life.who, error))
    }

    /// One ID, by the path that takes no lock if that has one.
    pub async fn next(&self, name: &str) -> Result<u64> {
        Ok(self.draw(name, 1).await?[0])
    }

    /// `count` IDs. One with a date is returned as the number that its counter granted.
    pub async fn draw(&self, name: &str, count: u64) -> Result<Vec<u64>> {
        let (judge, who) = (&self.life.judge, self.life.who);
        Self::outcome(&self.life, async {
            let highest = judge.highest(who, name);
            let served = self.node.generators.open(name).await?;
            let ids = match (count == 1).then(|| served.try_next()).flatten() {
                Some(id) => vec![id],
                None => match served.draw(Request::of(count)).await? {
                    Ids::Lines(lines) => judge.read_dated(name, &lines),
                    ranges => ranges.numbers()?,
                },
            };
            judge.issued(who, name, count, &ids);
            judge.check_order(who, name, highest, &ids);
            Ok(ids)
        })
        .await
    }

    /// The last of `count` numbers of `key`.
    pub async fn add(&self, name: &str, key: &str, count: u64) -> Result<u64> {
        self.command(name, key, Command::Add(count)).await.map(|reply| reply.last)
    }

    /// Runs a command on a key. The judge takes any expiry within a day for the key's end.
    pub async fn command(&self, name: &str, key: &str, command: Command) -> Result<KeyReply> {
        self.judged_command(name, key, command, async {
            let asks = vec![(KeyName::new(0, key.as_bytes())?, command)];
            self.node.generators.open(name).await?.command_keys(asks).await.remove(0)
        })
        .await
    }

    /// The same in a transaction, perhaps on a `field`. The judge does not know that a field ends with its hash.
    pub async fn transact(
        &self,
        name: &str,
        key: &str,
        field: Option<&'static str>,
        command: Command,
    ) -> Result<KeyReply> {
        let judged_as = field.map_or(key.into(), |field| format!("{key}/{field}"));
        self.judged_command(name, &judged_as, command, async {
            let named = (self.node.generators.open(name).await?, KeyName::new(0, key.as_bytes())?);
            let work = move |transaction: &mut Transaction, named: &_| {
                transaction.command(named, field.map(str::as_bytes), command)
            };
            self.node.generators.transact_for(named, work).await
        })
        .await
    }

    async fn judged_command(
        &self,
        name: &str,
        key: &str,
        command: Command,
        reply: impl Future<Output = Result<KeyReply>>,
    ) -> Result<KeyReply> {
        let (judge, who) = (&self.life.judge, self.life.who);
        Self::outcome(&self.life, async {
            let is_far =
                matches!(command, Command::Expire(Expiry::In(ttl_ms), _) if ttl_ms >= DAY.cast_signed());
            let opening = judge.key_book(name, key, |book| book.begin(command.can_remove() && !is_far));
            let reply = reply.await?;
            judge.note(format_args!("{who} answers {command:?} on {key} with {}", reply.last));
            judge.count(|tally| tally.ids += command.count());
            let outcome = (reply.last, !judge.limits().has_two_sides);
            let checked = judge.key_book(name, key, |book| book.end(who, opening, command, outcome));
            checked.unwrap_or_else(|reason| judge.fail(format!("{reason}, of the key {key}")));
            Ok(reply)
        })
        .await
    }

    /// Draws one number of each of `count` keys at once, which the judge does not follow.
    pub async fn add_to_many(&self, name: &str, count: u32) -> Result<()> {
        Self::outcome(&self.life, async {
            let ask = |number: u32| (KeyName::before(1, &number.to_be_bytes()), Command::Add(1));
            let replies =
                self.node.generators.open(name).await?.command_keys((0..count).map(ask).collect()).await;
            replies.into_iter().try_for_each(|reply| reply.map(drop))
        })
        .await
    }

    /// Lets new keys begin at their start again.
    pub async fn lift(&self, name: &str) -> Result<()> {
        Self::outcome(&self.life, self.node.admin.lift(name)).await
    }

    /// The IDs of a lease, which stand outside the node's order. For an even `count`, fewer that the node holds will do.
    pub async fn lease(&self, name: &str, count: u64) -> Result<Vec<u64>> {
        Self::outcome(&self.life, async {
            let or_held = count.is_multiple_of(2);
            let lease = self
                .node
                .generators
                .open(name)
                .await?
                .lease(LeaseRequest { count, shard: None, or_held })
                .await?;
            let ids = Ids::Ranges(lease.ranges.iter().filter_map(WireRange::checked).collect()).numbers()?;
            let due = if or_held { count.min(ids.len() as u64).max(1) } else { count };
            self.life.judge.issued(self.life.who, name, due, &ids);
            Ok(ids)
        })
        .await
    }

    /// Creates a sequence from its JSON.
    pub async fn create(&self, name: &str, definition: &str) -> Result<()> {
        let definition = definition.parse()?;
        self.life.judge.define(name, &definition)?;
        Self::outcome(&self.life, self.node.admin.create(name, change::keys(&definition))).await.map(drop)
    }

    /// Raises a counter.
    pub async fn advance(&self, name: &str, advance: Advance) -> Result<()> {
        let advanced = Self::outcome(&self.life, self.node.admin.advance(name, advance)).await?;
        self.life.judge.advanced(name, advanced.floor.0);
        Ok(())
    }

    /// Moves a counter to another store.
    pub async fn relocate(&self, name: &str, store: &str) -> Result<()> {
        Self::outcome(&self.life, self.node.admin.relocate(name, store)).await
    }

    /// Calls a move off.
    pub async fn abort_move(&self, name: &str) -> Result<()> {
        Self::outcome(&self.life, self.node.admin.abort_move(name)).await
    }

    /// Applies a JSON merge patch to a definition.
    pub async fn patch(&self, name: &str, patch: &str) -> Result<()> {
        Self::outcome(&self.life, self.node.admin.patch(name, &patch.parse().expect("the patch is JSON")))
            .await
    }

    /// Retires a sequence.
    pub async fn retire(&self, name: &str) -> Result<()> {
        Self::outcome(&self.life, self.node.admin.retire(name)).await
    }

    /// Reopens a refused store.
    pub async fn reopen(&self, store: &str, by: Option<u64>) -> Result<Reopening> {
        Self::outcome(&self.life, self.node.recovery.reopen(store, by.map(Big), false)).await
    }

    /// The stores' recoveries, newest first.
    pub async fn recoveries(&self) -> Vec<RecoveryView> {
        Self::outcome(&self.life, self.node.report.recoveries()).await.expect("the stores answer")
    }

    /// The nodes in the stores' rosters.
    pub async fn nodes(&self) -> Vec<MemberView> {
        Self::outcome(&self.life, self.node.report.nodes(Counted::All))
            .await
            .expect("the stores answer")
            .nodes
    }

    /// Runs `work` on its node, unseen by the judge. For what is no number, such as UUIDs and tokens.
    pub async fn with_node<T>(&self, work: impl AsyncFnOnce(&Arc<Node>) -> T) -> T {
        self.life.run(Box::pin(work(&self.node))).await.expect("the process lives")
    }

    /// Stops cleanly, and exits.
    pub async fn stop(&self) {
        self.life.run(self.node.stop()).await;
        self.life.kill();
    }

    /// Ends it at once.
    pub fn kill(&self) {
        self.life.kill();
    }

    /// Keeps every task from running, while the clocks go on.
    pub fn freeze(&self) {
        self.life.freeze();
    }

    /// Ends a freeze.
    pub fn thaw(&self) {
        self.life.thaw();
    }

    /// Crashes after this many more steps within calls to a store or the disk.
    pub fn crash_after(&self, steps: u64) {
        self.life.set_fuse(Some(steps));
    }

    /// What the node says of itself.
    pub fn view(&self) -> NodeView {
        self.node
            .report
            .view(&self.node.report.check_up(), fahao_node::Viewer { rights: None, all_closed: false })
    }

    /// What the node says of a sequence that it has served.
    pub fn status(&self, name: &str) -> Status {
        self.node.generators.get(name).expect("the sequence is in use").status(None)
    }
}
