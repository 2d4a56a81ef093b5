//! Listing, creating and revoking tokens.

use fahao_core::definition::change::{self, Change};
use fahao_node::{Event, TokenView};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, json};

use super::call::Call;
use super::reply::Reply;
use super::route::Outcome;

#[derive(Serialize, JsonSchema)]
pub struct TokenList {
    tokens: Vec<TokenView>,
}

pub async fn own_token(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&call.caller.rights().map(TokenView::from)))
}

pub async fn list_tokens(call: &Call<'_>) -> Outcome {
    Ok(Reply::json(&TokenList { tokens: call.node().tokens.list().await? }))
}

pub async fn create_token(call: &Call<'_>) -> Outcome {
    let token = call.node().tokens.create(call.body()?).await?;
    let TokenView { name, role, sequences, expires, quota, .. } = &token;
    let rights = json!({"role": role, "sequences": sequences, "expires": expires, "quota": quota});
    let mut changes = change::between(&Map::new(), rights.as_object().unwrap_or(&Map::new()));
    changes.retain(|change| !change.to.is_null());
    call.note(Event { subject: Some(name.clone()), changes, ..Event::default() });
    Ok(Reply { status: 201, ..Reply::json(&token) })
}

pub async fn revoke_token(call: &Call<'_>) -> Outcome {
    let token = call.node().tokens.revoke(call.name()).await?;
    call.note(Event { changes: vec![Change::new("role", token.role, ())], ..Event::default() });
    Ok(Reply::json(&token))
}
