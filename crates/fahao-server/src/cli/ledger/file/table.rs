//! The rows of a CSV file below its heading, whatever parts its cells and stands above that.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{Cursor, Read};

use csv::{ReaderBuilder, StringRecord, Terminator};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::quotes::Quotes;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The heading is looked for within so much text.
const TOP_BYTES: u64 = 64 * 1024;

pub struct Table {
    reader: csv::Reader<Box<dyn Read>>,
    delimiter: char,
    heading: Vec<String>,
}

/// Whether a cell of a heading is the column `name`.
fn is_named(cell: &str, name: &str) -> bool {
    cell.trim().to_lowercase() == name.trim().to_lowercase()
}

/// With one byte for the end of a line, each record is read to its very end, and so its line can be told.
fn reader<R: Read>(text: R, delimiter: u8, end: u8) -> csv::Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .terminator(Terminator::Any(end))
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

/// The cells of `record`. The library takes a quote after a space for text, and parts such a cell at each delimiter.
fn cells(record: &StringRecord, delimiter: char) -> Vec<String> {
    let (mut cells, mut parts) = (Vec::new(), record.iter());
    while let Some(part) = parts.next() {
        let Some(quoted) = part.strip_prefix(' ').and_then(|part| part.trim_start().strip_prefix('"')) else {
            cells.push(part.to_owned());
            continue;
        };
        let mut cell = quoted.to_owned();
        while cell.matches('"').count() % 2 == 0
            && let Some(part) = parts.next()
        {
            cell = format!("{cell}{delimiter}{part}");
        }
        cells.push(cell.trim_end().strip_suffix('"').unwrap_or(&cell).replace("\"\"", "\""));
    }
    // Only the one that ends the line, since a quoted cell may end in another.
    cells.last_mut().filter(|last| last.ends_with('\r')).and_then(String::pop);
    cells
}

impl Table {
    /// Opens `file` at the first line that has a column for each of `wanted`, under one of its names.
    pub fn open(file: File, encoding: &'static Encoding, wanted: &[Vec<&str>]) -> Result<Self, String> {
        let mut text =
            DecodeReaderBytesBuilder::new().encoding(Some(encoding)).bom_override(true).build(file);
        let mut top = Vec::new();
        text.by_ref().take(TOP_BYTES).read_to_end(&mut top).map_err(|error| error.to_string())?;
        let end = if top.contains(&b'\n') { b'\n' } else { b'\r' };
        let is_heading = |cells: &[String]| {
            wanted.iter().all(|names| names.iter().any(|name| cells.iter().any(|cell| is_named(cell, name))))
        };
        let rows = |delimiter: u8| {
            let records = reader(&top[..], delimiter, end).into_records().map_while(Result::ok);
            records.map(move |record| cells(&record, delimiter.into()))
        };
        let Some(delimiter) =
            DELIMITERS.into_iter().find(|delimiter| rows(*delimiter).any(|row| is_heading(&row)))
        else {
            let first_lines = DELIMITERS.into_iter().flat_map(|delimiter| rows(delimiter).take(5));
            let widest = first_lines.min_by_key(|row| Reverse(row.len())).unwrap_or_default();
            return Err(no_heading(&top, wanted, &widest));
        };
        let text = Cursor::new(top).chain(text).chain(Cursor::new([end]));
        let text: Box<dyn Read> = Box::new(Quotes::new(text, delimiter, end));
        let mut table =
            Self { reader: reader(text, delimiter, end), delimiter: delimiter.into(), heading: Vec::new() };
        while !is_heading(&table.heading) {
            (_, table.heading) = table.read()?.ok_or("it has changed while it was read")?;
        }
        while table.heading.pop_if(|name| name.trim().is_empty()).is_some() {}
        Ok(table)
    }

    /// The column that has the first of `names` that any has.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>, String> {
        for name in names {
            let mut named = (0..self.heading.len()).filter(|column| is_named(&self.heading[*column], name));
            match (named.next(), named.next()) {
                (None, _) => {}
                (column, None) => return Ok(column),
                _ => return Err(format!("the heading has two columns named {name:?}; rename one")),
            }
        }
        Ok(None)
    }

    fn read(&mut self) -> Result<Option<(u64, Vec<String>)>, String> {
        let mut record = StringRecord::new();
        let is_read = self.reader.read_record(&mut record).map_err(|error| error.to_string())?;
        // Counted back from its end, since the library places a record where the blank lines before it begin.
        let position = self.reader.position();
        let line = (position.line() - 1).saturating_sub(record.as_slice().matches('\n').count() as u64);
        let line = line.max(position.record());
        Ok(is_read.then(|| (line, cells(&record, self.delimiter))))
    }

    /// The next row and its line, past blank ones and repeats of the heading.
    pub fn next_row(&mut self) -> Result<Option<(u64, Vec<String>)>, String> {
        let is_blank = |cells: &[String]| cells.iter().all(|cell| cell.trim().is_empty());
        while let Some((line, cells)) = self.read()? {
            if is_blank(&cells) || cells.starts_with(&self.heading) {
                continue;
            }
            let (found, wanted) = (cells.len(), self.heading.len());
            if cells.get(wanted..).is_some_and(is_blank) {
                return Ok(Some((line, cells)));
            }
            return Err(format!(
                "line {line} has {found} cells, and the heading {wanted}; remove it if it is no entry, and put a cell \
                 that holds {:?} in quotes",
                self.delimiter
            ));
        }
        Ok(None)
    }
}

fn no_heading(top: &[u8], wanted: &[Vec<&str>], widest: &[String]) -> String {
    if top.trim_ascii().is_empty() {
        return "it is empty".into();
    }
    if top.starts_with(b"PK\x03\x04") || top.contains(&0) {
        return "it is not text; save it as CSV, or name its encoding with --encoding".into();
    }
    let names = wanted.iter().map(|names| format!("{:?}", names[0])).collect::<Vec<_>>().join(" and ");
    let is_damaged = widest.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER));
    let flags = if is_damaged {
        "its encoding with --encoding"
    } else {
        "them with --id-column, --ref-column and their like"
    };
    format!("no line is a heading with the columns {names}, and it begins with {widest:?}; name {flags}")
}
