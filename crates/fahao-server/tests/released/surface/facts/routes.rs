//! Routes, their parameters, and the fields that they take and give, from the OpenAPI document.

use fahao_testkit::Node;
use serde_json::Value;

use super::Facts;

pub fn facts(node: &Node) -> Facts {
    let document = node.get("/openapi.json").ok().json();
    let mut reader = Reader { document: &document, facts: Facts::new() };
    for (path, methods) in members(&document["paths"]) {
        for (method, operation) in members(methods) {
            reader.operation(&format!("{} {path}", method.to_uppercase()), operation);
        }
    }
    reader.facts
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// JSON Schema often allows one value in place of a list.
fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}

struct Reader<'a> {
    document: &'a Value,
    facts: Facts,
}

impl Reader<'_> {
    fn operation(&mut self, route: &str, operation: &Value) {
        self.facts.insert(route.into());
        for parameter in each(&operation["parameters"]) {
            let [place, name] = ["in", "name"].map(|key| parameter[key].as_str().unwrap());
            self.schema(&format!("{route} {place} {name}"), &parameter["schema"]);
        }
        self.body(&format!("{route} takes"), &operation["requestBody"]);
        self.body(&format!("{route} gives"), &operation["responses"]["2XX"]);
        self.body("a refusal gives", &operation["responses"]["default"]);
    }

    fn body(&mut self, place: &str, body: &Value) {
        for (media_type, content) in members(&body["content"]) {
            self.schema(&format!("{place} {media_type} "), &content["schema"]);
        }
    }

    /// Follows references, since the names of schemas never reach the wire.
    fn schema(&mut self, place: &str, schema: &Value) {
        if let Some(reference) = schema["$ref"].as_str() {
            self.schema(place, self.document.pointer(reference.trim_start_matches('#')).unwrap());
        }
        for name in each(&schema["type"]).iter().filter_map(Value::as_str).filter(|name| *name != "null") {
            self.facts.insert(format!("{} is {name}", place.trim_end()));
        }
        for value in each(&schema["enum"]).iter().chain(each(&schema["const"])) {
            self.facts.insert(format!("{} may be {value}", place.trim_end()));
        }
        for (name, field) in members(&schema["properties"]) {
            self.schema(&format!("{place}.{name}"), field);
        }
        for (key, step) in
            [("items", "[]"), ("additionalProperties", ".*"), ("allOf", ""), ("anyOf", ""), ("oneOf", "")]
        {
            for inner in each(&schema[key]) {
                self.schema(&format!("{place}{step}"), inner);
            }
        }
    }
}
