//! The cases of a test file: all of them, those that a command selects, and those that an edit touches.

use std::collections::HashSet;

use regex::regex;

use super::blocks::{Block, Kind, parse, text_of};

/// The options after which runners take the name of a test, or a part of it.
const SELECTING: [&str; 17] = [
    "-k",
    "-t",
    "-g",
    "-f",
    "-run",
    "--run",
    "--grep",
    "--fgrep",
    "--filter",
    "--testNamePattern",
    "--test-name-pattern",
    "--gtest_filter",
    "-Dtest",
    "--tests",
    "--example",
    "--name",
    "--run_test",
];

/// A shorter word would be a part of too many names.
const SHORTEST: usize = 3;

/// Stands in a selector between a class or a module, and its case.
const IN_CLASS: &str = "::";

/// The names, or parts of names, by which `command` or `--test` selects cases.
pub fn selectors<'a>(command: &[String], tests: impl Iterator<Item = &'a String>) -> Vec<String> {
    let words = match command {
        [line] | [_, _, line] if command.len() == 1 || command[1] == "-c" => {
            shell_words::split(line).unwrap_or_default()
        }
        words => words.to_vec(),
    };
    let mut given = Vec::from_iter(tests.map(String::as_str));
    let is_cargo = words.iter().any(|word| word == "cargo");
    // A word such as `test1` is a target there, and no case.
    let has_targets = words
        .iter()
        .any(|word| regex!(r"^(?:g?make|ninja|rake|just)$").is_match(word));
    for pair in words.windows(2) {
        let (option, word) = match pair[1].split_once('=') {
            Some((option, value)) if option.starts_with('-') => (option, value),
            _ => (&*pair[0], &*pair[1]),
        };
        let takes_value =
            regex!(r"^-(?:p|F|-package|-test|-bin|-features|-profile)$").is_match(option);
        let is_filter = is_cargo && !takes_value && regex!(r"^\w+$").is_match(word);
        let is_a_case = !has_targets && regex!(r"::|(?:^|\.)[tT]est\w+$").is_match(word);
        let is_example = option == "-e" && words.iter().any(|word| word.ends_with("rspec"));
        if SELECTING.contains(&option) || is_example || is_filter || is_a_case {
            given.push(word);
        }
    }
    let mut selectors = Vec::new();
    for word in given.iter().flat_map(|word| regex!(r"\|| or ").split(word)) {
        // Of a path to a case, the function and its class count: not its file or its row.
        let path = regex!(
            r"^\^?(?:(?<go>Test\w+)\$?/.*|(?:(?:[^\s\[]*(?:::|\.|#))?(?<class>\w+)(?:::|\.|#)|[^\s\[]*(?:::|\.|#))?(?<function>\w+)(?:\[.*)?|(?<title>.*?))\$?$"
        );
        let name = path.replace(word, "$go$function$title").replace('\\', "");
        let is_command = ["test", "tests", "cargo", "nextest", "run"].contains(&&*name);
        if name.len() >= SHORTEST && !is_command {
            selectors.push(match &*path.replace(word, "$class") {
                "" | "py" => name,
                class => format!("{class}{IN_CLASS}{name}"),
            });
        }
    }
    selectors
}

/// The names of the cases in `text`, and of the suites that hold them.
pub fn case_names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    remove_cases(&mut parse(text), &mut |name| {
        names.push(name.to_owned());
        false
    });
    names
}

/// The names of the cases in `text` that are selected.
pub fn selected_cases(text: &str, selectors: &[String]) -> Vec<String> {
    lacking_cases(text, "", selectors)
}

/// Those of `today` that `own` lacks, or has only outside the class or the suite that is selected.
pub fn lacking_cases(today: &str, own: &str, selectors: &[String]) -> Vec<String> {
    // Most files of a project hold none, and looking for a word costs far less than parsing.
    let has_word = |it: &String| today.contains(it.rsplit([' ', ':']).next().unwrap_or(it));
    if !selectors.iter().any(has_word) {
        return Vec::new();
    }
    let [mut paths, present] = [today, own].map(|text| selected_paths(&parse(text), selectors));
    paths.retain(|path| !present.contains(path));
    paths
        .into_iter()
        .filter_map(|mut path| path.pop())
        .collect()
}

/// The name of each selected case, after those of the suites around it that a selector names.
fn selected_paths<'a>(
    blocks: impl IntoIterator<Item = &'a Block>,
    selectors: &[String],
) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for block in blocks.into_iter().filter(|it| may_hold_cases(it)) {
        let name = block.key();
        // A runner matches a title together with those of its suites.
        let selects = |it: &String| {
            name.contains(it.rsplit(IN_CLASS).next().unwrap_or(it))
                || it.ends_with(&format!(" {name}"))
        };
        if block.is_case() && selectors.iter().any(selects) {
            paths.push(vec![name.clone()]);
        }
        let is_named = selectors.iter().any(|it| it.contains(&name));
        for mut path in selected_paths(Vec::from_iter(block.inner()), selectors) {
            if is_named {
                path.insert(0, name.clone());
            }
            paths.push(path);
        }
    }
    paths
}

fn may_hold_cases(block: &Block) -> bool {
    matches!(
        block.kind(),
        Kind::Definition(_) | Kind::Titled(_) | Kind::Other
    )
}

/// The names of the innermost cases of `today` that `base` lacks, or has with other code.
pub fn changed_cases(base: &str, today: &str) -> Vec<String> {
    fn note_all(block: &Block, known: &mut HashSet<String>) {
        known.extend(block.is_case().then(|| block.content()));
        block.inner().for_each(|it| note_all(it, known));
    }
    fn changed_in(block: &Block, known: &HashSet<String>) -> Vec<String> {
        let mut names = Vec::from_iter(block.inner().flat_map(|it| changed_in(it, known)));
        if names.is_empty() && block.is_case() && !known.contains(&block.content()) {
            names.push(block.key());
        }
        names
    }
    let mut known = HashSet::new();
    parse(base).iter().for_each(|it| note_all(it, &mut known));
    (parse(today).iter())
        .flat_map(|it| changed_in(it, &known))
        .collect()
}

pub fn without_cases(text: &str, names: &[String]) -> String {
    if names.is_empty() {
        return text.into();
    }
    let mut blocks = parse(text);
    remove_cases(&mut blocks, &mut |name| names.iter().any(|it| it == name));
    text_of(&blocks)
}

/// Asks of the name of each case, at any depth, whether it is to go.
fn remove_cases(blocks: &mut Vec<Block>, goes: &mut dyn FnMut(&str) -> bool) {
    blocks.retain(|block| !(block.is_case() && goes(&block.key())));
    for block in blocks {
        if may_hold_cases(block) {
            for line in &mut block.lines {
                remove_cases(&mut line.inner, goes);
            }
        }
    }
}
