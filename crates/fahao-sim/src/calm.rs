//! A seeded run of the events that must cost no skip and no hold.

use std::sync::Arc;

use crate::cluster::Cluster;
use crate::losses::{EVENTS, Past};
use crate::storm::Storm;
use crate::time::{MINUTE, SECOND, sleep};

/// Time for a recovery to end, and for every node to have saved a beat after it.
const SETTLING_MS: u64 = 8 * SECOND;

impl Storm {
    pub async fn strike_calmly(self: &Arc<Self>, cluster: &Cluster) {
        let (dice, mut past) = (&self.judge.dice, Past::default());
        for _ in 0..EVENTS {
            self.pause_between_losses().await;
            // Nobody can vouch for the moment in which the store opens, until somebody has entered it.
            while cluster.main.opening_ms().is_some_and(|since_ms| cluster.unix_ms() - since_ms < 50) {
                sleep(10).await;
            }
            let index = self.any_machine();
            let fault = match dice.below(16) {
                0..3 => past.fail_over(cluster),
                3 => past.fail_back(cluster, false),
                4 => ("the server restarts".into(), cluster.main.restart()).0,
                5 => {
                    past = Past::default();
                    self.end_processes(cluster, index).await
                }
                6..8 => self.skew(&self.scenario.machines[index]),
                8..10 if self.scenario.can_advance => self.administer(index),
                _ => {
                    past.add(cluster);
                    continue;
                }
            };
            self.note_loss(&fault);
        }
    }

    /// Ends one process or all, does to the store what is harmless then, and waits until all are back.
    async fn end_processes(&self, cluster: &Cluster, index: usize) -> String {
        let (dice, machines) = (&self.judge.dice, &self.scenario.machines);
        sleep(SETTLING_MS).await;
        machines.iter().for_each(|machine| machine.state.lock().away_until_ms = u64::MAX);
        // With a witness, no disk vouches for a store that has restarted.
        let choices: &[u8] = if self.scenario.has_witness { &[0, 1, 4] } else { &[0, 1, 2, 3, 4] };
        let (what, ()) = match dice.pick(choices) {
            0 => ("a node was killed", machines[index].kill()),
            1 => ("every node was killed", machines.iter().for_each(|machine| machine.kill())),
            2 => {
                machines[index].kill();
                ("the server restarted while a node was dead", cluster.main.restart())
            }
            3 => {
                machines.iter().for_each(|machine| machine.cut_power());
                ("the power of the store and all nodes was cut", cluster.main.restart())
            }
            _ => {
                for process in (0..machines.len()).filter_map(|index| self.process(index)) {
                    process.stop().await;
                    sleep(dice.below(2 * SECOND)).await;
                }
                cluster.main.rebuild();
                ("all stopped, and the store moved", cluster.main.relocate())
            }
        };
        sleep(dice.below(dice.pick(&[SECOND, 20 * SECOND, 20 * SECOND, 12 * MINUTE]))).await;
        machines.iter().for_each(|machine| machine.state.lock().away_until_ms = 0);
        sleep(2 * SETTLING_MS).await;
        what.into()
    }
}
