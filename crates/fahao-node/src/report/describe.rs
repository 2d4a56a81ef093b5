//! Showing and listing sequences.

use fahao_core::health::Topic;
use fahao_core::layout::Bits;
use fahao_core::limits::MAX_PAGE;
use fahao_core::notation::{Big, instant};
use fahao_core::plan::Source;
use fahao_core::record::{Location, Phase, Reason, SequenceRecord};
use fahao_core::shape::DEFAULT_ZONE;
use fahao_core::token::{Rights, Role};
use fahao_core::{Result, error};
use fahao_store::{Counter, Table};

use super::Report;
use super::health::{idle_troubles, sequence_trouble};
use super::preview::{capacity, unlifted_skip};
use super::sharing::outside_coordinator;
use super::views::{CounterView, SequencePage, SequenceView, SlotView, Trouble};
use crate::catalog::Page;
use crate::generators::counter::moving::numbering;
use crate::generators::site::Site;
use crate::generators::snowflake::{now_in, read_slots};

/// How many pages one search reads before it hands back a place to go on from.
const PAGES_A_SEARCH: usize = 20;

/// Which sequences to list.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Text that the name or description must hold, in any case.
    pub search: &'a str,
    /// Only those in use on this node.
    pub in_use: bool,
    /// The retired ones too.
    pub retired: bool,
}

/// Who is looking.
#[derive(Clone, Copy)]
pub struct Viewer<'a> {
    /// What their token allows.
    pub rights: Option<&'a Rights>,
    /// Whether the server treats every sequence as closed.
    pub all_closed: bool,
}

impl Viewer<'_> {
    /// Whether they may see figures that tell of business volume.
    pub fn may_see(&self, name: &str, is_private: bool) -> bool {
        !(self.all_closed || is_private) || self.rights.is_some_and(|rights| rights.covers(name))
    }

    pub(super) fn may_see_record(&self, name: &str, record: &SequenceRecord) -> bool {
        self.may_see(name, record.terms().is_private)
    }
}

impl Report {
    /// One sequence, with its counters or slots as their stores have them.
    pub async fn describe(&self, name: &str, viewer: Viewer<'_>) -> Result<SequenceView> {
        let record = self.catalog.look_up(name).await?;
        let plan = record.plan()?;
        let is_read = record.draws_from_counters() && viewer.may_see_record(name, &record);
        let reads =
            record.active().filter(|_| is_read).map(|location| self.read_counter(name, &record, location));
        let values = futures_util::future::join_all(reads).await;
        let mut view = self.summary(
            name,
            &record,
            values.iter().flatten().map(|(value, _)| *value).max().or(self.surveyed(name)),
            viewer,
        );
        match (&plan.source, record.locations.first()) {
            _ if view.concealed => {}
            _ if record.is_keyed() && view.status.is_none() => {
                view.troubles.extend(unlifted_skip(name, &record, self.context.clock.now_ms()));
            }
            _ if record.is_keyed() || record.is_ledger() => {}
            (Source::Counter(_), _) => {
                let counters = record.active().zip(values);
                let views =
                    counters.map(|(location, value)| self.counter_view(name, location, &record, value));
                view.counters = Some(views.collect::<Result<_>>()?);
            }
            (Source::Snowflake(flake), Some(location)) => {
                match self.slot_views(name, location, &flake.bits, flake.max_lead).await {
                    Ok(slots) => view.slots = Some(slots),
                    Err(error) if view.troubles.is_empty() => {
                        view.troubles.push(sequence_trouble(&self.context, &record, error))
                    }
                    Err(_) => {}
                }
            }
            _ => {}
        }
        // The ranges of a scrambled sequence would pair each ID that their reader draws with its number.
        let shows_ranges =
            !plan.form.is_scrambled() || viewer.rights.is_some_and(|rights| rights.allows(Role::Admin, name));
        if let (Some(status), Some(generator), true) =
            (&mut view.status, self.generators.get(name), shows_ranges)
        {
            status.ranges = generator.held_ranges();
        }
        Ok(view)
    }

    /// The first `limit` sequences after the name `after` that pass `filter`.
    pub async fn list(
        &self,
        after: &str,
        filter: Filter<'_>,
        limit: usize,
        viewer: Viewer<'_>,
    ) -> SequencePage {
        let (context, search) = (&self.context, filter.search.to_lowercase());
        let in_use = filter.in_use.then(|| self.generators.all());
        let mut found = SequencePage { next: Some(after.into()), ..SequencePage::default() };
        for pages in 0.. {
            // The place to go on from is a name too.
            let goes_on = |next: &mut String| pages < PAGES_A_SEARCH || !viewer.may_see(next, false);
            let Some(after) = found.next.take_if(goes_on) else { break };
            let size = if search.is_empty() && viewer.may_see("", false) { limit } else { MAX_PAGE };
            let page = match &in_use {
                Some(in_use) => {
                    let later = in_use.iter().filter(|generator| generator.name > after).take(size);
                    Some(Page::of(
                        later.map(|generator| (generator.name.clone(), Ok(generator.record()))).collect(),
                        size,
                    ))
                }
                None if context.stores.main.trouble().is_none() => self.catalog.page(&after, size).await.ok(),
                None => None,
            };
            found.partial |= page.is_none();
            let page = page.unwrap_or_else(|| self.catalog.known_page(&after, size));
            found.next = page.next;
            for (name, record) in page.records {
                let description =
                    record.as_ref().ok().and_then(|record| record.definition.description.as_deref());
                let is_found = name.to_lowercase().contains(&search)
                    || description.is_some_and(|text| text.to_lowercase().contains(&search));
                if !is_found || !viewer.may_see(&name, false) {
                    continue;
                }
                found.sequences.push(match record {
                    Ok(record) if record.phase == Phase::Retired && !filter.retired => continue,
                    Ok(record) => self.summary(&name, &record, self.surveyed(&name), viewer),
                    Err(error) => {
                        let error = if viewer.may_see(&name, true) {
                            error
                        } else {
                            error!(Conflict, "its row or record is unusable; an admin token shows why")
                        };
                        SequenceView {
                            name: name.clone(),
                            is_unreadable: true,
                            troubles: vec![error.into()],
                            ..SequenceView::default()
                        }
                    }
                });
                if found.sequences.len() == limit {
                    found.next = Some(name);
                    return found;
                }
            }
        }
        found
    }

    /// A page of `leaf_alloc`, less the rows that `viewer` may not see, and where the next page begins.
    pub async fn leaf_rows(&self, after: &str, viewer: Viewer<'_>) -> Result<(Vec<Counter>, Option<String>)> {
        let (main, mut after) = (&self.context.stores.main, after.to_owned());
        loop {
            let mut rows = main.call(main.store.counters(Table::Plain, &after, MAX_PAGE)).await?;
            let page = self.catalog.page(&after, MAX_PAGE).await?;
            rows.retain(|row| {
                page.records.get(&row.name).is_some_and(|record| {
                    record.as_ref().map_or(viewer.may_see(&row.name, false), |record| {
                        viewer.may_see_record(&row.name, record)
                    })
                })
            });
            match (page.next, rows.last().map(|row| row.name.clone())) {
                (Some(hidden), None) if !viewer.may_see(&hidden, false) => after = hidden,
                (Some(hidden), last) if !viewer.may_see(&hidden, false) => return Ok((rows, last)),
                (next, _) => return Ok((rows, next)),
            }
        }
    }

    /// `value` is that of its furthest counter, if that is known.
    fn summary(
        &self,
        name: &str,
        record: &SequenceRecord,
        value: Option<u64>,
        viewer: Viewer<'_>,
    ) -> SequenceView {
        let mut view = SequenceView {
            name: name.into(),
            definition: record.effective(),
            revision: record.revision(),
            origin: record.origin,
            retired: record.phase == Phase::Retired,
            moving_to: record.moving.as_ref().map(|moving| moving.to.store.clone()),
            concealed: !viewer.may_see_record(name, record),
            ..SequenceView::default()
        };
        match record.plan() {
            Ok(plan) => {
                view.capacity = capacity(&plan, if record.is_keyed() { 1 } else { record.active().count() });
                if plan.form.is_dated() {
                    view.definition.zone.get_or_insert(DEFAULT_ZONE.into());
                }
            }
            Err(error) => view.troubles.push(error.into()),
        }
        match self.generators.get(name).filter(|_| !view.concealed) {
            Some(generator) => {
                (view.status, view.troubles) = (Some(generator.status(value)), generator.troubles(value))
            }
            None => {
                let unopened = self.generators.unopened().into_iter().filter(|(other, _)| other == name);
                view.troubles
                    .extend(unopened.map(|(_, unopened)| Trouble::error(Topic::Settings, unopened.error)));
                view.troubles.extend(idle_troubles(
                    &self.context,
                    name,
                    record,
                    value.filter(|_| !view.concealed),
                ));
            }
        }
        view.troubles.extend(outside_coordinator(&self.context, name, record).map(Into::into));
        view
    }

    /// Its value and its ceiling.
    async fn read_counter(
        &self,
        name: &str,
        record: &SequenceRecord,
        location: &Location,
    ) -> Result<(u64, u64)> {
        let link = self.context.stores.named(&location.store)?;
        link.trouble().map_or(Ok(()), Err)?;
        let link = self.context.stores.of(location).await?;
        let row = link.call(link.store.read(location.table, &location.key)).await?;
        let site = Site { context: &self.context, catalog: &self.catalog, link, name, record, location };
        let ceiling = site.stored_ceiling().await?.value.0;
        row.map(|row| (row.value.max(0).unsigned_abs(), ceiling))
            .ok_or_else(|| record.refusal(name, location, Reason::Rewound))
    }

    async fn slot_views(
        &self,
        name: &str,
        location: &Location,
        bits: &Bits,
        max_lead: u64,
    ) -> Result<Vec<SlotView>> {
        let (context, now_ms) = (&self.context, self.context.clock.now_ms());
        context.stores.named(&location.store)?.trouble().map_or(Ok(()), Err)?;
        let link = context.stores.of(location).await?;
        let (slots, now) = (read_slots(link, name).await?.into_iter(), now_in(context, link, bits, max_lead));
        let views = slots.map(|((datacenter, worker), (slot, _))| SlotView {
            datacenter,
            worker,
            mine: slot.label == context.label && slot.holder.is_some(),
            free: slot.is_free(now),
            reported_at: instant(slot.reported_unix_ms).to_string(),
            skew_ms: slot.skew_ms,
            seconds_left: bits.start_ms(slot.horizon + 1).saturating_sub(now_ms).max(0) as f64 / 1000.0,
            holder: slot.label,
        });
        let mut views: Vec<_> = views.collect();
        views.sort_by_key(|slot| slot.free);
        views.truncate(MAX_PAGE);
        Ok(views)
    }

    fn counter_view(
        &self,
        name: &str,
        location: &Location,
        record: &SequenceRecord,
        value: Result<(u64, u64)>,
    ) -> Result<CounterView> {
        let trouble = value.clone().err().or(record.stoppage_at(name, location, self.context.clock.now_ms()));
        let (store, offset) = (location.store.clone(), location.offset);
        let mut view = CounterView {
            store,
            offset,
            trouble: trouble.map(|error| sequence_trouble(&self.context, record, error)),
            ..CounterView::default()
        };
        if let Ok((value, ceiling)) = value {
            let (numbering, now_ms) = (numbering(name, record)?, self.context.clock.now_ms());
            let period = numbering.period_of(value).max(numbering.period_at(now_ms));
            let least = if numbering.resets() { numbering.plan.start } else { 0 };
            view.value = Some(Big(numbering.number(period, value).max(least)));
            view.period = numbering.name(period);
            let is_above = ceiling >= value && numbering.period_of(ceiling) == period;
            view.ceiling =
                is_above.then(|| Big(numbering.number(period, ceiling))).filter(|ceiling| ceiling.0 > least);
            view.spent = numbering.headroom(value, 0, now_ms) == 0.0;
        }
        Ok(view)
    }
}
