//! The commands and configurations that the README and the docs show.

use std::path::{Path, PathBuf};
use std::process::Command;

use fahao_testkit::{ADMIN_TOKEN, Node};

use crate::common::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn pages() -> Vec<(PathBuf, String)> {
    let files = [ROOT.into(), Path::new(ROOT).join("docs")]
        .into_iter()
        .flat_map(|dir: PathBuf| dir.read_dir().unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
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
    let mut commands = 0;
    for (path, page) in pages() {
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
        for (language, interpreter) in [("python", "/usr/bin/python3"), ("js", "node --input-type=module")] {
            for program in blocks(&page, language) {
                assert!(
                    shell(&node, &format!("{interpreter} <<'END'\n{program}END"))
                        .trim()
                        .parse::<u64>()
                        .is_ok(),
                    "{program}"
                );
            }
        }
    }
    assert!(commands > 20);
}

#[test]
fn every_command_parses_and_every_link_leads_somewhere() {
    let node = launch().prepare();
    for (path, page) in pages() {
        for line in blocks(&page, "sh").flat_map(str::lines).filter(|line| line.starts_with("fahao ")) {
            shell(&node, &format!("{} --help", line.split(['#', '>', '|', '\\']).next().unwrap()));
        }
        for link in page
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|link| !link.contains("://"))
        {
            assert!(path.parent().unwrap().join(link).exists(), "{}: {link}", path.display());
        }
    }
}

#[test]
fn every_configuration_loads_and_every_definition_is_sound() {
    let (node, pages) = (launch().start(), pages());
    let sound = |definition: &str| _ = node.send("POST", "/v1/preview", definition).ok();
    for (_, page) in &pages {
        blocks(page, "json")
            .flat_map(str::lines)
            .filter(|line| line.starts_with("{\"kind\""))
            .for_each(sound);
        // A client command reads the whole file, and contacts none of the hosts in it.
        for toml in blocks(page, "toml").filter(|toml| !toml.starts_with("# Cargo.toml")) {
            node.write("shown.toml", toml);
            node.run(&["next", "default", "--config", "shown.toml", "--server", &node.url()]);
        }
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
    flags
        .filter(|flag| *flag != "config")
        .for_each(|flag| assert_has(&example, &format!("{} = ", flag.replace('-', "_"))));
    let uncommented = example
        .lines()
        .map(|line| line.strip_prefix("# ").filter(|rest| rest.contains(" = ")).unwrap_or(line));
    node.write("every.toml", &uncommented.collect::<Vec<_>>().join("\n"));
    node.run(&["next", "default", "--config", "every.toml", "--server", &node.url()]);
}
