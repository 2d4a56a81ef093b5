//! A file of entries, as an earlier system has exported it or a spreadsheet has saved it.

mod dates;
mod quotes;
mod table;

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::Path;

use encoding_rs::Encoding;
use fahao_core::notation::Big;
use fahao_core::protocol::ledger::Claim;
use fahao_core::{Error, Result, error};

use self::dates::{Dates, Order};
use self::table::Table;
use crate::spreadsheet::{Rounding, damage, from_cell};

/// The reason of a void for which the file has none.
const NO_REASON: &str = "it was void in the file that it came from";

#[derive(clap::Args)]
#[command(next_help_heading = "The file")]
pub struct Layout {
    /// The column of IDs [default: id]
    #[arg(long, value_name = "NAME")]
    id_column: Option<String>,
    /// The column of references [default: ref, or reference]
    #[arg(long, value_name = "NAME")]
    ref_column: Option<String>,
    /// The column of keys [default: key, if there is one]
    #[arg(long, value_name = "NAME")]
    key_column: Option<String>,
    /// The column of dates [default: date, if there is one]
    #[arg(long, value_name = "NAME")]
    date_column: Option<String>,
    /// The column with the number of each ID that is in another format [default: the ID's last digits]
    #[arg(long, value_name = "NAME")]
    number_column: Option<String>,
    /// How to read a date such as 03/04/2026 [default: as the file's other dates show]
    #[arg(long, value_name = "ORDER")]
    date_order: Option<Order>,
    /// The encoding of a file without a byte order mark, such as gbk or windows-1252
    #[arg(long, value_name = "NAME", default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,
}

fn encoding(name: &str) -> std::result::Result<&'static Encoding, &'static str> {
    Encoding::for_label(name.as_bytes()).ok_or("use a name that browsers know, such as gbk or windows-1252")
}

/// Where in a row each part of an entry is.
struct Columns {
    id: Option<usize>,
    reference: Option<usize>,
    key: Option<usize>,
    date: Option<usize>,
    number: Option<usize>,
    state: Option<usize>,
    reason: Option<usize>,
}

impl Layout {
    fn open(&self, path: &Path) -> std::result::Result<(Table, Columns), String> {
        let flags =
            [&self.id_column, &self.ref_column, &self.key_column, &self.date_column, &self.number_column];
        let defaults: [&[&str]; 5] = [&["id"], &["ref", "reference"], &["key"], &["date"], &[]];
        let names: Vec<Vec<&str>> = (flags.iter().zip(defaults))
            .map(|(flag, default)| flag.as_deref().map_or(default.into(), |name| vec![name]))
            .collect();
        let needed = (0..names.len()).filter(|index| *index < 2 || flags[*index].is_some());
        let needed: Vec<_> = needed.map(|index| names[index].clone()).collect();
        let table =
            Table::open(File::open(path).map_err(|error| error.to_string())?, self.encoding, &needed)?;
        let [id, reference, key, date, number] = [0, 1, 2, 3, 4].map(|index| table.column(&names[index]));
        let (state, reason) = (table.column(&["state"])?, table.column(&["reason"])?);
        Ok((
            table,
            Columns {
                id: id?,
                reference: reference?,
                key: key?,
                date: date?,
                number: number?,
                state,
                reason,
            },
        ))
    }
}

impl Columns {
    /// The entry in a row. Its date is left as it was written.
    fn claim(&self, cells: &[String]) -> std::result::Result<Claim, String> {
        let raw = |column: Option<usize>| column.map_or("", |column| &cells[column]);
        let text = |column: Option<usize>| match damage(raw(column).trim()) {
            Some(damage) => Err(format!("{:?} {damage}", raw(column).trim())),
            None => Ok(Some(from_cell(raw(column))).filter(|text| !text.is_empty())),
        };
        let is_void = raw(self.state).trim().eq_ignore_ascii_case("void");
        let (id, reference) = (text(self.id)?, text(self.reference)?);
        let Some(id) = id else {
            return Err("it has no ID; remove the row if it is no entry, such as a total".into());
        };
        if reference.is_none() && !is_void {
            return Err(format!(
                "{id:?} has an empty reference; fill that in, or remove the row if it is no entry, such as a total"
            ));
        }
        let number = |text: String| text.parse().map(Big).map_err(|_| format!("{text:?} is no whole number"));
        let reason = if is_void { text(self.reason)?.or(Some(NO_REASON.into())) } else { None };
        Ok(Claim {
            id,
            reference,
            key: text(self.key)?,
            date: text(self.date)?,
            number: text(self.number)?.map(number).transpose()?,
            void: reason,
            line: None,
        })
    }
}

/// The entries of a file, all of which could be read. They wait on the disk, so they take no memory and cannot change.
pub struct Entries {
    name: String,
    spool: File,
    dates: Dates,
    pub count: u64,
}

fn spooling(error: impl std::fmt::Display) -> Error {
    error!(Unavailable, "a temporary file has failed: {error}; set TMPDIR to a folder with room")
}

impl Entries {
    /// Reads all of `path`. An entry without a key gets `key`.
    pub fn read(path: &Path, layout: &Layout, key: Option<&str>) -> Result<Self> {
        let name = path.display().to_string();
        let failed = |cause: String| error!(BadRequest, "{name}: {cause}");
        let (mut table, columns) = layout.open(path).map_err(failed)?;
        let mut spool = BufWriter::new(tempfile::tempfile().map_err(spooling)?);
        let (mut dates, mut count) = (Dates::new(layout.date_order), 0);
        let texts = [columns.id, columns.reference, columns.key].into_iter().flatten();
        let mut roundings: Vec<_> = texts.map(|column| (column, Rounding::default())).collect();
        while let Some((line, cells)) = table.next_row().map_err(failed)? {
            let at_line = |cause| failed(format!("line {line}: {cause}"));
            let mut claim = Claim { line: Some(line), ..columns.claim(&cells).map_err(at_line)? };
            match (&claim.key, key) {
                (Some(own), Some(key)) if own != key => {
                    return Err(at_line(format!(
                        "its key is {own:?}, and --key is {key:?}; leave --key out"
                    )));
                }
                (None, Some(key)) => claim.key = Some(key.into()),
                _ => {}
            }
            claim.date.as_deref().map_or(Ok(()), |date| dates.learn(date)).map_err(at_line)?;
            roundings.iter_mut().for_each(|(column, rounding)| rounding.note(line, cells[*column].trim()));
            serde_json::to_writer(&mut spool, &claim).map_err(spooling)?;
            count += 1;
        }
        roundings.into_iter().try_for_each(|(_, rounding)| rounding.check()).map_err(failed)?;
        if count == 0 {
            return Err(failed("it has no entries below its heading".into()));
        }
        spool.flush().map_err(spooling)?;
        let entries = Self { spool: spool.into_inner().map_err(spooling)?, name, dates, count };
        entries.claims()?.try_for_each(|claim| claim.map(drop))?;
        Ok(entries)
    }

    /// `error`, which may name a line, with the name of the file.
    pub fn blame(&self, error: Error) -> Error {
        let is_about_a_line = error.message().starts_with("line ");
        if is_about_a_line {
            Error::new(error.code(), format!("{}: {}", self.name, error.message()))
        } else {
            error
        }
    }

    /// All, in the order of the file. Only one such walk may be under way.
    pub fn claims(&self) -> Result<impl Iterator<Item = Result<Claim>>> {
        (&self.spool).rewind().map_err(spooling)?;
        let with_date = |claim: serde_json::Result<Claim>| {
            let claim = claim.map_err(spooling)?;
            let date = claim.date.as_deref().map(|text| self.dates.read(text)).transpose();
            let at_line = |cause| self.blame(error!(BadRequest, "line {}: {cause}", claim.line.unwrap_or(0)));
            Ok(Claim { date: date.map_err(at_line)?.map(|date| date.to_string()), ..claim })
        };
        Ok(serde_json::Deserializer::from_reader(BufReader::new(&self.spool)).into_iter().map(with_date))
    }
}
