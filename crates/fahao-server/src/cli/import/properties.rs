//! A Java properties file, which keeps track of the keys that have been used.

use std::collections::BTreeMap;
use std::path::Path;

use fahao_core::{Result, error};
use java_properties::PropertiesIter;

pub struct Properties {
    unused: BTreeMap<String, String>,
    /// What could not be carried over, or needs a look.
    pub notes: Vec<String>,
}

impl Properties {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)
            .map_err(|error| error!(BadRequest, "cannot read {}: {error}", path.display()))?;
        let text = without_comments(&encoding_rs::UTF_8.decode(&bytes).0);
        let mut unused = BTreeMap::new();
        let read =
            PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8).read_into(|key, value| {
                unused.insert(key.trim().to_owned(), value.trim().to_owned());
            });
        read.map_err(|error| error!(BadRequest, "{} is no properties file: {error}", path.display()))?;
        Ok(Self { unused, notes: Vec::new() })
    }

    /// The value under the first of `spellings` that has one.
    pub fn take(&mut self, spellings: &[&str]) -> Option<String> {
        let values: Vec<_> = spellings
            .iter()
            .filter_map(|key| self.unused.remove(*key))
            .filter(|value| !value.is_empty())
            .collect();
        if values.iter().any(|value| value != &values[0]) {
            self.notes.push(format!("{} disagree; the first was used", spellings.join(" and ")));
        }
        if values.first().is_some_and(|value| value.contains("${") || value.starts_with("ENC(")) {
            self.notes.push(format!("{} holds a placeholder; write its real value in by hand", spellings[0]));
        }
        values.into_iter().next()
    }

    /// All notes, with one for the keys that nothing asked for.
    pub fn into_notes(mut self) -> Vec<String> {
        if !self.unused.is_empty() {
            let keys: Vec<_> = self.unused.into_keys().map(|key| key.escape_debug().to_string()).collect();
            self.notes
                .push(format!("not carried over, since fahao has no use for them: {}", keys.join(", ")));
        }
        self.notes
    }
}

/// Empties the comment lines. The parser reads escapes in them, as Java does not, and would fail on
/// a Windows path such as `C:\users`.
fn without_comments(text: &str) -> String {
    let mut is_continued = false;
    let lines = text.split_inclusive(['\r', '\n']).map(|piece| {
        let line = piece.trim_end_matches(['\r', '\n']);
        if !is_continued && line.trim_start().starts_with(['#', '!']) {
            return &piece[line.len()..];
        }
        if !line.is_empty() {
            is_continued = (line.len() - line.trim_end_matches('\\').len()) % 2 == 1;
        }
        piece
    });
    lines.collect()
}
