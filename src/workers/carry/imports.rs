//! Taking an import apart, so that a test brings only the names that it uses.

use std::collections::HashSet;

use regex::regex;

use super::blocks::{Block, Kind, parse};

/// Each name that `block` defines or imports, with a block that does no more than that.
pub fn bindings(block: &Block) -> Vec<(String, Block)> {
    match block.kind() {
        Kind::Definition(name) | Kind::Value(name) => vec![(name, block.clone())],
        Kind::Import => single_imports(block),
        // Python imports what may be missing, and notes whether it is, under `try` or `if`.
        _ if regex!(r"^(?:try|if .*):\n").is_match(&block.own_code()) => {
            let names = block.inner().flat_map(bindings);
            names.map(|(name, _)| (name, block.clone())).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether `block` includes a C header that may declare one of `names`. Nothing says what a header
/// holds, so this takes those of the C library, and those after which a name is called.
pub fn may_declare(block: &Block, names: &HashSet<String>) -> bool {
    if block.kind() != Kind::Import {
        return false;
    }
    let code = block.code();
    let Some(header) = regex!(r#"^#\s*include *[<"](?:.*/)?(\w+)"#).captures(&code) else {
        return false;
    };
    let stem = header[1].to_lowercase();
    regex!(r"<(?:std\w+|string|assert|errno|limits|math|ctype|time|unistd)\.h>").is_match(&code)
        || names.iter().any(|name| name.to_lowercase().contains(&stem))
}

/// Python code in which the imports that `own` lacks may fail. Only the cases that use a missing
/// name then fail, and not the whole file.
pub fn with_optional_imports(code: &str, own: &str) -> String {
    let present: HashSet<&str> = own.lines().collect();
    let mut result = String::new();
    for block in parse(code) {
        let text = block.text();
        let may_fail = block.kind() == Kind::Import
            && !text.contains("__future__")
            && text.lines().any(|line| !present.contains(line));
        let singles = if may_fail {
            single_imports(&block)
        } else {
            Vec::new()
        };
        if singles.is_empty() {
            result += &text;
        }
        for (_, single) in singles {
            result += &format!("try: {}\nexcept ImportError: pass\n", single.code());
        }
    }
    result
}

fn single_imports(block: &Block) -> Vec<(String, Block)> {
    let code = block.own_code();
    // An attribute such as `#[cfg(unix)]` holds for each name.
    let marks = regex!(r"^(?:#\[.*\]\n)*")
        .find(&code)
        .map_or("", |marks| marks.as_str());
    let code = &code[marks.len()..];
    let Some((before, items, after)) = parts_of(code) else {
        return Vec::new();
    };
    let indent = block.indent();
    let mut imports = Vec::new();
    for item in items {
        let marks = marks.replace('\n', &format!("\n{indent}"));
        let single = parse(&format!("{indent}{marks}{before}{item}{after}\n"));
        if let [single] = &single[..] {
            let names = names_of(
                item,
                before.ends_with("import ") && !before.starts_with("from"),
            );
            imports.extend(names.into_iter().map(|name| (name, single.clone())));
        }
    }
    imports
}

/// What stands before the list of an import, its items, and what follows them.
fn parts_of(code: &str) -> Option<(&str, Vec<&str>, &str)> {
    // The list is in brackets, or else it is what follows the keyword.
    let bracketed = regex!(r"(?s)^([^({]*[({])(.*)(\}.*|\)\s*)$");
    let bare = regex!(r"(?s)^(.*?\b(?:import|use) )(.*?)( from .*|;?\s*)$");
    let braced = regex!(r"(?s)^([^({]*\{)(.*)(\}.*)$");
    let forms = [braced, bracketed, bare];
    let (_, [before, list, after]) = forms.iter().find_map(|it| it.captures(code))?.extract();
    // An item may hold a list of its own, as in `use std::{io::{Read, Write}, fs}`.
    let items = regex!(r"(?:[^,\n{]|\{[^}]*\})+").find_iter(list);
    let items = items.map(|item| item.as_str().trim()).collect();
    Some((before, items, after.trim_end()))
}

/// An import of Go or TypeScript without the items whose names are unused.
pub fn without_names(block: &Block, is_unused: &dyn Fn(&str) -> bool) -> Vec<Block> {
    let code = block.own_code();
    let Some((before, mut items, after)) = parts_of(&code) else {
        return vec![block.clone()];
    };
    items.retain(|item| !names_of(item, false).iter().any(|name| is_unused(name)));
    if items.is_empty() && !before.ends_with(['(', '{']) {
        return Vec::new();
    }
    let list = items.join(if before.ends_with('(') { "; " } else { ", " });
    parse(&format!("{before}{list}{after}\n"))
}

/// The names that one item of a list brings in. There is none for `*`, or for a file that is
/// imported for its effect.
fn names_of(item: &str, is_module: bool) -> Vec<String> {
    let forms = [
        // An alias, in Go and in the other languages.
        regex!(r#"^([a-zA-Z]\w*) +""#),
        regex!(r"(?: as |: )(\w+)$"),
        // Go names a package by its last folder that is no version.
        regex!(r#"^"(?:[^."][^"]*?[/-])??(\w+)(?:[/.]v\d+)?"$"#),
        // Python's `import a.b` brings in `a`.
        if is_module {
            regex!(r"^([a-z_]\w*)(?:\.[a-z_]\w*)*$")
        } else {
            regex!(r"^(\w+)$")
        },
    ];
    if let Some(name) = forms.iter().find_map(|form| form.captures(item)) {
        return vec![name[1].into()];
    }
    let last_words = regex!(r"(\w+)\s*(?:[,}]|$)").captures_iter(item);
    last_words.map(|name| name[1].into()).collect()
}
