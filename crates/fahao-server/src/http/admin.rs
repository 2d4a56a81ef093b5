//! Looking at and changing sequences.

use fahao_core::definition::Definition;
use fahao_core::definition::change::Change;
use fahao_core::keys::KeyName;
use fahao_core::notation::Big;
use fahao_core::protocol::advance::Advance;
use fahao_core::{Code, Result, notation};
use fahao_node::{Created, Event, Filter, SequencePage, SequenceView, unnamed_zone};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

/// A JSON merge patch of a definition: the keys to set, with `null` for those to unset.
#[derive(Deserialize, JsonSchema)]
pub struct Patch(#[schemars(schema_with = "patch_schema")] serde_json::Value);

/// In a merge patch `null` removes any key, even one that is not there.
fn patch_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Definition::json_schema(generator);
    let removal = json!({"type": "null"});
    if let Some(Value::Object(keys)) = schema.get_mut("properties") {
        keys.values_mut().for_each(|key| *key = json!({"anyOf": [key, removal]}));
    }
    schema.insert("additionalProperties".into(), removal);
    schema
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveBody {
    /// The name of the store to move to.
    store: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdoptBody {
    /// The worker number of a Leaf node that is dead for good.
    worker: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RedateBody {
    /// A number above all that were issued today. Needed only if fahao has no record of that.
    from: Option<Big>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "the handler reads the two apart, which gives better errors")]
pub struct AdvanceBody {
    /// In a keyed sequence, the one key to raise. Without it, all are.
    key: Option<String>,
    #[serde(flatten)]
    advance: Advance,
}

pub async fn list(call: &Call<'_>) -> Outcome {
    let limit = call.limit()?;
    let (after, search) = (call.after()?, call.query("search")?.unwrap_or_default());
    let filter = Filter { search: &search, in_use: call.switch("in_use")?, retired: call.switch("retired")? };
    let (report, viewer) = (&call.node().report, call.viewer());
    if let Some(name) = call.query("name")? {
        let sequences = match report.describe(&name, viewer).await {
            _ if !viewer.may_see(&name, false) => Vec::new(),
            Err(error) if error.code() == Code::UnknownSequence => Vec::new(),
            found => vec![found?],
        };
        return Ok(Reply::json(&SequencePage { sequences, ..SequencePage::default() }));
    }
    Ok(Reply::json(&report.list(&after, filter, limit, viewer).await))
}

pub async fn show(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&view(call).await?))
}

async fn view(call: &Call<'_>) -> Result<SequenceView> {
    call.node().report.describe(call.name(), call.viewer()).await
}

pub async fn create(call: &Call<'_>) -> Outcome {
    // Read as a definition first, for its better errors. The keys tell what the request leaves out.
    let definition = call.body::<Definition>()?;
    let created = call.node().admin.create(call.name(), call.body()?).await?;
    let mut view =
        SequenceView { revived: (created == Created::Revived).then_some(true), ..view(call).await? };
    view.troubles.extend(unnamed_zone(&definition).filter(|_| created == Created::New));
    Ok(Reply { status: if created == Created::Unchanged { 200 } else { 201 }, ..Reply::json(&view) })
}

pub async fn patch(call: &Call<'_>) -> Outcome {
    call.node()
        .admin
        .patch_from(call.name(), &call.body::<Patch>()?.0, call.query("revision")?.as_deref())
        .await?;
    show(call).await
}

pub async fn retire(call: &Call<'_>) -> Outcome {
    call.node().admin.retire(call.name()).await?;
    show(call).await
}

pub async fn advance(call: &Call<'_>) -> Outcome {
    let (admin, mut keys) = (&call.node().admin, call.body::<Map<String, Value>>()?);
    let key: Option<String> = notation::from_value(keys.remove("key").unwrap_or_default())?;
    let (database, advance) = (call.database()?.into(), notation::from_value(keys.into())?);
    let named = key.as_ref().map(|key| KeyName::new(database, key.as_bytes())).transpose()?;
    let (from, advanced) = match &named {
        Some(key) => {
            let before = call.generator().await?.look_up_key(key).await;
            (before.ok().map(|key| Big(key.last + 1)), admin.advance_key(call.name(), key, advance).await?)
        }
        None => {
            let before = view(call).await?.counters.into_iter().flatten().filter_map(|counter| counter.value);
            (before.max(), admin.advance(call.name(), advance).await?)
        }
    };
    let mut changes = vec![Change::new("next", from, advanced.floor)];
    if let Advance::By(margin) = advance {
        changes.push(Change::new("by", (), margin));
    }
    call.note(Event { key, changes, ..Event::default() });
    Ok(Reply::json(&advanced))
}

pub async fn advance_all(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&call.node().admin.advance_all(call.body()?).await?))
}

pub async fn lift(call: &Call<'_>) -> Outcome {
    call.node().admin.lift(call.name()).await?;
    show(call).await
}

pub async fn relocate(call: &Call<'_>) -> Outcome {
    call.node().admin.relocate(call.name(), &call.body::<MoveBody>()?.store).await?;
    show(call).await
}

pub async fn abort_move(call: &Call<'_>) -> Outcome {
    call.node().admin.abort_move(call.name()).await?;
    show(call).await
}

pub async fn redate(call: &Call<'_>) -> Outcome {
    call.node().admin.redate(call.name(), call.body::<RedateBody>()?.from.map(|from| from.0)).await?;
    show(call).await
}

pub async fn accept_clock(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&call.node().admin.accept_clock().await?))
}

pub async fn adopt(call: &Call<'_>) -> Outcome {
    call.node().admin.adopt(call.name(), call.body::<AdoptBody>()?.worker).await?;
    show(call).await
}

pub async fn preview(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&call.node().report.preview(&call.body()?)?))
}
