//! Templates: literal text around a key, a label, a date, a number and a check character.
//!
//! Invariant: one text has one reading. Only the number, the key and the label have no fixed width, and
//! a literal parts any two that lack one.

mod read;

use jiff::civil::DateTime;

use super::alphabet::Alphabet;
use super::calendar::{Digits, FIELDS, Field, Year, YearStart};
use super::check::Standard;
use crate::definition::Reset;
use crate::limits::MAX_LABEL_CHARS;
use crate::{Result, error, refuse};

const MAX_TEMPLATE_CHARS: usize = 128;
const MAX_WIDTH: usize = 32;
const MAX_DIGITS: usize = 19;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Literal(char),
    Date(Field),
    Number,
    /// By a published rule, or else by the alphabet's own.
    Check(Option<Standard>),
    Key,
    Label,
}

/// The callers' texts in an ID. One that its template does not print is ignored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Texts<'a> {
    /// For `{key}`.
    pub key: &'a str,
    /// For `{label}`.
    pub label: &'a str,
}

/// A parsed template.
#[derive(Clone, Debug)]
pub struct Template {
    pieces: Vec<Piece>,
    alphabet: Alphabet,
    year_start: YearStart,
    /// The width to which the number is padded, if it has one.
    pub width: Option<usize>,
}

impl Piece {
    /// How many characters it prints, where the number takes `digits`. A key or a label counts as none.
    fn width(&self, digits: usize) -> usize {
        match self {
            Self::Literal(_) => 1,
            Self::Date(field) => field.width(),
            Self::Number => digits,
            Self::Check(standard) => standard.map_or(1, Standard::width),
            Self::Key | Self::Label => 0,
        }
    }
}

impl Template {
    pub fn parse(text: &str, alphabet: Alphabet, year_start: YearStart) -> Result<Self> {
        if text.chars().count() > MAX_TEMPLATE_CHARS || text.contains(char::is_control) {
            refuse!(
                BadRequest,
                "a format has at most {MAX_TEMPLATE_CHARS} characters, and no control characters"
            );
        }
        let mut template = Self { pieces: Vec::new(), alphabet, year_start, width: None };
        let mut rest = text.chars();
        while let Some(symbol) = rest.next() {
            match symbol {
                '{' | '}' if rest.as_str().starts_with(symbol) => {
                    template.pieces.extend(rest.next().map(Piece::Literal))
                }
                '{' if let Some((field, after)) = rest.as_str().split_once('}') => {
                    template.add_field(field)?;
                    rest = after.chars();
                }
                '{' | '}' => {
                    refuse!(BadRequest, "the format has a lone {symbol}; write it twice to print it")
                }
                _ => template.pieces.push(Piece::Literal(symbol)),
            }
        }
        let fields = || template.pieces.iter().filter(|piece| !matches!(piece, Piece::Literal(_)));
        if fields().filter(|piece| **piece == Piece::Number).count() != 1 {
            refuse!(
                BadRequest,
                "a format needs exactly one {{id}} or {{id:WIDTH}}, or it would print the same text twice"
            );
        }
        if fields().rev().skip(1).any(|piece| matches!(piece, Piece::Check(_))) {
            refuse!(BadRequest, "{{check}} covers the fields before it, so it must be the last field");
        }
        if year_start == YearStart::JANUARY && template.has_year(Year::Ending) {
            refuse!(
                BadRequest,
                "%+Y and %+y print the year in which a fiscal year ends; set year_starts, as to 04-01"
            );
        }
        Ok(template)
    }

    fn add_field(&mut self, field: &str) -> Result<()> {
        match field.split_once(':').unwrap_or((field, "")) {
            ("check", "") => self.pieces.push(Piece::Check(None)),
            ("check", name) => match Standard::named(name) {
                None => refuse!(BadRequest, "{{{field}}} is no check; use luhn, mod97-10 or mod11-2"),
                Some(_) if self.alphabet != Alphabet::Decimal => {
                    refuse!(BadRequest, "{{{field}}} covers only digits; for a code, use {{check}}")
                }
                standard => self.pieces.push(Piece::Check(standard)),
            },
            ("key", "") => self.pieces.push(Piece::Key),
            ("label", "") => self.pieces.push(Piece::Label),
            ("id", width) => {
                self.pieces.push(Piece::Number);
                self.width = width.parse().ok().filter(|width| (1..=MAX_WIDTH).contains(width));
                if self.width.is_none() && !width.is_empty() {
                    refuse!(BadRequest, "the width in {{{field}}} must be from 1 to {MAX_WIDTH}");
                }
            }
            ("date", pattern) if pattern.contains('%') => self.add_date(pattern)?,
            _ => refuse!(
                BadRequest,
                "the format has no field {{{field}}}; use {{id:6}}, {{date:%Y%m%d}}, {{key}}, {{label}} or {{check}}"
            ),
        }
        Ok(())
    }

    fn add_date(&mut self, pattern: &str) -> Result<()> {
        let mut rest = pattern.chars();
        while let Some(symbol) = rest.next() {
            if symbol != '%' || rest.as_str().starts_with('%') {
                self.pieces
                    .extend(if symbol == '%' { rest.next() } else { Some(symbol) }.map(Piece::Literal));
                continue;
            }
            let found =
                FIELDS.iter().find_map(|(name, field)| Some((rest.as_str().strip_prefix(name)?, *field)));
            let (after, field) = found.ok_or_else(|| {
                let known = FIELDS.map(|(name, _)| format!("%{name}")).join(" ");
                error!(BadRequest, "{{date:{pattern}}} may use only {known}, whose widths are fixed")
            })?;
            self.pieces.push(Piece::Date(field));
            rest = after.chars();
        }
        Ok(())
    }

    fn fields(&self) -> impl Iterator<Item = Field> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Date(field) = piece { Some(*field) } else { None })
    }

    fn has(&self, field: Field) -> bool {
        self.pieces.contains(&Piece::Date(field))
    }

    fn has_year(&self, year: Year) -> bool {
        self.has(Field::Year(year, Digits::Two)) || self.has(Field::Year(year, Digits::Four))
    }

    /// Whether it prints a year with its century.
    pub fn has_century(&self) -> bool {
        self.fields().any(|field| matches!(field, Field::Year(_, Digits::Four)))
    }

    /// Whether a check character can be a letter, although the number is decimal.
    pub fn may_check_with_letter(&self) -> bool {
        self.pieces.contains(&Piece::Check(Some(Standard::Mod11_2)))
    }

    /// Whether two texts could differ only in their leading zeros. `sample` has the lowest date and number.
    pub fn needs_leading_zeros(&self, sample: &str) -> bool {
        let zeros = self.pieces.iter().take_while(|piece| **piece == Piece::Literal('0')).count();
        let is_one_length = self.width.is_some() && !self.has_key();
        let is_unpadded = self.width.is_none() && self.pieces.get(zeros) == Some(&Piece::Number);
        !is_one_length && !is_unpadded && sample[zeros..].starts_with('0')
    }

    pub fn has_key(&self) -> bool {
        self.pieces.contains(&Piece::Key)
    }

    pub fn has_label(&self) -> bool {
        self.pieces.contains(&Piece::Label)
    }

    /// For each two neighbours without a fixed width, the literals between them that can tell where one ends.
    fn partings(&self) -> Vec<Vec<char>> {
        let is_open = |piece: &Piece| match piece {
            Piece::Key | Piece::Label => true,
            Piece::Number => self.width.is_none(),
            _ => false,
        };
        let has_both = self.has_key() && self.has_label();
        let parting = |piece: &Piece| match piece {
            Piece::Literal(symbol) if has_both && symbol.is_alphanumeric() => None,
            Piece::Literal(symbol) if self.alphabet.value(*symbol).is_none() => Some(*symbol),
            _ => None,
        };
        let mut gaps: Vec<_> = self.pieces.split(is_open).skip(1).collect();
        gaps.pop();
        gaps.iter().map(|gap| gap.iter().filter_map(parting).collect()).collect()
    }

    /// Refuses a template in which two keys or labels could print the same text.
    pub fn check_texts_stand_apart(&self) -> Result<()> {
        let is_repeated = |wanted: Piece| self.pieces.iter().filter(|piece| **piece == wanted).count() > 1;
        if is_repeated(Piece::Key) || is_repeated(Piece::Label) || self.partings().iter().any(Vec::is_empty) {
            let (field, others) = match (self.has_key(), self.has_label()) {
                (true, true) => ("label", "{key} and {id} as in {key}-{label}-{id}"),
                (true, false) => ("key", "{id} as in {key}-{id}"),
                (false, _) => ("label", "{id} as in {label}-{id}"),
            };
            refuse!(
                BadRequest,
                "two {field}s could print the same text; use {{{field}}} once, and part it from {others}"
            );
        }
        Ok(())
    }

    /// Refuses a label that it cannot print, or not so that the ID has one reading.
    pub fn check_label(&self, label: &str) -> Result<()> {
        let length = label.chars().count();
        if !(1..=MAX_LABEL_CHARS).contains(&length)
            || label.contains(char::is_control)
            || label.trim() != label
        {
            refuse!(
                BadRequest,
                "a label has 1 to {MAX_LABEL_CHARS} characters, with no control character and no outer space"
            );
        }
        match self.partings().concat().into_iter().find(|symbol| self.has_key() && label.contains(*symbol)) {
            Some(symbol) => refuse!(
                BadRequest,
                "{symbol:?} parts the label from the key in this format; leave it out of {label:?}"
            ),
            None => Ok(()),
        }
    }

    /// Whether the number comes last, so that the next one makes the next text.
    pub fn ends_with_number(&self) -> bool {
        self.pieces.last() == Some(&Piece::Number)
    }

    pub fn is_dated(&self) -> bool {
        self.fields().next().is_some()
    }

    /// The most bytes that it prints, besides the key and the label.
    pub fn longest(&self) -> usize {
        let bytes = |piece: &Piece| match piece {
            Piece::Literal(symbol) => symbol.len_utf8(),
            piece => piece.width(self.width.unwrap_or(MAX_DIGITS)),
        };
        self.pieces.iter().map(bytes).sum()
    }

    /// Whether its date tells the day.
    pub fn shows_day(&self) -> bool {
        self.check_names_period(Reset::Daily).is_ok()
    }

    /// Refuses a template whose date does not tell the period.
    pub fn check_names_period(&self, reset: Reset) -> Result<()> {
        let year = self.has_year(Year::Begun) || self.has_year(Year::Ending);
        let month = year && self.has(Field::Month);
        let day = (month && self.has(Field::Day)) || (year && self.has(Field::DayOfYear));
        let (is_named, example) = match reset {
            Reset::Hourly => (day && self.has(Field::Hour), "%Y%m%d%H"),
            Reset::Daily => (day, "%Y%m%d"),
            Reset::Weekly => (day || (self.has_year(Year::OfWeek) && self.has(Field::Week)), "%GW%V"),
            Reset::Monthly => (month || day, "%Y%m"),
            Reset::Yearly => (year, "%Y"),
        };
        if !is_named {
            refuse!(
                BadRequest,
                "this format would print the same text in two periods; name the period, as in {{date:{example}}}"
            );
        }
        Ok(())
    }

    pub fn write(&self, texts: Texts<'_>, time: DateTime, number: u64, out: &mut String) {
        let (begin, is_checked) = (out.len(), self.pieces.contains(&Piece::Check(None)));
        let mut check = 0;
        for piece in &self.pieces {
            let start = out.len();
            match *piece {
                Piece::Literal(symbol) => out.push(symbol),
                Piece::Key => out.push_str(texts.key),
                Piece::Label => out.push_str(texts.label),
                Piece::Date(field) => {
                    Alphabet::Decimal.write(self.year_start.value(field, time), field.width(), out)
                }
                Piece::Number => self.alphabet.write(number, self.width.unwrap_or(0), out),
                Piece::Check(None) => self.alphabet.write(check.into(), 1, out),
                Piece::Check(Some(standard)) => out.push_str(&standard.of(&out[begin..])),
            }
            if is_checked && matches!(piece, Piece::Date(_) | Piece::Number) {
                check = self.alphabet.check(check, out[start..].chars());
            }
        }
    }
}
