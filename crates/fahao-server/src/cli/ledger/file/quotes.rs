//! Refusing a quote that is left open. The CSV library would take the next rows for the text of its cell.

use std::io::{self, Read};

#[derive(Clone, Copy)]
enum Place {
    CellStart,
    Plain,
    /// In quotes that were opened on this line,
    Quoted(u64),
    /// and just after another, which ends them unless it is doubled.
    AfterQuote(u64),
}

/// Passes CSV on, and fails at a cell of several lines whose quotes do not end with it.
pub struct Quotes<R> {
    text: R,
    delimiter: u8,
    end: u8,
    line: u64,
    place: Place,
}

fn left_open(line: u64) -> io::Error {
    io::Error::other(format!("line {line} opens a quote that takes in the next row; close it, or remove it"))
}

impl<R> Quotes<R> {
    /// For `text` whose lines `end` with that byte.
    pub fn new(text: R, delimiter: u8, end: u8) -> Self {
        Self { text, delimiter, end, line: 1, place: Place::CellStart }
    }

    fn after(&self, byte: u8) -> io::Result<Place> {
        Ok(match (self.place, byte) {
            (Place::Quoted(since), b'"') => Place::AfterQuote(since),
            (Place::Quoted(since), _) | (Place::AfterQuote(since), b'"') => Place::Quoted(since),
            (Place::CellStart, b'"') => Place::Quoted(self.line),
            _ if byte == self.delimiter || byte == self.end => Place::CellStart,
            (Place::AfterQuote(since), _) if since < self.line && !byte.is_ascii_whitespace() => {
                return Err(left_open(since));
            }
            _ => Place::Plain,
        })
    }
}

impl<R: Read> Read for Quotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        for byte in &buffer[..length] {
            self.place = self.after(*byte)?;
            self.line += u64::from(*byte == self.end);
        }
        match self.place {
            Place::Quoted(since) if length == 0 => Err(left_open(since)),
            _ => Ok(length),
        }
    }
}
