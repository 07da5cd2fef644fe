//! Imports point down, no files import each other in a circle, and the engine is pure.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the top down. A folder may import those on later lines.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["explain", "flaky", "init"],
    &["bisect", "reduce", "locate"],
    &["workers"],
    &["output"],
    &["config"],
    &["probe"],
    &["repo"],
    &["journal"],
    &["formats"],
    &["sys"],
    &["engine", "text"],
];

type Module = Vec<String>;

/// The code of each module below `src`, without comments and tests.
fn modules() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let left_out = Regex::new(r"(?m)^\s*//.*$|(?s)#\[cfg\(test\)\]\s*mod \w+ \{.*").unwrap();
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(&root)
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
    {
        let name = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Module = name
            .iter()
            .map(|part| part.to_str().unwrap().to_owned())
            .filter(|part| part != "mod")
            .collect();
        let is_left_out = module
            .iter()
            .any(|part| ["tests", "lib", "main"].contains(&&**part));
        if file.extension().is_some_and(|extension| extension == "rs") && !is_left_out {
            modules.insert(
                module,
                left_out
                    .replace_all(&std::fs::read_to_string(file).unwrap(), "")
                    .into_owned(),
            );
        }
    }
    modules
}

/// For each module, those that its paths from `crate` and `super` lead to.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    let path = Regex::new(r"\b((?:crate|super)(?:::\w+)*)(?:::\{([^;]*)\})?").unwrap();
    let targets = |own: &Module, code: &str| {
        let mut targets = BTreeSet::new();
        for found in path.captures_iter(code) {
            for last in found.get(2).map_or("", |group| group.as_str()).split(',') {
                let mut target = own.clone();
                for part in found[1].split("::").chain(last.trim().split("::")) {
                    match part {
                        "crate" => target.clear(),
                        "super" => _ = target.pop(),
                        name => target.push(name.to_owned()),
                    }
                }
                while !modules.contains_key(&target) && target.pop().is_some() {}
                targets.extend((!target.is_empty() && target != *own).then_some(target));
            }
        }
        targets
    };
    modules
        .iter()
        .map(|(module, code)| (module.clone(), targets(module, code)))
        .collect()
}

#[test]
fn imports_point_down() {
    let layer = |module: &Module| {
        let place = LAYERS.iter().position(|layer| layer.contains(&&*module[0]));
        place.unwrap_or_else(|| panic!("{} is in no layer", module[0]))
    };
    let mut wrong = Vec::new();
    for (module, targets) in imports() {
        let upward = targets
            .iter()
            .filter(|target| target[0] != module[0] && layer(target) <= layer(&module));
        wrong.extend(
            upward.map(|target| format!("{} imports {}", module.join("/"), target.join("/"))),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    // A folder's `mod.rs` stands on all the files in it.
    let all = Vec::from_iter(left.keys().cloned());
    for (module, targets) in &mut left {
        targets.extend(
            all.iter()
                .filter(|inner| inner.len() > module.len() && inner.starts_with(module))
                .cloned(),
        );
    }
    loop {
        let before = left.clone();
        let is_imported = |module: &Module| before.values().any(|targets| targets.contains(module));
        left.retain(|module, targets| {
            targets.iter().any(|target| before.contains_key(target)) && is_imported(module)
        });
        if left.len() == before.len() {
            break;
        }
    }
    let line = |(module, targets): (&Module, &BTreeSet<Module>)| {
        let inside = targets
            .iter()
            .filter(|target| left.contains_key(*target) && !target.starts_with(module));
        format!(
            "{} imports {:?}",
            module.join("/"),
            Vec::from_iter(inside.map(|target| target.join("/")))
        )
    };
    assert!(
        left.is_empty(),
        "{:#?}",
        Vec::from_iter(left.iter().map(line))
    );
}

#[test]
fn the_engine_has_no_files_processes_clocks_or_git_and_only_sys_knows_the_system() {
    let impure = Regex::new(
        r"\b(fs|io|process|env|thread|net)::|\b(Instant|SystemTime|git2|duct|println|eprintln)\b",
    )
    .unwrap();
    let of_one_system =
        Regex::new(r"std::os::|\b(rustix|libc|windows_sys)::|cfg\((unix|windows|target_os)")
            .unwrap();
    for (module, code) in modules() {
        let found = match &*module[0] {
            "engine" => impure.find(&code),
            "sys" => None,
            _ => of_one_system.find(&code),
        };
        assert_eq!(
            found.map(|found| found.as_str()),
            None,
            "in {}",
            module.join("/")
        );
    }
}
