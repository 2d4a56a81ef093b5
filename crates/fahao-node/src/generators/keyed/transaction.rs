//! Work on several keys that happens whole or not at all, whichever nodes use them meanwhile.
//!
//! A node reads the rows, has the work done on a [`Desk`], and writes the result if no row has changed.
//! Otherwise it does all that again. The callers of one store share those calls.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::keys::{KeyName, KeyRow};
use fahao_core::limits::MAX_LEASE;
use fahao_core::protocol::keyed::{Command, Desk};
use fahao_core::{Result, error, refuse};
use fahao_runtime::Host;
use fahao_store::Stamped;

use super::KeyReply;
use super::memory::Sighting;
use super::place::{Ahead, KEYS_A_CALL, Place, Trip};
use crate::generators::batcher::{Batcher, Carrier, Waiter, is_worth_repeating};
use crate::generators::{Generator, Generators};
use crate::stores::Link;

/// How often work may come upon rows that were not read for it, or upon keys that have to be created first.
const MOST_ROUNDS: usize = 16;

/// A key, and its sequence.
pub type SequenceKey = (Arc<Generator>, KeyName);
type Work = Box<dyn FnMut(&mut Transaction) + Send>;
/// Tells the keys of sequences apart while their generators are held.
type Id = (usize, KeyName);

fn id(generator: &Generator, key: &KeyName) -> Id {
    (std::ptr::from_ref(generator).addr(), key.clone())
}

/// What work sees of its keys.
pub struct Transaction {
    desks: Vec<Desk>,
    desk_of: HashMap<Id, usize>,
}

impl Transaction {
    fn desk(&mut self, (generator, key): &SequenceKey) -> Result<&mut Desk> {
        let index = self.desk_of.get(&id(generator, key));
        Ok(&mut self.desks
            [*index.ok_or_else(|| error!(BadRequest, "the key {key} was not named beforehand"))?])
    }

    /// Does `command` to a key, or to a `field` of it.
    pub fn command(
        &mut self,
        named: &SequenceKey,
        field: Option<&[u8]>,
        command: Command,
    ) -> Result<KeyReply> {
        let (generator, key) = named;
        let drawn_for = generator.check_command(key, &command, field.is_some())?;
        let answer = match field {
            Some(field) => self.desk(named)?.command_field(key, field, command),
            None => self.desk(named)?.command(key, command),
        };
        generator.reply(drawn_for, answer?)
    }

    /// See [`Desk::hold_next`].
    pub fn hold_next(&mut self, named: &SequenceKey, is_new: bool) -> Result<()> {
        self.desk(named)?.hold_next(&named.1, is_new)
    }

    /// Does `work`, and takes all of it back if it fails.
    pub fn attempt<T, E>(
        &mut self,
        work: impl FnOnce(&mut Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let marks: Vec<_> = self.desks.iter().map(Desk::mark).collect();
        work(self).inspect_err(|_| self.desks.iter_mut().zip(marks).for_each(|(desk, mark)| desk.undo(mark)))
    }

    /// Does one caller's `work`, and again while it counts keys from 1 that begin higher. Returns false if that has no end.
    fn run(&mut self, work: &mut Work) -> bool {
        for _ in 0..MOST_ROUNDS {
            let marks: Vec<_> = self.desks.iter_mut().map(Desk::begin_work).collect();
            work(self);
            if !self.desks.iter().zip(&marks).any(|(desk, mark)| desk.has_miscounted(*mark)) {
                return true;
            }
            self.desks.iter_mut().zip(marks).for_each(|(desk, mark)| desk.keep_created(mark));
        }
        false
    }
}

impl Generators {
    /// Commits what `work` does to `keys`, which are in one store. It may be called several times, and only the last counts.
    pub async fn transact(
        &self,
        keys: Vec<SequenceKey>,
        mut work: impl FnMut(&mut Transaction) + Send + 'static,
    ) -> Result<()> {
        let stores =
            keys.iter().map(|(generator, key)| generator.store_of(key)).collect::<Result<Vec<_>>>()?;
        let Some(store) = stores.first() else {
            work(&mut Transaction { desks: Vec::new(), desk_of: HashMap::new() });
            return Ok(());
        };
        if let Some(other) = stores.iter().find(|other| *other != store) {
            refuse!(
                BadRequest,
                "these keys are in the stores {store:?} and {other:?}, which cannot change in one step; send a \
                 pipeline without MULTI, or one script for each key"
            );
        }
        let new = || Batcher::new(Arc::new(Transactions(self.context.host.clone())));
        let batcher = self.transactions.lock().entry(store.clone()).or_insert_with(new).clone();
        batcher.take((keys, Box::new(work))).await
    }

    /// The same for `work` on one `key` that has a result, and changes nothing if it fails.
    pub async fn transact_for<T: Send + 'static>(
        &self,
        key: SequenceKey,
        work: impl Fn(&mut Transaction, &SequenceKey) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let result = Arc::new(parking_lot::Mutex::new(None));
        let (keys, kept) = (vec![key.clone()], result.clone());
        self.transact(keys, move |transaction| *kept.lock() = Some(transaction.attempt(|it| work(it, &key))))
            .await?;
        result.lock().take().unwrap_or_else(|| Err(fahao_runtime::stopped()))
    }
}

/// Carries the transactions of one store.
pub(crate) struct Transactions(Host);

/// The keys of one place that are in one period.
struct Part {
    generator: Arc<Generator>,
    place: Arc<Place>,
    ahead: Option<Ahead>,
}

/// How a try has ended.
enum Try {
    Committed,
    /// A row has changed in this store.
    Overtaken(Arc<Link>),
    /// Some keys have turned out to be in a later period.
    Ahead,
    TooLarge,
    /// The write may have been made, so it is not tried again.
    Unknown(fahao_core::Error),
}

impl Carrier for Transactions {
    type Ask = (Vec<SequenceKey>, Work);
    type Answer = ();

    fn host(&self) -> &Host {
        &self.0
    }

    async fn carry(&self, batch: Vec<Waiter<Self>>) {
        let (began_ms, mut aheads, mut has_failed) = (self.0.mono_ms(), HashMap::new(), false);
        let mut groups = vec![(batch, 0)];
        while let Some((mut group, tries)) = groups.pop() {
            group.retain(|waiter| !waiter.reply.is_closed());
            let outcome = match try_once(&mut group, &mut aheads).await {
                Ok(Try::Committed) => Ok(()),
                // Halves meet other nodes' keys less often.
                Ok(Try::Overtaken(_) | Try::TooLarge) if group.len() > 1 => {
                    let later = group.split_off(group.len() / 2);
                    groups.extend([(later, tries), (group, tries)]);
                    continue;
                }
                Ok(Try::TooLarge) => Err(error!(
                    BadRequest,
                    "a transaction or a script touches at most {KEYS_A_CALL} keys and fields, and finds them in at most \
                     {MOST_ROUNDS} rounds; send several"
                )),
                Ok(Try::Overtaken(link)) if let Err(error) = link.stand_back("a key", tries + 1).await => {
                    Err(error)
                }
                Ok(Try::Overtaken(_) | Try::Ahead) => {
                    groups.push((group, tries + 1));
                    continue;
                }
                Ok(Try::Unknown(error)) => Err(error),
                Err(error) if !has_failed && is_worth_repeating(&self.0, began_ms, &error) => {
                    has_failed = true;
                    groups.push((group, tries));
                    continue;
                }
                // What stops one sequence must not fail the callers of others.
                Err(error) if group.len() > 1 && !fahao_runtime::is_transient(&error) => {
                    groups.extend(group.into_iter().rev().map(|waiter| (vec![waiter], tries)));
                    continue;
                }
                Err(error) => Err(error),
            };
            group.into_iter().for_each(|waiter| _ = waiter.reply.send(outcome.clone()));
        }
    }
}

/// The parts that the keys of `group` fall into, and the part of each key.
fn divide(
    group: &[Waiter<Transactions>],
    aheads: &HashMap<Id, Ahead>,
) -> Result<(Vec<Part>, HashMap<Id, usize>)> {
    let (mut parts, mut part_of) = (Vec::<Part>::new(), HashMap::new());
    for (generator, key) in group.iter().flat_map(|waiter| &waiter.ask.0) {
        let (place, ahead) = (generator.keyed()?.place_of(key), aheads.get(&id(generator, key)).copied());
        let index = parts.iter().position(|part| Arc::ptr_eq(&part.place, place) && part.ahead == ahead);
        part_of.insert(id(generator, key), index.unwrap_or(parts.len()));
        parts.extend(index.is_none().then(|| Part {
            generator: generator.clone(),
            place: place.clone(),
            ahead,
        }));
    }
    Ok((parts, part_of))
}

async fn try_once(group: &mut [Waiter<Transactions>], aheads: &mut HashMap<Id, Ahead>) -> Result<Try> {
    let (parts, desk_of) = divide(group, aheads)?;
    if desk_of.len() > KEYS_A_CALL {
        return Ok(Try::TooLarge);
    }
    // No trip of this node comes in between. Nobody else takes several of these locks.
    let (mut slices, mut trips) = (HashMap::new(), Vec::new());
    for Part { place, ahead, .. } in &parts {
        if let std::collections::hash_map::Entry::Vacant(slice) = slices.entry(Arc::as_ptr(place).addr()) {
            slice.insert(place.slice.lock().await);
        }
        let trip = place.begin_in(ahead.map(|(period, _)| period).unwrap_or_default()).await?;
        trips.push(if trip.footing.is_placed { trip } else { Box::pin(place.open(trip, *ahead)).await? });
    }
    let mut unread = vec![Vec::new(); parts.len()];
    desk_of.iter().for_each(|((_, key), part)| unread[*part].push(key.clone()));
    unread.iter_mut().for_each(|keys| keys.sort());
    let mut transaction =
        Transaction { desks: trips.iter().map(|trip| Desk::new(trip.footing.bounds)).collect(), desk_of };

    let mut calls = 0;
    for reads in 0.. {
        let touched: usize = transaction.desks.iter().map(|desk| desk.touched().count()).sum();
        if touched > KEYS_A_CALL || reads > MOST_ROUNDS {
            return Ok(Try::TooLarge);
        }
        if reads > 0 && unread.iter().all(Vec::is_empty) {
            break;
        }
        for (((trip, part), desk), keys) in trips.iter().zip(&parts).zip(&mut transaction.desks).zip(unread) {
            calls += usize::from(!keys.is_empty());
            let (rows, now_ms) = trip.read(&Vec::from_iter(&keys)).await?;
            let later = keys
                .iter()
                .zip(&rows)
                .filter_map(|(key, row)| Some((id(&part.generator, key), trip.ahead(row)?)));
            if let later @ [_, ..] = &Vec::from_iter(later)[..] {
                aheads.extend(later.iter().cloned());
                return Ok(Try::Ahead);
            }
            desk.take_in(keys.into_iter().zip(rows), now_ms);
        }
        for waiter in group.iter_mut() {
            if !transaction.run(&mut waiter.ask.1) {
                return Ok(Try::TooLarge);
            }
            tokio::task::coop::consume_budget().await;
        }
        unread = transaction.desks.iter().map(Desk::unread).collect();
    }

    let desks = &transaction.desks;
    // One call reads its rows at one moment.
    if calls <= 1 && desks.iter().flat_map(Desk::touched).all(|(_, key)| key.changed().is_none()) {
        return Ok(Try::Committed);
    }
    for ((trip, part), desk) in trips.iter().zip(&parts).zip(desks) {
        let raises: Vec<_> =
            desk.touched().map(|(name, key)| (name, key.raised)).filter(|(_, by)| *by > 0).collect();
        if let (Some(slice), [_, ..]) = (slices.get_mut(&Arc::as_ptr(&part.place).addr()), &raises[..]) {
            slice.charge(trip, &raises).await?;
        }
    }
    let outcome = swap(&trips, desks).await.unwrap_or_else(Try::Unknown);
    for ((trip, part), desk) in
        trips.iter().zip(&parts).zip(desks).filter(|_| matches!(outcome, Try::Committed))
    {
        let drawn = desk.touched().map(|(_, key)| key.drawn.min(MAX_LEASE)).sum();
        _ = part.generator.keyed().map(|keyed| keyed.issued.fetch_add(drawn, Relaxed));
        if let Some(slice) = slices.get_mut(&Arc::as_ptr(&part.place).addr()) {
            slice.end_trip(trip).await;
        }
    }
    Ok(outcome)
}

/// Writes what is on `desks` in one step, unless any of their rows has changed.
async fn swap(trips: &[Trip<'_>], desks: &[Desk]) -> Result<Try> {
    type Swap<'a> = (&'a KeyName, Option<KeyRow>, Option<KeyRow>);
    let mut spaces = std::collections::BTreeMap::<&str, Vec<Swap<'_>>>::new();
    for (trip, desk) in trips.iter().zip(desks) {
        let swaps = desk.touched().map(|(name, key)| (name, key.found, key.changed()));
        spaces.entry(&trip.space).or_default().extend(swaps);
    }
    spaces.retain(|_, swaps| !swaps.is_empty());
    spaces.values_mut().for_each(|swaps| swaps.sort_by_key(|(name, ..)| *name));
    let (Some(first), false) = (trips.first(), spaces.is_empty()) else { return Ok(Try::Committed) };
    let spaces: Vec<_> = spaces.iter().map(|(space, swaps)| (*space, &swaps[..])).collect();
    let Stamped { value: is_written, stamp } = first.call(first.link.keys()?.swap_keys(&spaces)).await?;
    if !is_written {
        return Ok(Try::Overtaken(first.place.shared.context.stores.named(&first.location.store)?.clone()));
    }
    for (trip, desk) in trips.iter().zip(desks) {
        let sighting = |(key, touched): (_, &fahao_core::protocol::keyed::Touched)| Sighting {
            key,
            found: None,
            kept: touched.changed(),
        };
        trip.redeem(stamp, desk.touched().map(sighting)).await?;
    }
    Ok(Try::Committed)
}
