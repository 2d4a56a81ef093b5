//! The commands and configurations that the README and the docs show.

use std::path::{Path, PathBuf};
use std::process::Command;

use fahao_testkit::{ADMIN_TOKEN, Node};

use crate::common::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn pages() -> Vec<(PathBuf, String)> {
    let pages_in = |dir: PathBuf| {
        let paths = dir.read_dir().unwrap().map(|file| file.unwrap().path());
        let pages = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
        some(&format!("page in {}", dir.display()), pages)
    };
    let folders =
        ["", "docs", "docs/internals", "docs/zh", "clients/java"].map(|folder| Path::new(ROOT).join(folder));
    let paths = folders.into_iter().flat_map(pages_in);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The items, of which there must be some: a loop over nothing would pass whatever the docs say.
#[track_caller]
pub fn some<T>(what: &str, items: impl IntoIterator<Item = T>) -> Vec<T> {
    let items: Vec<T> = items.into_iter().collect();
    assert!(!items.is_empty(), "found no {what} to check");
    items
}

/// The blocks in this language, from all pages.
#[track_caller]
fn all_blocks(language: &str) -> Vec<String> {
    let pages = pages();
    some(
        &format!("{language} block"),
        pages.iter().flat_map(|(_, page)| blocks(page, language)).map(String::from),
    )
}

/// What a line of shell prints, with the node in place of the default ports.
fn shell(node: &Node, line: &str) -> String {
    let line = line
        .replace("localhost:8080", &format!("127.0.0.1:{}", node.port))
        .replace("6379", &node.resp_port.to_string());
    let path = format!(
        "{}:{}",
        Path::new(env!("CARGO_BIN_EXE_fahao")).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let variables = [("PATH", path.as_str()), ("FAHAO_DATA_DIR", "data"), ("FAHAO_ADMIN_TOKEN", ADMIN_TOKEN)];
    let output =
        Command::new("sh").args(["-c", &line]).envs(variables).current_dir(node.dir()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[cfg(feature = "servers")]
fn every_session_prints_what_it_shows() {
    const INTERPRETERS: [(&str, &str); 2] =
        [("python", "/usr/bin/python3"), ("js", "node --input-type=module")];
    let mut commands = 0;
    let mut languages_run = Vec::new();
    // The tutorials start their own nodes, and have the next test.
    for (path, page) in pages().into_iter().filter(|(path, _)| !path.ends_with("tutorial.md")) {
        let node = launch().start();
        for step in blocks(&page, "console").flat_map(|block| block[2..].split("\n$ ")) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = shell(&node, line);
            let fits = shown
                .split_once('…')
                .map_or(printed.trim() == shown.trim(), |(start, _)| printed.starts_with(start));
            assert!(fits, "{}: `{line}` printed\n{printed}\nand not\n{shown}", path.display());
            commands += 1;
        }
        for (language, interpreter) in INTERPRETERS {
            for program in blocks(&page, language) {
                assert!(
                    shell(&node, &format!("{interpreter} <<'END'\n{program}END"))
                        .trim()
                        .parse::<u64>()
                        .is_ok(),
                    "{program}"
                );
                languages_run.push(language);
            }
        }
    }
    assert!(commands > 20, "found only {commands} commands to check");
    for (language, _) in INTERPRETERS {
        assert!(languages_run.contains(&language), "found no {language} block to check");
    }
}

#[test]
#[cfg(feature = "servers")]
fn the_tutorials_can_be_followed() {
    for page in ["docs/tutorial.md", "docs/zh/tutorial.md"] {
        let mut script = Command::new(format!("{ROOT}/scripts/test-tutorial"));
        let output = script.args([env!("CARGO_BIN_EXE_fahao"), page]).current_dir(ROOT).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn every_command_parses() {
    let (node, scripts) = (launch().prepare(), all_blocks("sh"));
    let lines = scripts.iter().flat_map(|script| script.lines());
    for line in some("fahao command", lines.filter(|line| line.starts_with("fahao "))) {
        shell(&node, &format!("{} --help", line.split(['#', '>', '|', '\\']).next().unwrap()));
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches('#')
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let pages = pages();
    let links = pages.iter().flat_map(|(path, page)| {
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        targets.filter(|link| !link.contains("://")).map(move |link| (path, link))
    });
    for (path, link) in some("link to a file", links) {
        let (file, place) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
        let has_place =
            |page: String| page.lines().any(|line| line.starts_with('#') && anchor(line) == place);
        let leads =
            target.exists() && (place.is_empty() || std::fs::read_to_string(target).is_ok_and(has_place));
        assert!(leads, "{}: {link}", path.display());
    }
}

#[test]
fn every_definition_is_sound() {
    let (node, blocks) = (launch().start(), all_blocks("json"));
    let lines = blocks.iter().flat_map(|block| block.lines());
    for definition in some("definition", lines.filter(|line| line.starts_with("{\"kind\""))) {
        node.send("POST", "/v1/preview", definition).ok();
    }
}

#[test]
fn every_configuration_loads() {
    let (node, blocks) = (launch().start(), all_blocks("toml"));
    for toml in some("configuration", blocks.iter().filter(|toml| !toml.starts_with("# Cargo.toml"))) {
        node.write("shown.toml", toml);
        // A client command reads the whole file, and contacts none of the hosts in it.
        node.run(&["next", "default", "--config", "shown.toml", "--server", &node.url()]);
    }
}

#[test]
fn the_manual_and_the_openapi_document_name_every_route() {
    let document = launch().start().get("/openapi.json").ok().json();
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/api.md")).unwrap();
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() > 15);
    paths.keys().for_each(|path| assert_has(&manual, path.trim_start_matches("/v1/sequences/{name}")));
}

#[test]
fn the_example_configuration_runs_and_has_every_key() {
    let example = std::fs::read_to_string(format!("{ROOT}/deploy/fahao.toml")).unwrap();
    let node = launch().toml(&example).start();
    assert_eq!(node.id("orders"), 100_000);
    let help = node.run(&["serve", "--help"]);
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    for flag in some("flag", flags.filter(|flag| *flag != "config")) {
        assert_has(&example, &format!("{} = ", flag.replace('-', "_")));
    }
    let uncommented = example
        .lines()
        .map(|line| line.strip_prefix("# ").filter(|rest| rest.contains(" = ")).unwrap_or(line));
    let uncommented = uncommented.collect::<Vec<_>>().join("\n");
    assert_ne!(uncommented.trim(), example.trim(), "found no commented key to check");
    node.write("every.toml", &uncommented);
    node.run(&["next", "default", "--config", "every.toml", "--server", &node.url()]);
}
