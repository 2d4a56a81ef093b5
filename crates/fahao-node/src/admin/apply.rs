//! Making a sequence just what a file says, and telling how it differs from that.

use fahao_core::definition::Definition;
use fahao_core::definition::change::{self, Change};
use fahao_core::limits::check_name;
use fahao_core::plan::Plan;
use fahao_core::record::{Phase, SequenceRecord};
use fahao_core::{Error, Result};
use serde_json::{Map, Value};

use super::Admin;

/// What an operator can change of a sequence: the keys of its definition, whether it is retired, and its move.
pub type Settings = Map<String, Value>;

/// How a sequence differs from a definition.
pub struct Comparison {
    /// From what it has to what the definition says.
    pub changes: Vec<Change>,
    /// Why it cannot be made so, if it cannot.
    pub refusal: Option<Error>,
}

fn settings(record: &SequenceRecord) -> Settings {
    let mut settings = change::keys(&record.effective());
    settings.extend((record.phase == Phase::Retired).then(|| ("retired".into(), true.into())));
    settings.extend(record.moving.iter().map(|moving| ("moving_to".into(), moving.to.store.clone().into())));
    settings
}

/// `record` as `definition` would have it.
fn redefined(record: &SequenceRecord, definition: &Definition) -> SequenceRecord {
    let definition = change::with_zone_of(&record.definition, definition.clone());
    SequenceRecord { definition, phase: Phase::Live, ..record.clone() }
}

/// The merge patch that makes `changes`.
fn patch(changes: &[Change]) -> Value {
    let of_definition = changes.iter().filter(|change| change.key != "retired");
    let key = |Change { key, from, to }: &Change| {
        let mut value = to.clone();
        if let (Some(old), Some(new)) = (from.as_object(), value.as_object_mut()) {
            old.keys().for_each(|key| _ = new.entry(key).or_insert(Value::Null));
        }
        (key.clone(), value)
    };
    Value::Object(of_definition.map(key).collect())
}

impl Admin {
    /// The settings of `name`; none if there is no such sequence.
    pub async fn settings(&self, name: &str) -> Result<Settings> {
        check_name(name)?;
        Ok(self.catalog.refresh(name).await?.map(|record| settings(&record)).unwrap_or_default())
    }

    /// The same as this node knows them, with the changes that it has made.
    pub fn known_settings(&self, name: &str) -> Settings {
        self.catalog.known(name).map(|record| settings(&record)).unwrap_or_default()
    }

    /// How `name` differs from `definition`, in which a key that is left out means its default.
    pub async fn compare(&self, name: &str, definition: &Definition) -> Result<Comparison> {
        check_name(name)?;
        Plan::new(definition)?;
        let Some(record) = self.catalog.refresh(name).await? else {
            let changes = change::between(&Settings::new(), &change::keys(definition));
            return Ok(Comparison { changes, refusal: None });
        };
        let changes = change::between(&settings(&record), &settings(&redefined(&record, definition)));
        Ok(Comparison { refusal: (*record).clone().patch(&patch(&changes)).err(), changes })
    }

    /// Creates, revives or changes `name`, so that it is just `definition`. Returns what that took.
    pub async fn apply(&self, name: &str, definition: &Definition) -> Result<Vec<Change>> {
        let Comparison { changes, refusal } = self.compare(name, definition).await?;
        refusal.map_or(Ok(()), Err)?;
        match self.catalog.refresh(name).await? {
            None => _ = self.create(name, change::keys(definition)).await?,
            Some(_) if changes.is_empty() => {}
            Some(record) => {
                self.redefine(name, &record, &patch(&changes), super::define::revive).await?;
                self.catalog.live(name).await?;
            }
        }
        Ok(changes)
    }
}
