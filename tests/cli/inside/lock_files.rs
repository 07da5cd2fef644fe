//! `--descend` into lock files.

use super::registry::{Registry, Releases, blamed};
use crate::support::{Sandbox, have};

const INSTALL: &str = "uv pip install -q --target site -r requirements.txt";

/// A shell test of whether the folder `site` has release 1.`minor` of a package, or a later one.
fn has(name: &str, minor: usize) -> String {
    format!("test 0$(cut -d. -f2 site/{name}.py 2>/dev/null) -ge {minor}")
}

/// Commits the `old` requirements and then the `new`, and returns both commits.
fn upgrade(registry: &Registry, old: &str, new: &str) -> [String; 2] {
    registry.sandbox.write(".gitignore", "site\n");
    [old, new].map(|text| {
        registry.sandbox.write("requirements.txt", text);
        registry.sandbox.commit("Update dependencies")
    })
}

fn descend(
    registry: &Registry,
    [good, bump]: &[String; 2],
    arguments: &[&str],
) -> serde_json::Value {
    let ran = registry.search("run", &[&["--good", good, "--descend"], arguments].concat());
    assert_eq!(registry.sandbox.git(&["status", "--porcelain"]), "");
    ran.blames(bump)
}

#[test]
fn one_of_a_hundred_packages_takes_at_most_25_runs_and_18_installs() {
    if !have("uv") || !have("python3") {
        return;
    }
    let names = Vec::from_iter((1..100).map(|n| format!("p{n}")));
    let releases = Releases::default().with("p0", 31, &[]);
    let releases = names
        .iter()
        .fold(releases, |all, name| all.with(name, 1, &[]));
    let registry = Registry::serve(Sandbox::new(), releases);
    let pins = |minor| String::from_iter(names.iter().map(|name| format!("{name}==1.{minor}.0\n")));
    let ends = upgrade(
        &registry,
        &(pins(0) + "p0==1.0.0"),
        &(pins(1) + "P0==1.31.0"),
    );
    let installs = registry.sandbox.outside("installs");
    let setup = format!("echo >>{} && {INSTALL}", installs.display());
    let result = descend(
        &registry,
        &ends,
        &["--setup", &setup, "--", &format!("! {}", has("p0", 12))],
    );
    assert_eq!(blamed(&result["inside"]), ["p0 1.11.0 1.12.0"]);
    assert_eq!(
        (&result["inside"]["kind"], &result["inside"]["pin"]),
        (&"packages".into(), &"p0<1.12.0".into())
    );
    assert!(
        result["further_runs"].as_u64().unwrap() <= 25,
        "{}",
        result["further_runs"]
    );
    assert!(registry.sandbox.read(installs).len() <= 18);
}

#[test]
fn packages_that_fail_only_together_are_each_traced_to_a_release() {
    if !have("uv") || !have("python3") {
        return;
    }
    let releases = ["a", "b", "c", "d"]
        .iter()
        .fold(Releases::default(), |all, it| all.with(it, 4, &[]));
    let registry = Registry::serve(Sandbox::new(), releases);
    let pins = "a==1.N.0\nb==1.N.0\nc==1.N.0\nd==1.N.0\n";
    let ends = upgrade(&registry, &pins.replace('N', "0"), &pins.replace('N', "4"));
    let probe = format!("! ({} && {})", has("a", 3), has("c", 2));
    let result = descend(
        &registry,
        &ends,
        &["--build", &format!("rm -rf site; {INSTALL}"), "--", &probe],
    );
    assert_eq!(
        blamed(&result["inside"]),
        ["a 1.2.0 1.3.0", "c 1.1.0 1.2.0"]
    );
}

#[test]
fn a_package_that_another_drags_along_is_blamed_alone_unless_it_cannot_move_alone() {
    if !have("uv") || !have("python3") {
        return;
    }
    let releases = Releases::default()
        .with("app", 0, &[("lib", "")])
        .with_one("app", "2.0.0", 2001, &[("lib", ">=1.2")])
        .with("lib", 3, &[])
        .with("boto", 0, &[("core", "==1.0.0")])
        .with_one("boto", "1.1.0", 2001, &[("core", "==1.1.0")])
        .with("core", 1, &[])
        .with("plugin", 1, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    let ends = upgrade(
        &registry,
        "app==1.0.0\nlib==1.0.0\nboto==1.0.0\ncore==1.0.0\n",
        "app==2.0.0\nlib==1.3.0\nboto==1.1.0\ncore==1.1.0\nplugin==1.1.0\n",
    );
    let cases = [
        (has("lib", 1), &["lib 1.0.0 1.1.0"][..]),
        (has("core", 1), &["boto 1.0.0 1.1.0", "core 1.0.0 1.1.0"]),
        (has("plugin", 1), &["plugin - 1.1.0"]),
    ];
    for (fails, expected) in cases {
        let result = descend(
            &registry,
            &ends,
            &["--setup", INSTALL, "--", &format!("! {fails}")],
        );
        assert_eq!(blamed(&result["inside"]), expected);
    }
}

#[test]
fn packages_are_not_blamed_for_the_rest_of_the_commit() {
    if !have("uv") || !have("python3") {
        return;
    }
    let registry = Registry::serve(
        Sandbox::new(),
        Releases::default().with("a", 1, &[]).with("b", 1, &[]),
    );
    let [good, _] = upgrade(&registry, "a==1.0.0\nb==1.0.0", "a==1.1.0\nb==1.1.0");
    registry.sandbox.write("bug", "");
    registry.sandbox.git(&["reset", "-q", &good]);
    let ends = [good, registry.sandbox.commit("Update, and more")];
    assert!(
        descend(
            &registry,
            &ends,
            &["--setup", INSTALL, "--", "test ! -e bug"]
        )["inside"]
            .is_null()
    );
}

/// `app` needs `lib` and is asked for by the project, whose requirement the upgrade raises.
fn python_project(
    more: impl Fn(&str) -> String,
    lock: &str,
    upgrade: &str,
) -> (Registry, [String; 2]) {
    let releases = Releases::default()
        .with("app", 2, &[("lib", "")])
        .with("lib", 5, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    registry.sandbox.write(".gitignore", ".venv\n");
    let ends = [("'app==1.0.0', 'lib<1.1'", lock), ("'app>=1.2'", upgrade)].map(|(needs, command)| {
        let manifest = format!("[project]\nname = 'p'\nversion = '1'\nrequires-python = '>=3.8'\ndependencies = [{needs}]\n");
        registry.sandbox.write("pyproject.toml", manifest + &more(&registry.address));
        registry.shell(command);
        registry.sandbox.commit("Lock")
    });
    (registry, ends)
}

const LIB_IS_OLD: &str = "import lib; assert lib.VERSION < '1.3'";

#[test]
fn a_uv_lock_is_searched_with_a_probe_that_installs_by_itself() {
    if !have("uv") || !have("python3") {
        return;
    }
    let (registry, ends) = python_project(|_| String::new(), "uv lock", "uv lock --upgrade");
    let result = descend(
        &registry,
        &ends,
        &["--", "uv", "run", "--locked", "python", "-c", LIB_IS_OLD],
    );
    assert_eq!(blamed(&result["inside"]), ["lib 1.2.0 1.3.0"]);
    assert_eq!(result["inside"]["packages"][0]["required_by"][0], "app");
}

#[test]
fn a_poetry_lock_is_searched() {
    if !have("poetry") || !have("uv") || !have("python3") {
        return;
    }
    let source = |address: &str| {
        format!(
            "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'test'\nurl = 'http://{address}/simple'\n"
        )
    };
    let (registry, ends) = python_project(source, "poetry lock", "poetry lock --regenerate");
    let setup = "uv venv -q .venv && VIRTUAL_ENV=$PWD/.venv poetry install";
    let result = descend(
        &registry,
        &ends,
        &["--setup", setup, "--", ".venv/bin/python", "-c", LIB_IS_OLD],
    );
    assert_eq!(blamed(&result["inside"]), ["lib 1.2.0 1.3.0"]);
}

#[test]
fn a_package_lock_is_searched_across_a_raised_requirement() {
    if !have("npm") || !have("python3") {
        return;
    }
    let releases = Releases::default()
        .with("app", 0, &[("lib", "^1.0.0")])
        .with_one("app", "2.0.0", 2001, &[("lib", "^1.1.0")])
        .with("lib", 4, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    registry.sandbox.write(".gitignore", "node_modules\n");
    let ends = [("^1", "2000-12-31"), ("^2", "2020-12-31")].map(|(range, day)| {
        registry.sandbox.write(
            "package.json",
            format!(r#"{{"dependencies": {{"app": "{range}"}}}}"#),
        );
        registry.shell(&format!(
            "rm -f package-lock.json; npm install --package-lock-only --before {day}"
        ));
        registry.sandbox.commit("Lock")
    });
    let probe = "grep -q '\"1.[012].0\"' node_modules/lib/package.json";
    let result = descend(&registry, &ends, &["--setup", "npm ci", "--", probe]);
    assert_eq!(blamed(&result["inside"]), ["lib 1.2.0 1.3.0"]);
}

#[test]
fn a_cargo_lock_is_searched_within_a_series_and_across_two() {
    if !have("python3") {
        return;
    }
    let releases = Releases::default()
        .with("major", 1, &[("inner", "1")])
        .with_one("major", "2.0.0", 2002, &[("inner", "1.1")])
        .with_one("major", "2.1.0", 2003, &[("inner", "1.1")])
        .with("inner", 5, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    registry.sandbox.write("src/lib.rs", "");
    let older = "cargo generate-lockfile && cargo update major --precise 1.0.0 && cargo update inner --precise 1.0.0";
    let ends = [("1", older), ("2.1", "cargo update")].map(|(range, command)| {
        let manifest =
            format!("[package]\nname = 'p'\nedition = '2021'\n[dependencies]\nmajor = '{range}'");
        registry.sandbox.write("Cargo.toml", manifest);
        registry.shell(command);
        registry.sandbox.commit("Lock")
    });
    for (bad, expected) in [
        ("inner v1.[3-5]", "inner 1.2.0 1.3.0"),
        ("major v2", "major 1.1.0 2.0.0"),
    ] {
        let probe = format!("cargo tree --locked >tree || exit 255; ! grep '{bad}' tree");
        assert_eq!(
            blamed(&descend(&registry, &ends, &["--", &probe])["inside"]),
            [expected]
        );
    }
}

#[test]
fn a_package_is_found_though_the_project_needs_the_upgrade_of_another() {
    if !have("uv") || !have("python3") {
        return;
    }
    let releases = Releases::default().with("a", 2, &[]).with("z", 4, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    let ends = upgrade(&registry, "a==1.0.0\nz==1.0.0\n", "a==1.2.0\nz==1.4.0\n");
    let is_adapted = format!("test $CULPRIT_COMMIT != {}", ends[0]);
    let probe = format!(
        "{is_adapted} && ! {} && exit 125; ! {}",
        has("a", 2),
        has("z", 3)
    );
    let result = descend(&registry, &ends, &["--setup", INSTALL, "--", &probe]);
    assert_eq!(blamed(&result["inside"]), ["z 1.2.0 1.3.0"]);
}

#[test]
fn a_file_whose_range_lets_the_bad_release_in_is_not_cleared() {
    if !have("uv") || !have("python3") {
        return;
    }
    let releases = Releases::default().with("a", 1, &[]).with("z", 4, &[]);
    let registry = Registry::serve(Sandbox::new(), releases);
    let ends = upgrade(&registry, "a==1.0.0\nz<1.2\n", "a==1.1.0\nz<2\n");
    let probe = format!("! {}", has("z", 3));
    let result = descend(&registry, &ends, &["--setup", INSTALL, "--", &probe]);
    assert_eq!(result["inside"]["path"], "requirements.txt");
    assert!(
        result["notes"].to_string().contains("its ranges"),
        "{result:#}"
    );
}
