//! Imports point down, no files import each other in a circle, and the engine is pure.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// From the top down. A folder may import those on later lines.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["explain", "flaky", "init", "inside"],
    &["bisect", "reduce", "locate"],
    &["workers", "suspects"],
    &["environment"],
    &["output"],
    &["config"],
    &["probe"],
    &["repo"],
    &["journal"],
    &["formats"],
    &["sys"],
    &["engine", "language", "text"],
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

/// For each module, those that define what it names. To pass a name on is not to import it.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    let definition =
        Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|fn|const|static|type|trait) (\w+)").unwrap();
    let mut homes: BTreeMap<&str, Vec<&Module>> = BTreeMap::new();
    for (module, code) in &modules {
        definition.captures_iter(code).for_each(|found| {
            homes
                .entry(found.get(1).unwrap().as_str())
                .or_default()
                .push(module)
        });
    }
    let home = |mut path: Module| {
        let mut name = None;
        while !path.is_empty() && !modules.contains_key(&path) {
            name = path.pop();
        }
        let inside = homes
            .get(name.as_deref().unwrap_or_default())
            .into_iter()
            .flatten()
            .filter(|home| home.starts_with(&path));
        inside
            .min_by_key(|home| home.len())
            .map_or(path.clone(), |home| (*home).clone())
    };
    let passed_on = Regex::new(r"pub\S* use [^;]*;").unwrap();
    let path = Regex::new(r"\b(\w+)((?:::\w+)*)::(?:\{([^;]*)\}|(\w+))").unwrap();
    let targets = |own: &Module, code: &str| {
        let mut targets = BTreeSet::new();
        for found in path.captures_iter(&passed_on.replace_all(code, "")) {
            let is_child = modules.contains_key(&[own, &[found[1].to_owned()][..]].concat());
            let names = found.get(3).or(found.get(4)).unwrap().as_str().split(',');
            for last in names.filter_map(|name| name.split_whitespace().next()) {
                let mut target = own.clone();
                for part in format!("{}{}::{last}", &found[1], &found[2]).split("::") {
                    match part {
                        "crate" => target.clear(),
                        "super" => _ = target.pop(),
                        name => target.push(name.to_owned()),
                    }
                }
                if is_child || ["crate", "super"].contains(&&found[1]) {
                    targets
                        .extend(Some(home(target)).filter(|home| !home.is_empty() && home != own));
                }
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
        let inside = targets.iter().filter(|target| left.contains_key(*target));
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
