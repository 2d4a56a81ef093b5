//! What a raw number becomes before a caller sees it: its fields arranged, then scrambled, sharded and formatted.
//!
//! Invariant: each step is one-to-one on the numbers below [`Form::room`].

mod alphabet;
mod calendar;
mod check;
pub mod ff1;
mod period;
mod scramble;
mod template;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use self::alphabet::Alphabet;
use self::calendar::YearStart;
pub use self::period::Periods;
use self::scramble::Scrambler;
pub use self::scramble::{Domain, Key};
use self::template::Template;
pub use self::template::Texts;
use crate::definition::{Definition, Kind, Reset};
use crate::keys::KeyName;
use crate::layout::Bits;
use crate::limits::MAX_ID;
use crate::notation::instant;
use crate::{Result, error, refuse};

const MAX_SHARD_BITS: u32 = 20;
/// The zone of dates where a definition names none.
pub const DEFAULT_ZONE: &str = "UTC";

/// The transforms of a definition, checked.
#[derive(Clone, Debug)]
pub struct Form {
    domain: Option<Domain>,
    shard_bits: u32,
    template: Template,
    /// Whether an ID is more than a number with leading zeros.
    textual: bool,
    is_plain: bool,
    is_ledger: bool,
    zone: TimeZone,
    periods: Option<Periods>,
    layout: Option<Bits>,
    room: u64,
}

impl Form {
    /// Checks the transforms of `definition`, over snowflakes of `layout` or else over a counter.
    pub fn new(definition: &Definition, layout: Option<Bits>) -> Result<Self> {
        let domain = definition.scramble.as_ref().map(Domain::new).transpose()?;
        let shard_bits = u32::from(definition.shard_bits.unwrap_or(0));
        if shard_bits > MAX_SHARD_BITS {
            refuse!(BadRequest, "shard_bits is at most {MAX_SHARD_BITS}, not {shard_bits}");
        }
        if shard_bits > 0 && domain.is_some_and(|domain| domain.radix != 2 || domain.length + shard_bits > 63)
        {
            refuse!(
                BadRequest,
                "shard_bits go below the scrambled number, so use scramble.bits of at most {}",
                63 - shard_bits
            );
        }
        let is_code = domain.is_some_and(|domain| domain.radix == 32);
        let alphabet = if is_code { Alphabet::Crockford } else { Alphabet::Decimal };
        if definition.year_starts.is_some() && definition.reset != Some(Reset::Yearly) {
            refuse!(BadRequest, "year_starts is for a sequence with reset = \"yearly\"");
        }
        let year_start = definition.year_starts.as_deref().map_or(Ok(YearStart::JANUARY), str::parse)?;
        let mut template =
            Template::parse(definition.format.as_deref().unwrap_or("{id}"), alphabet, year_start)?;
        if let Some(domain) = domain.filter(|domain| domain.radix != 2) {
            let width = *template.width.get_or_insert(domain.length as usize);
            if is_code && width != domain.length as usize {
                refuse!(
                    BadRequest,
                    "the code has {} characters, so write {{id}} without a width",
                    domain.length
                );
            }
        }

        if template.has_key() && definition.keyed != Some(true) {
            refuse!(BadRequest, "{{key}} is for a sequence with kind = \"strict\" and keyed = true");
        }
        let is_ledger = definition.kind == Kind::Ledger;
        if template.has_label() && !is_ledger {
            refuse!(BadRequest, "{{label}} is for a sequence with kind = \"ledger\"");
        }
        template.check_texts_stand_apart()?;

        let printable = template.width.and_then(|width| alphabet.radix().checked_pow(width as u32));
        let unscrambled_room = printable.unwrap_or(u64::MAX).min(1 << 63) >> shard_bits;
        // Scrambled numbers and snowflakes fill their whole range from the first day on.
        let needed = domain.map(|domain| domain.size()).or(layout.map(|layout| 1 << layout.total()));
        if unscrambled_room < needed.unwrap_or(2) {
            let width = alphabet.width_of((needed.unwrap_or(2) << shard_bits) - 1);
            refuse!(BadRequest, "these IDs take up to {width} characters; widen the format's {{id:WIDTH}}");
        }
        let room = needed.unwrap_or(unscrambled_room);
        if let Some(layout) = layout.filter(|layout| room < 1 << layout.total()) {
            refuse!(BadRequest, "the snowflake has {0} bits, so scramble at least {0} bits", layout.total());
        }

        let zone = match definition.zone.as_deref() {
            Some(_) if !template.is_dated() && !is_ledger => {
                refuse!(BadRequest, "zone needs a format with {{date:…}}; add one or remove zone")
            }
            Some(name) => TimeZone::get(name).map_err(|_| {
                error!(BadRequest, "no time zone is named {name:?}; use an IANA name such as Asia/Shanghai")
            })?,
            None => TimeZone::UTC,
        };
        let periods = definition.reset.map(|reset| {
            template.check_names_period(reset)?;
            Periods::new((reset, year_start), zone.clone(), room, !template.has_century())
        });
        let (periods, textual) = (periods.transpose()?, is_code || definition.format.is_some());
        let is_plain =
            domain.is_none() && shard_bits == 0 && !textual && layout.is_none_or(Bits::is_in_order);
        let room = room.min(MAX_ID + 1);
        Ok(Self { domain, shard_bits, template, textual, is_plain, is_ledger, zone, periods, layout, room })
    }

    /// How many raw numbers fit, in each period if there are periods.
    pub fn room(&self) -> u64 {
        self.room
    }

    /// Whether a change of its format can give it more room.
    pub fn can_widen(&self) -> bool {
        self.is_ledger && self.room < self.periods.as_ref().map_or(MAX_ID, Periods::widest)
    }

    /// The zone of its dates.
    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Whether IDs show their day.
    pub fn shows_day(&self) -> bool {
        self.template.shows_day()
    }

    /// Whether IDs show their key.
    pub fn shows_key(&self) -> bool {
        self.template.has_key()
    }

    /// The ID with `number` as it stands, which shows `time`.
    pub fn print(&self, texts: Texts<'_>, time: DateTime, number: u64) -> String {
        let mut id = String::new();
        self.template.write(texts, time, number, &mut id);
        id
    }

    /// The text that an ID shows of a caller's `label`.
    pub fn check_label<'a>(&self, label: Option<&'a str>) -> Result<&'a str> {
        match (label, self.template.has_label()) {
            (None, false) => Ok(""),
            (Some(label), true) => self.template.check_label(label).map(|()| label),
            (None, true) => refuse!(BadRequest, "the format prints a label; give one, as in ?label=INV"),
            (Some(_), false) => refuse!(BadRequest, "the format has no {{label}}; leave the label out"),
        }
    }

    /// Whether callers see the raw numbers as they are.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Whether a range of raw numbers makes evenly spaced IDs, so that a client can issue from it.
    pub fn keeps_ranges(&self) -> bool {
        self.domain.is_none() && !self.textual && self.layout.is_none_or(Bits::is_in_order)
    }

    /// Whether IDs are text rather than numbers.
    pub fn is_textual(&self) -> bool {
        self.textual
    }

    /// Whether the next raw number makes an ID that is greater by one.
    pub fn is_consecutive(&self) -> bool {
        self.domain.is_none() && self.shard_bits == 0 && self.template.ends_with_number()
    }

    /// Whether IDs are scrambled.
    pub fn is_scrambled(&self) -> bool {
        self.domain.is_some()
    }

    /// Whether IDs show a date.
    pub fn is_dated(&self) -> bool {
        self.template.is_dated()
    }

    /// The most bytes in an ID.
    pub fn longest(&self) -> usize {
        self.template.longest()
    }

    /// How many of an ID's lowest bits are the shard.
    pub fn shard_bits(&self) -> u32 {
        self.shard_bits
    }

    /// The periods, if the counter is reset.
    pub fn periods(&self) -> Option<&Periods> {
        self.periods.as_ref()
    }

    /// The text that IDs show of `key`, which is none unless the format has `{key}`.
    pub fn check_key<'a>(&self, key: Option<&'a KeyName>) -> Result<&'a str> {
        let Some(key) = key.filter(|_| self.template.has_key()) else { return Ok("") };
        if key.database() != 0 {
            refuse!(
                BadRequest,
                "the format prints the key but not its database, so IDs would repeat; use database 0"
            );
        }
        let text = str::from_utf8(key.bytes()).ok().filter(|text| !text.contains(char::is_control));
        text.ok_or_else(|| {
            error!(BadRequest, "the format prints the key, so {key} must be UTF-8 without control characters")
        })
    }

    /// Checks the shard that a caller named.
    pub fn check_shard(&self, shard: Option<u64>) -> Result<u64> {
        let most = (1 << self.shard_bits) - 1;
        match shard {
            None if self.shard_bits == 0 => Ok(0),
            Some(_) if self.shard_bits == 0 => {
                refuse!(BadRequest, "this sequence has no shard_bits; leave the shard out")
            }
            Some(shard) if shard <= most => Ok(shard),
            Some(shard) => refuse!(BadRequest, "shard must be from 0 to {most}, not {shard}"),
            None => refuse!(BadRequest, "this sequence needs a shard from 0 to {most}"),
        }
    }
}

/// A [`Form`] with its key.
#[derive(Clone)]
pub struct Shape {
    form: Form,
    /// Boxed, since its round keys would take a kilobyte in every sequence.
    scrambler: Option<Box<Scrambler>>,
}

/// An ID, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parts {
    /// The ID as it was printed.
    pub text: String,
    /// The counter's number within its period, or the snowflake.
    pub raw: u64,
    /// The earliest time that it can show.
    pub time: DateTime,
    /// The period.
    pub period: Option<u64>,
    /// The shard.
    pub shard: Option<u64>,
    /// The key, if the format prints it.
    pub key: Option<String>,
}

impl Shape {
    /// Joins `form` with its key, which a scrambled form must have.
    pub fn new(form: Form, key: Option<&Key>) -> Result<Self> {
        let scrambler = match (form.domain, key) {
            (Some(domain), Some(key)) => Some(Box::new(Scrambler::new(domain, key, form.periods.is_some()))),
            (Some(_), None) => refuse!(BadRequest, "a scrambled sequence needs its key"),
            (None, _) => None,
        };
        Ok(Self { form, scrambler })
    }

    /// The transforms.
    #[inline]
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// The number in the ID made from `raw`.
    pub fn number(&self, raw: u64, shard: u64) -> u64 {
        let (period, n) = self.form.periods.as_ref().map_or((0, raw), |periods| periods.split(raw));
        let n = self.form.layout.map_or(n, |layout| layout.arrange(n));
        let n = self.scrambler.as_ref().map_or(n, |scrambler| scrambler.scramble(period as u32, n));
        n << self.form.shard_bits | shard
    }

    /// Appends the ID made from `raw`. `now_ms` gives as much of its date as `raw` itself does not hold.
    pub fn write(&self, raw: u64, shard: u64, now_ms: i64, out: &mut String) {
        self.write_keyed("", raw, shard, now_ms, out);
    }

    /// The same, with the text of its key. A ledger prints its own IDs, so a label is only a preview's.
    pub fn write_keyed(&self, key: &str, raw: u64, shard: u64, now_ms: i64, out: &mut String) {
        let form = &self.form;
        let time = match (&form.periods, form.layout) {
            _ if !form.is_dated() => DateTime::ZERO,
            (Some(periods), _) => periods.time_within(periods.split(raw).0, now_ms),
            (None, Some(layout)) => form.zone.to_datetime(instant(layout.start_ms(layout.split(raw).tick))),
            (None, None) => form.zone.to_datetime(instant(now_ms)),
        };
        form.template.write(Texts { key, label: "LABEL" }, time, self.number(raw, shard), out);
    }

    /// Whether IDs with the text `key` are all digits, differ without their leading zeros, and their shortest fit a signed 64-bit integer.
    pub fn makes_integers(&self, key: &str) -> bool {
        let sample = self.form.print(Texts { key, label: "" }, jiff::civil::date(2026, 1, 1).into(), 0);
        let is_code = self.form.domain.is_some_and(|domain| domain.radix == 32);
        !is_code
            && !self.form.template.may_check_with_letter()
            && !self.form.template.needs_leading_zeros(&sample)
            && sample.bytes().all(|byte| byte.is_ascii_digit())
            && sample.parse::<i64>().is_ok()
    }

    /// Takes apart an ID as a person may have typed it.
    pub fn read(&self, typed: &str) -> Result<Parts> {
        let form = &self.form;
        if !form.textual && typed.trim_start().starts_with('-') {
            refuse!(BadRequest, "{typed:?} is negative, and no ID is");
        }
        // A scrambled number that was stored as a number has lost its leading zeros.
        let mut template = form.template.clone();
        template.width = template.width.filter(|_| form.textual);
        let reading = template.read(typed)?;
        let (n, shard) = (reading.number >> form.shard_bits, reading.number % (1 << form.shard_bits));
        let is_too_large = n > MAX_ID + 1 || (n >= form.room && form.room <= MAX_ID);
        if is_too_large && !form.layout.is_some_and(Bits::has_top_bit) {
            refuse!(
                BadRequest,
                "{typed:?} is too large: this sequence's numbers stay below {}",
                form.room << form.shard_bits
            );
        }
        let period = form.periods.as_ref().map(|periods| periods.of(reading.time));
        let raw = self
            .scrambler
            .as_ref()
            .map_or(n, |scrambler| scrambler.unscramble(period.unwrap_or(0) as u32, n));
        let raw = form.layout.map_or(raw, |layout| layout.put_in_order(raw));
        let text =
            form.print(Texts { key: &reading.key, label: &reading.label }, reading.time, reading.number);
        let key = form.template.has_key().then_some(reading.key);
        Ok(Parts {
            text,
            raw,
            time: reading.time,
            period,
            shard: (form.shard_bits > 0).then_some(shard),
            key,
        })
    }
}
