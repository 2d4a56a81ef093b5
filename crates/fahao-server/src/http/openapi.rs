//! The OpenAPI document, from the table of routes and the types that they take and give.

use fahao_core::delivery::Problem;
use fahao_core::limits::MAX_NAME_CHARS;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{JSON, PROBLEM, Reply};
use super::route::{Outcome, Parameter, Route};
use super::routes::ROUTES;

pub async fn document(_: &Call<'_>) -> Outcome {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let (mut generator, mut paths) = (settings.into_generator(), json!({}));
    for route in ROUTES {
        paths[route.path][route.method.to_lowercase()] = operation(route, &mut generator);
    }
    Ok(Reply::json(&json!({
        "openapi": "3.1.0",
        "info": {
            "title": "fahao",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Unique IDs. Leaf's and TinyID's routes are served too, as those systems describe them.",
            "license": {"name": "MIT", "identifier": "MIT"},
        },
        "paths": paths,
        "components": {
            "schemas": generator.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })))
}

fn operation(route: &Route, generator: &mut SchemaGenerator) -> Value {
    let parts = route.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = parts.map(|name| {
        let (schema, example) = match name {
            "name" => (json!({"type": "string", "minLength": 1, "maxLength": MAX_NAME_CHARS}), "default"),
            _ => (json!({"type": "string"}), "1"),
        };
        json!({"name": name, "in": "path", "required": true, "schema": schema, "example": example})
    });
    let in_query = route.query.iter().map(|(name, parameter, description)| {
        let schema = match parameter {
            Parameter::Text => json!({"type": "string"}),
            Parameter::Switch => json!({"type": "boolean"}),
            Parameter::Number(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        };
        json!({"name": name, "in": "query", "description": description, "schema": schema})
    });

    let mut content = json!({});
    if route.reply.is_none() || route.id == "draw" {
        content["text/plain"] = json!({"schema": {"type": "string"}});
    }
    if route.id == "list_entries" {
        content["text/csv"] = json!({"schema": {"type": "string"}});
    }
    if let Some(reply) = route.reply {
        content[JSON] = json!({"schema": reply(generator)});
    }
    let id = match route.id {
        "draw" => format!("draw_by_{}", route.method.to_lowercase()),
        id => id.into(),
    };
    let mut operation = json!({
        "operationId": id,
        "summary": route.summary,
        "parameters": in_path.chain(in_query).collect::<Vec<_>>(),
        "security": if route.need.may_be_open() { json!([{}, {"token": []}]) } else { json!([{"token": []}]) },
        "x-role": route.need.role(),
        "responses": {
            "2XX": {"description": "Done. The status is 201 if something was created.", "content": content},
            "default": {"description": "Refused.", "content": {PROBLEM: {"schema": generator.subschema_for::<Problem>()}}},
        },
    });
    if let Some(body) = route.body {
        operation["requestBody"] = json!({"required": true, "content": {JSON: {"schema": body(generator)}}});
    }
    operation
}
