//! The names, types and labels of the metrics.

use fahao_testkit::Node;

use super::Facts;

/// Figures that a node learns in the background, some time after a sequence's first ID.
const LATE: [&str; 2] = ["\nfahao_free_slots{", "\nfahao_runway_seconds{"];

/// The error is a page on which some figures are still missing.
pub fn facts(node: &Node) -> Result<Facts, String> {
    node.id("default");
    node.id("snowflake");
    let page = node.get("/metrics").ok().body;
    if !LATE.iter().all(|sample| page.contains(sample)) {
        return Err(page);
    }

    let mut facts = Facts::new();
    for line in page.lines() {
        if let Some((name, kind)) = line.strip_prefix("# TYPE ").and_then(|rest| rest.split_once(' ')) {
            facts.insert(format!("metric {name} is a {kind}"));
        } else if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            for (label, _) in labels.split(',').filter_map(|pair| pair.split_once('=')) {
                facts.insert(format!("metric {name} has the label {label}"));
            }
        }
    }
    Ok(facts)
}
