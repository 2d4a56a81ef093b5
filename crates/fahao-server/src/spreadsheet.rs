//! A ledger's entries as CSV, in which users' text stays text, and what spreadsheets do to other text.

use fahao_core::ledger::{Entry, EntryState};

const HEADING: &str = "ref,id,number,state,time,period,voided,reason,date,key\r\n";
/// A spreadsheet keeps no more digits of a number, and shows longer ones with an exponent.
const MOST_DIGITS: usize = 11;
/// Beyond so many, it turns the digits of a number into zeros.
const EXACT_DIGITS: usize = 15;
/// So many such zeros, and no other digit in their place, come by chance once in 10,000 files.
const TELLING_ZEROS: usize = 4;
const ERRORS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#DIV/0!"];
const EXPORT_AGAIN: &str = "export the file again, and do not save it from a spreadsheet";

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// What a formula begins with, and the apostrophe that guards against one.
const SIGNS: [char; 9] = ['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠'];
/// A spreadsheet that parts cells by something other than commas begins a new one after these, whatever the quotes.
const BREAKS: [char; 4] = [';', '\t', '\r', '\n'];

/// The number of the month whose English name begins with `word`, which is in lower case.
pub fn month_named(word: &str) -> Option<usize> {
    MONTHS.iter().position(|name| word.len() >= 3 && name.starts_with(word)).map(|index| index + 1)
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(|symbol: char| symbol == '"' || symbol.is_whitespace()).starts_with(SIGNS)
}

/// Whether a spreadsheet would run `text`, trim it, or turn it into a number, a date, a truth or an error.
fn needs_guard(text: &str) -> bool {
    let lower = text.to_lowercase();
    let mut words = lower.split(|symbol: char| !symbol.is_alphabetic()).filter(|word| !word.is_empty());
    let is_of_a_value =
        |word| ["e", "am", "pm", "年", "月", "日"].contains(&word) || month_named(word).is_some();
    let is_value = text.contains(|symbol: char| symbol.is_ascii_digit())
        && !lower.starts_with('e')
        && words.all(is_of_a_value);
    let is_kept =
        text.len() <= MOST_DIGITS && text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    let is_word = ["true", "false"].contains(&&*lower) || text.starts_with('#');
    text.trim() != text || is_formula(text) || is_word || (is_value && !is_kept)
}

/// `text`, with an apostrophe wherever a cell would begin that a spreadsheet does not take for text.
fn as_text(text: &str) -> String {
    let guarded = |(index, part): (usize, &str)| {
        let is_due = if index == 0 { needs_guard(text) } else { is_formula(part) };
        if is_due { format!("'{part}") } else { part.into() }
    };
    text.split_inclusive(BREAKS).enumerate().map(guarded).collect()
}

/// The lines for `entries`, after the heading if they are the first.
pub fn lines(entries: &[Entry], is_first: bool) -> Vec<u8> {
    let mut builder = csv::WriterBuilder::new();
    builder.quote_style(csv::QuoteStyle::NonNumeric).terminator(csv::Terminator::CRLF);
    let mut writer = builder.from_writer(Vec::from(if is_first { HEADING } else { "" }));
    for entry in entries {
        let entry = entry.clone().in_its_zone();
        let [reference, period, voided, reason, date, key] =
            [&entry.reference, &entry.period, &entry.voided, &entry.reason, &entry.date, &entry.key]
                .map(|text| text.as_deref().unwrap_or_default());
        let state = if entry.state == EntryState::Void { "void" } else { "issued" };
        let number = entry.number.to_string();
        let cells = [
            &*as_text(reference),
            &as_text(&entry.id),
            &number,
            state,
            &entry.time,
            &as_text(period),
            voided,
            &as_text(reason),
            date,
            &as_text(key),
        ];
        _ = writer.write_record(cells);
    }
    writer.into_inner().unwrap_or_default()
}

/// The text that a `cell` stands for, which may have been written by [`lines`]. Other spaces at its edges are no part of it.
pub fn from_cell(cell: &str) -> String {
    let unguarded = |text: &str| -> String {
        let parts = text.split_inclusive(BREAKS).enumerate();
        parts
            .map(|(index, part)| {
                part.strip_prefix('\'').filter(|rest| index > 0 && is_formula(rest)).unwrap_or(part)
            })
            .collect()
    };
    let guarded = cell.trim_start().strip_prefix('\'').map(unguarded).filter(|text| needs_guard(text));
    let as_formula = || cell.trim().strip_prefix("=\"")?.strip_suffix('"').map(Into::into);
    guarded.or_else(as_formula).unwrap_or_else(|| unguarded(cell.trim()))
}

/// What has happened to `cell`, if it cannot be the text that it once was.
pub fn damage(cell: &str) -> Option<String> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_rounded = cell
        .to_ascii_uppercase()
        .split_once("E+")
        .is_some_and(|(digits, exponent)| is_digits(exponent) && digits.splitn(2, ['.', ',']).all(is_digits));
    if cell.contains(char::REPLACEMENT_CHARACTER) {
        Some("is not in the encoding that was expected; name the file's with --encoding, such as gbk or windows-1252".into())
    } else if is_rounded {
        Some(format!("is a long number that a spreadsheet has rounded; {EXPORT_AGAIN}"))
    } else if ERRORS.contains(&cell) || (cell.len() > 2 && cell.bytes().all(|byte| byte == b'#')) {
        Some(format!("is a spreadsheet's error; {EXPORT_AGAIN}"))
    } else {
        None
    }
}

/// Notices a column of long numbers that a spreadsheet has rounded, and written out in full.
#[derive(Default)]
pub struct Rounding {
    first: Option<(u64, String)>,
    zeros: usize,
    is_exact: bool,
}

impl Rounding {
    /// Takes in the `text` of a line.
    pub fn note(&mut self, line: u64, text: &str) {
        if text.len() > EXACT_DIGITS && text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.is_exact |= text[EXACT_DIGITS..].bytes().any(|byte| byte != b'0');
            self.zeros += text.len() - EXACT_DIGITS;
            self.first.get_or_insert_with(|| (line, text.into()));
        }
    }

    /// Fails if the column was rounded.
    pub fn check(self) -> Result<(), String> {
        match self.first.filter(|_| !self.is_exact && self.zeros >= TELLING_ZEROS) {
            Some((line, text)) => Err(format!(
                "line {line}: {text:?} has only zeros after {EXACT_DIGITS} digits, as has all of its column, so a \
                 spreadsheet has rounded them; {EXPORT_AGAIN}. If they are right, put an apostrophe before each"
            )),
            None => Ok(()),
        }
    }
}
