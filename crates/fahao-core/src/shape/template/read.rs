//! Reading an ID back, as a person may have typed it.

use jiff::civil::DateTime;

use super::{MAX_WIDTH, Piece, Template, Texts};
use crate::limits::MAX_LABEL_CHARS;
use crate::shape::alphabet::{Alphabet, canonical};
use crate::{Result, error, refuse};

/// What a text holds.
pub struct Reading {
    /// The earliest date and time that print so.
    pub time: DateTime,
    pub number: u64,
    /// Empty if the template has none.
    pub key: String,
    pub label: String,
}

impl Template {
    /// Reads a text. One with a key or a label must be as it was printed.
    pub fn read(&self, text: &str) -> Result<Reading> {
        if !self.has_key() && !self.has_label() {
            return self.read_around(text, Texts::default());
        }
        let symbols: Vec<char> = text.chars().collect();
        let mut refusal =
            error!(BadRequest, "{text:?} does not fit the format; give it just as it was issued");
        let labels = if self.has_label() { 1..=MAX_LABEL_CHARS } else { 0..=0 };
        for digits in self.width.map_or(1..=MAX_WIDTH, |width| width..=width) {
            for [key, label, rest] in labels.clone().filter_map(|label| self.divide(&symbols, digits, label))
            {
                let texts = Texts { key: &key, label: &label };
                match self.read_around(&rest, texts) {
                    Ok(reading) => {
                        let mut printed = String::new();
                        self.write(texts, reading.time, reading.number, &mut printed);
                        if printed == text {
                            return Ok(reading);
                        }
                    }
                    Err(error) if self.width.is_some() => refusal = error,
                    Err(_) => {}
                }
            }
        }
        Err(refusal)
    }

    /// The key, the label and the rest of `symbols`, if the number and the label can have these widths.
    fn divide(&self, mut symbols: &[char], digits: usize, label_width: usize) -> Option<[String; 3]> {
        let fixed: usize = self.pieces.iter().map(|piece| piece.width(digits)).sum();
        let key_width =
            symbols.len().checked_sub(fixed + label_width).filter(|width| (*width > 0) == self.has_key())?;
        let [mut key, mut label, mut rest] = [const { String::new() }; 3];
        for piece in &self.pieces {
            let (text, width) = match piece {
                Piece::Key => (&mut key, key_width),
                Piece::Label => (&mut label, label_width),
                piece => (&mut rest, piece.width(digits)),
            };
            text.extend(symbols.split_off(..width)?);
        }
        (!self.has_label() || self.check_label(&label).is_ok()).then_some([key, label, rest])
    }

    /// Reads a `text` from which its `texts` have been taken out.
    fn read_around(&self, text: &str, texts: Texts<'_>) -> Result<Reading> {
        let width = |piece: &Piece| match piece {
            Piece::Literal(symbol) => canonical(symbol.encode_utf8(&mut [0; 4])).count(),
            piece => piece.width(self.width.unwrap_or(1)),
        };
        let symbols: Vec<char> = canonical(text).collect();
        let least: usize = self.pieces.iter().map(width).sum();
        let Some(extra) =
            symbols.len().checked_sub(least).filter(|extra| *extra == 0 || self.width.is_none())
        else {
            refuse!(
                BadRequest,
                "{text:?} has {} characters without spaces and hyphens, and should have {least}",
                symbols.len()
            );
        };
        let (mut rest, mut check, mut number, mut dates) = (symbols.as_slice(), 0, 0, Vec::new());
        // What a published check covers: literals as they were printed, and not as they are compared.
        let mut covered = String::new();
        for piece in &self.pieces {
            let typed;
            (typed, rest) = rest.split_at(width(piece) + if *piece == Piece::Number { extra } else { 0 });
            match *piece {
                Piece::Literal(symbol)
                    if canonical(symbol.encode_utf8(&mut [0; 4])).eq(typed.iter().copied()) =>
                {
                    covered.push(symbol)
                }
                Piece::Literal(symbol) => {
                    refuse!(BadRequest, "{text:?} does not fit the format: {symbol:?} is missing")
                }
                Piece::Key => covered.push_str(texts.key),
                Piece::Label => covered.push_str(texts.label),
                Piece::Date(field) => dates.push((field, value(Alphabet::Decimal, typed)?)),
                Piece::Number => number = value(self.alphabet, typed)?,
                Piece::Check(None) if value(self.alphabet, typed)? == u64::from(check) => {}
                Piece::Check(Some(standard)) if standard.of(&covered).chars().eq(typed.iter().copied()) => {}
                Piece::Check(_) => refuse!(
                    BadRequest,
                    "the check character of {text:?} is wrong; look for a typo or two swapped characters"
                ),
            }
            if matches!(piece, Piece::Date(_) | Piece::Number) {
                check = self.alphabet.check(check, typed.iter().copied());
                covered.extend(typed);
            }
        }
        let time = self.year_start.find(&dates);
        Ok(Reading {
            time: time.ok_or_else(|| error!(BadRequest, "the date in {text:?} does not exist"))?,
            number,
            key: texts.key.into(),
            label: texts.label.into(),
        })
    }
}

fn value(alphabet: Alphabet, symbols: &[char]) -> Result<u64> {
    symbols.iter().try_fold(0u64, |number, symbol| {
        let digit = alphabet
            .value(*symbol)
            .ok_or_else(|| error!(BadRequest, "{symbol:?} cannot stand in this ID"))?;
        let number = number.checked_mul(alphabet.radix()).and_then(|number| number.checked_add(digit.into()));
        number.ok_or_else(|| error!(BadRequest, "the number is too large for an ID"))
    })
}
