//! Printing for people: aligned tables, in which users' text cannot steer the terminal.

use std::fmt::Display;
use std::io::Write;

use comfy_table::{Table, presets};
use fahao_core::{Result, error, refuse};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

/// Prints a line. A reader that has gone, as with `| head`, is no error.
pub fn print(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// Prints `reply` as JSON, or else as `for_people` makes it.
pub fn show(as_json: bool, reply: &Value, for_people: impl FnOnce(&Value) -> String) {
    print(if as_json { format!("{reply:#}") } else { for_people(reply) });
}

/// A bar on standard error, if that is a terminal. Without a `length` it only shows that work goes on.
pub fn progress_bar(length: Option<u64>) -> ProgressBar {
    let template =
        if length.is_some() { "{wide_bar} {percent}%  {msg}" } else { "{spinner} {elapsed_precise}  {msg}" };
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    length
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Asks `question` on standard error, and fails unless the answer is yes.
pub fn confirm(question: &str) -> Result<()> {
    eprint!("{question} [y/N] ");
    _ = std::io::stderr().flush();
    let answer = std::io::stdin().lines().next().and_then(std::io::Result::ok).unwrap_or_default();
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        refuse!(BadRequest, "the store stays as it is; answer y, or pass --yes");
    }
    Ok(())
}

/// A JSON value as it stands in a cell.
pub fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => format!("{:.1}", number.as_f64().unwrap_or_default()),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(cell).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    };
    text.chars()
        .map(|symbol| if symbol.is_control() { symbol.escape_default().to_string() } else { symbol.into() })
        .collect()
}

/// A key with its old and its new value.
pub fn change(change: &Value) -> String {
    let [key, from, to] = ["key", "from", "to"].map(|part| cell(&change[part]));
    if change["from"].is_null() { format!("{key} = {to}") } else { format!("{key}: {from} -> {to}") }
}

pub fn aligned(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A table of `items`, with a heading and a JSON pointer for each column.
pub fn table(columns: &[(&str, &str)], items: &Value) -> String {
    let row = |item: &Value| {
        columns.iter().map(|(_, pointer)| cell(item.pointer(pointer).unwrap_or(&Value::Null))).collect()
    };
    let heading = columns.iter().map(|(heading, _)| (*heading).into()).collect();
    aligned([heading].into_iter().chain(items.as_array().into_iter().flatten().map(row)))
}

/// The keys of `object` that `shown` allows, one a row.
pub fn pairs(object: &Value, shown: impl Fn(&str) -> bool) -> Vec<Vec<String>> {
    let entries = object.as_object().into_iter().flatten().filter(|(key, _)| shown(key));
    entries.map(|(key, value)| vec![key.clone(), cell(value)]).collect()
}

/// Fails with `summary` and the reasons, if `reply` has any sequence under `skipped`.
pub fn check_none_skipped(reply: &Value, summary: &str) -> Result<()> {
    let skipped = reply["skipped"].as_array().into_iter().flatten();
    let reasons: String =
        skipped.map(|one| format!("\n  {}: {}", one["sequence"], cell(&one["detail"]))).collect();
    if reasons.is_empty() { Ok(()) } else { Err(error!(Conflict, "{summary}:{reasons}")) }
}
