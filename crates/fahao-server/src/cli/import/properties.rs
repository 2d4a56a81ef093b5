//! A Spring application's settings, which keep track of the keys that have been used.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fahao_core::{Result, error};
use java_properties::PropertiesIter;

use super::placeholders::{Filler, variable};
use super::yaml;

/// Keys and values, in the order of the file.
pub type Pairs = Vec<(String, String)>;

const ACTIVE_PROFILES: &str = "spring.profiles.active";
const DEFAULT_PROFILE: &str = "default";
/// The keys that confine a YAML document to some profiles.
const ON_PROFILE: [&str; 2] = ["spring.profiles", "spring.config.activate.on-profile"];

struct Entry {
    key: String,
    value: String,
    is_used: Cell<bool>,
}

#[derive(Default)]
pub struct Properties {
    /// By [`relaxed`] key.
    entries: BTreeMap<String, Entry>,
    pub is_yaml: bool,
    /// What could not be carried over, or needs a look.
    pub notes: Vec<String>,
}

/// Spring takes `context-path`, `contextPath` and `context_path` for one key.
fn relaxed(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yml") || end.eq_ignore_ascii_case("yaml"))
}

/// The documents of a file: YAML if its name ends in `.yml` or `.yaml`, and Java properties otherwise.
fn documents(path: &Path) -> Result<Vec<Pairs>> {
    let file = path.display();
    let bytes = std::fs::read(path).map_err(|error| error!(BadRequest, "cannot read {file}: {error}"))?;
    let (text, mut pairs) = (encoding_rs::UTF_8.decode(&bytes).0, Pairs::new());
    if is_yaml(path) {
        return yaml::documents(&text).map_err(|error| error!(BadRequest, "{file} is no YAML: {error}"));
    }
    PropertiesIter::new_with_encoding(without_comments(&text).as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| pairs.push((key.trim().into(), value.trim().into())))
        .map_err(|error| error!(BadRequest, "{file} is no properties file: {error}"))?;
    Ok(vec![pairs])
}

/// The profiles that `document` is confined to, if it is.
fn condition(document: &Pairs) -> Option<&String> {
    let is_condition = |key| ON_PROFILE.iter().any(|condition| relaxed(condition) == relaxed(key));
    document.iter().find(|(key, _)| is_condition(key)).map(|(_, profiles)| profiles)
}

/// The files beside `path` with the name `stem`, the one that wins last.
fn beside(path: &Path, stem: &str) -> Vec<PathBuf> {
    let named = |end| path.with_file_name(format!("{stem}.{end}"));
    ["yaml", "yml", "properties"].into_iter().map(named).filter(|file| file.is_file()).collect()
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

impl Properties {
    /// Reads `path` with the files of its active profiles. A profile's own file is read over the one that it belongs to.
    pub fn read(path: &Path) -> Result<Self> {
        let own = stem(path);
        let base = |(at, _)| Some((beside(path, &own[..at]).pop()?, &own[at + 1..]));
        let Some((base, profile)) = own.match_indices('-').find_map(base).filter(|_| path.is_file()) else {
            return Self::read_base(path, None);
        };
        let mut properties = Self::read_base(&base, Some(profile))?;
        properties.notes.push(format!("this is the file of a profile, so {} was read first", base.display()));
        Ok(properties)
    }

    /// Reads `path`, and over that the file of each active profile, of which the `chosen` one is one.
    fn read_base(path: &Path, chosen: Option<&str>) -> Result<Self> {
        let (mut properties, own) = (Self { is_yaml: is_yaml(path), ..Self::default() }, documents(path)?);
        for (key, value) in own.iter().filter(|document| condition(document).is_none()).flatten() {
            properties.add(key, value);
        }
        let in_file = properties.take(&[ACTIVE_PROFILES]);
        let active = variable(ACTIVE_PROFILES).or(in_file).unwrap_or(DEFAULT_PROFILE.into());
        let mut active: Vec<_> = active.split(',').map(str::trim).collect();
        // One that is not active takes the place of those that are, as if the application were started with it.
        if let Some(chosen) = chosen.filter(|chosen| !active.contains(chosen)) {
            active = vec![chosen];
        }
        properties.add_documents(&own, &active);
        for profile in &active {
            let files = beside(path, &format!("{}-{profile}", stem(path)));
            if files.is_empty() && *profile != DEFAULT_PROFILE {
                properties
                    .notes
                    .push(format!("the profile {profile:?} is active, and has no file beside this one"));
            }
            for file in files {
                properties.add_documents(&documents(&file)?, &active);
                properties.is_yaml |= is_yaml(&file);
                properties
                    .notes
                    .push(format!("the profile {profile:?} is active, so {} was read too", file.display()));
            }
        }
        for key in ON_PROFILE.iter().chain([&ACTIVE_PROFILES]) {
            properties.raw(key);
        }
        Ok(properties)
    }

    fn add(&mut self, key: &str, value: &str) {
        self.entries
            .insert(relaxed(key), Entry { key: key.into(), value: value.into(), is_used: false.into() });
    }

    /// Adds the documents that hold for every profile or for an `active` one. A later one wins.
    fn add_documents(&mut self, documents: &[Pairs], active: &[&str]) {
        let is_active = |profile: &str| active.contains(&profile.trim());
        let holds = |profile: &str| {
            profile.trim().strip_prefix('!').map_or(is_active(profile), |other| !is_active(other))
        };
        for document in documents {
            match condition(document) {
                Some(profiles) if !profiles.split(',').any(holds) => self.notes.push(format!(
                    "the document for the profile {profiles:?} was left out; set SPRING_PROFILES_ACTIVE to use it"
                )),
                _ => document.iter().for_each(|(key, value)| self.add(key, value)),
            }
        }
    }

    fn raw(&self, key: &str) -> Option<String> {
        let entry = self.entries.get(&relaxed(key))?;
        entry.is_used.set(true);
        Some(entry.value.clone())
    }

    /// The value under the first of `spellings` that has one, with its placeholders filled.
    pub fn take(&mut self, spellings: &[&str]) -> Option<String> {
        let (mut values, mut notes) = (Vec::new(), Vec::new());
        for key in spellings {
            let in_file = |name: &str| self.raw(name);
            let mut filler = Filler::new(&in_file);
            let value = self.raw(key).map(|value| filler.fill(&value)).unwrap_or_default();
            notes.extend(filler.sources.iter().map(|source| format!("in {key}, {source}")));
            if value.contains("${") || value.starts_with("ENC(") {
                notes.push(format!("{key} holds a placeholder; write its real value in by hand"));
            }
            values.extend(Some(value).filter(|value| !value.is_empty()));
        }
        if values.iter().any(|value| value != &values[0]) {
            notes.push(format!("{} disagree; the first was used", spellings.join(" and ")));
        }
        self.notes.extend(notes);
        values.into_iter().next()
    }

    /// All notes, with one for the keys that nothing asked for.
    pub fn into_notes(mut self) -> Vec<String> {
        let unused = self.entries.values().filter(|entry| !entry.is_used.get());
        let keys: Vec<_> = unused.map(|entry| entry.key.escape_debug().to_string()).collect();
        if !keys.is_empty() {
            self.notes.push(format!("these keys were not used: {}", keys.join(", ")));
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
