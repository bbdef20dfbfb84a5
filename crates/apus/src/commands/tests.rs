//! The manual and the settings, held against the command line.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};

use super::CommandLine;
use crate::settings::FLAG_VARIABLES;

fn leaves(command: &Command) -> Vec<String> {
    let below = command.get_subcommands().flat_map(leaves);
    let below: Vec<_> = below.map(|rest| format!("{} {rest}", command.get_name())).collect();
    if below.is_empty() { vec![command.get_name().to_owned()] } else { below }
}

#[test]
fn the_manual_lists_exactly_the_commands_that_exist() {
    let rows = include_str!("../../../../docs/commands.md").lines().filter_map(|it| it.strip_prefix("| `"));
    let listed: BTreeSet<_> = rows.map(|row| row.split('`').next().unwrap().to_owned()).collect();
    assert_eq!(listed, leaves(&CommandLine::command()).into_iter().collect());
}

#[test]
fn every_flag_that_the_manual_gives_a_command_is_one_of_its_own() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(repository.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let (mut root, mut checked) = (CommandLine::command(), 0);
    root.build();
    for page in pages.chain([repository.join("README.md")]) {
        if page.extension().is_none_or(|extension| extension != "md") {
            continue;
        }
        let text = fs::read_to_string(&page).unwrap().replace("\\\n", " ");
        for line in text.split(['\n', '`', '|', '#', '&']) {
            let mut words = line.split_whitespace().skip_while(|&word| word != "apus").skip(1).peekable();
            let mut command = &root;
            while let Some(inner) = words.peek().and_then(|word| command.find_subcommand(word)) {
                command = inner;
                words.next();
            }
            let flags = words.filter_map(|word| word.trim_start_matches('[').strip_prefix("--"));
            for flag in flags.filter(|_| !command.has_subcommands()) {
                let flag = flag.split(['=', ']']).next();
                let is_named = |it: &clap::Arg| {
                    it.get_all_aliases()
                        .into_iter()
                        .flatten()
                        .chain(it.get_long())
                        .any(|name| Some(name) == flag)
                };
                assert!(command.get_arguments().any(is_named), "{}: {line}", page.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

fn variables(command: &clap::Command) -> BTreeSet<&str> {
    let own = command.get_arguments().filter_map(|flag| flag.get_env()?.to_str());
    let own = own.filter(|name| name.starts_with("APUS_"));
    own.chain(command.get_subcommands().flat_map(variables)).collect()
}

#[test]
fn the_settings_know_every_variable_that_stands_for_a_flag() {
    assert_eq!(variables(&CommandLine::command()), FLAG_VARIABLES.into());
}
