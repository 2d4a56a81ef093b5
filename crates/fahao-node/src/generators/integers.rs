//! IDs as the integers that `INCR` and `INCRBY` reply with.

use fahao_core::keys::KeyName;
use fahao_core::limits::{MAX_BATCH, check_count};
use fahao_core::{Result, error, refuse};

use super::{Generator, Numbers};

impl Generator {
    /// The last of `count` consecutive IDs.
    pub async fn last_of_run(&self, count: u64) -> Result<u64> {
        check_count(count, MAX_BATCH)?;
        self.check_live()?;
        self.check_drawable()?;
        self.check_integers("", count)?;
        let raw = match &self.numbers {
            Numbers::Counter(counter) if count > 1 => self.watched(counter.take_run(count)).await?.last(),
            _ => self.take(count, None).await?.last().map_or(0, |range| range.last()),
        };
        self.integer("", raw)
    }

    /// `count` IDs, which need not be consecutive.
    pub async fn integers(&self, count: u64) -> Result<Vec<u64>> {
        check_count(count, MAX_BATCH)?;
        self.check_live()?;
        self.check_drawable()?;
        self.check_integers("", 1)?;
        let ranges = self.take(count, None).await?;
        ranges.iter().flat_map(|range| range.ids()).map(|raw| self.integer("", raw)).collect()
    }

    /// Refuses, before a number is used up, unless `count` IDs with the text `key` are consecutive integers.
    pub(super) fn check_integers(&self, key: &str, count: u64) -> Result<()> {
        let form = self.shape.form();
        let counts = matches!(self.numbers, Numbers::Counter(_) | Numbers::Keyed(_));
        if count > 1 && !(counts && form.is_consecutive()) {
            refuse!(
                BadRequest,
                "only a plain counter has consecutive IDs; use FAHAO.NEXT for several of these"
            );
        }
        form.check_shard(None)?;
        if form.is_dated() {
            self.context.clock.check_date()?;
        }
        if !self.makes_integers(key) {
            refuse!(
                BadRequest,
                "this sequence's IDs are text, need their leading zeros, or are too long for an integer; use /v1/ids or FAHAO.NEXT"
            );
        }
        Ok(())
    }

    /// Refuses unless a caller can read the IDs of `key` as integers.
    pub fn check_numeric(&self, key: Option<&KeyName>) -> Result<()> {
        self.check_drawable()?;
        if !self.makes_integers(self.shape.form().check_key(key)?) {
            refuse!(
                BadRequest,
                "the IDs of {:?} are text, or too long for an integer; ask for text, as nextString does",
                self.name
            );
        }
        Ok(())
    }

    fn makes_integers(&self, key: &str) -> bool {
        !matches!(self.numbers, Numbers::Uuid(..))
            && (!self.shape.form().is_textual() || self.shape.makes_integers(key))
    }

    /// The ID made from `raw`.
    pub(super) fn integer(&self, key: &str, raw: u64) -> Result<u64> {
        if !self.shape.form().is_textual() {
            return Ok(self.shape.number(raw, 0));
        }
        let mut id = String::new();
        self.shape.write_keyed(key, raw, 0, self.context.clock.now_ms(), &mut id);
        let too_long =
            |_| error!(BadRequest, "the ID {id} is too long for an integer; use /v1/ids or FAHAO.NEXT");
        id.parse().map(i64::unsigned_abs).map_err(too_long)
    }
}
