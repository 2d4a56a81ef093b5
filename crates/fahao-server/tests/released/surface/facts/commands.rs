//! Commands, their flags, and the flags' variables and values, from the help.

use fahao_testkit::Node;

use super::Facts;

pub fn facts(node: &Node) -> Facts {
    let mut facts = Facts::new();
    read_command(node, &[], &mut facts);
    facts
}

fn read_command(node: &Node, words: &[&str], facts: &mut Facts) {
    let command = [&["fahao"], words].concat().join(" ");
    let help = node.run(&[words, &["-h"]].concat());
    for option in options(&help) {
        read_option(&command, &option, facts);
    }
    let words_of_help = help.split(|symbol: char| !symbol.is_ascii_uppercase() && symbol != '_');
    for variable in words_of_help.filter(|word| word.starts_with("FAHAO_")) {
        facts.insert(format!("{command} reads {variable}"));
    }
    for subcommand in subcommands(&help).filter(|name| *name != "help") {
        read_command(node, &[words, &[subcommand]].concat(), facts);
    }
    facts.insert(command);
}

fn subcommands(help: &str) -> impl Iterator<Item = &str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    // A wrapped description starts with more spaces.
    names.filter(|name| !name.is_empty())
}

/// Each option's text on one line, however the help was wrapped.
fn options(help: &str) -> Vec<String> {
    let mut options: Vec<String> = Vec::new();
    for line in help.lines() {
        let text = line.trim_start();
        let is_continued = line.len() - text.len() > 6;
        match options.last_mut() {
            Some(option) if is_continued => *option += &format!(" {text}"),
            _ => options.push(text.into()),
        }
    }
    options.retain(|text| text.starts_with('-'));
    options
}

fn read_option(command: &str, option: &str, facts: &mut Facts) {
    let values = option.split_once("[possible values: ").and_then(|(_, rest)| rest.split(']').next());
    let flags = option.split([' ', '[']).take_while(|word| word.starts_with('-'));
    for flag in flags.map(|flag| flag.trim_end_matches(',')) {
        facts.insert(format!("{command} {flag}"));
        for value in values.into_iter().flat_map(|values| values.split(", ")) {
            facts.insert(format!("{command} {flag} {value}"));
        }
    }
}
