//! `deps`.

use super::registry::{PASSWORD, Registry, Releases, blamed};
use crate::support::{BINARY, Ran, Sandbox, have};

/// `app` needs `mid`, which needs `leaf`. `range` is how the ecosystem asks for any version.
fn chain(sandbox: Sandbox, range: &str) -> Registry {
    let releases = Releases::default()
        .with("app", 2, &[("mid", range)])
        .with("mid", 3, &[("leaf", range)])
        .with("leaf", 6, &[]);
    Registry::serve(sandbox, releases)
}

const PYTHON: [&str; 4] = [
    "--",
    "python",
    "-c",
    "import leaf; assert leaf.VERSION < '1.4'",
];

fn python_project(sandbox: Sandbox) -> Option<Registry> {
    if !have("uv") || !have("python3") {
        return None;
    }
    sandbox.write("requirements.txt", "app\n");
    Some(chain(sandbox, ""))
}

fn search(registry: &Registry, options: &[&str], probe: &[&str]) -> Ran {
    registry.search("deps", &[options, probe].concat())
}

#[test]
fn a_date_leads_to_the_release_its_dependents_and_its_pin() {
    let Some(registry) = python_project(Sandbox::new()) else {
        return;
    };
    let sandbox = &registry.sandbox;
    sandbox.write(".gitignore", ".venv\n");
    sandbox.commit("Start");
    sandbox.write("uncommitted.py", PYTHON[3]);
    registry.shell("uv venv -q && uv pip install -q app");
    let state = "git status --porcelain; git for-each-ref; find .venv -type f | sort | xargs cksum";
    let before = Ran::of(registry.command("sh").args(["-c", state])).stdout;

    let report = sandbox.outside("r.html");
    let options = ["--good", "2001-06-01", "--report", report.to_str().unwrap()];
    let result = search(
        &registry,
        &options,
        &["--", ".venv/bin/python", "uncommitted.py"],
    )
    .expect(0)
    .json();
    assert_eq!(blamed(&result), ["leaf 1.3.0 1.4.0"]);
    assert_eq!(
        result["packages"][0]["required_by"],
        serde_json::json!(["app", "mid"])
    );
    assert_eq!(
        (&result["verdict"], &result["pin"]),
        (&"found".into(), &"leaf<1.4.0".into())
    );
    assert_eq!(
        Ran::of(registry.command("sh").args(["-c", state])).stdout,
        before
    );
    registry
        .culprit(&["status"])
        .says("leaf 1.4.0 is the first bad release")
        .says("leaf<1.4.0");
    registry.shell(&format!(
        "! grep -r {PASSWORD} .git/culprit {}",
        report.display()
    ));
}

#[test]
fn a_freeze_serves_in_a_folder_that_is_no_repository_and_with_pips_settings() {
    let Some(registry) = python_project(Sandbox::folder()) else {
        return;
    };
    let freeze = "\u{feff}App==1.0.0\r\n\r\nmid==1.0.0\r\nleaf==1.1.0\r\n-e /elsewhere\r\n";
    registry.sandbox.write("green.log", freeze);
    let mut command = registry.command(BINARY);
    command.env_remove("UV_DEFAULT_INDEX").env(
        "PIP_INDEX_URL",
        format!("http://{}/simple", registry.address),
    );
    let stopped = Ran::of(
        command
            .args(["deps", "--good", "green.log", "--max-runs", "4", "--json"])
            .args(PYTHON),
    );
    assert_eq!(stopped.expect(6).json()["runs"], 4);
    let result = registry
        .culprit(&["resume", "--json", "--jobs", "2"])
        .expect(0)
        .json();
    assert_eq!(blamed(&result), ["leaf 1.3.0 1.4.0"]);
    assert_eq!(std::fs::read_dir(&registry.sandbox.dir).unwrap().count(), 2);
}

#[test]
fn a_flaky_failure_is_traced_from_a_revision() {
    let Some(registry) = python_project(Sandbox::new()) else {
        return;
    };
    registry
        .sandbox
        .write("requirements.txt", "app==1.0.0\nmid==1.0.0\nleaf==1.0.0\n");
    registry.sandbox.commit("Pinned");
    registry.sandbox.write("requirements.txt", "app\n");
    let probe = "grep -q \"'1.[0-3]\" $VIRTUAL_ENV/lib/*/site-packages/leaf.py || test $((CULPRIT_SEED % 100)) -ge 50";
    let result = search(
        &registry,
        &["--good", "HEAD", "--confidence=0.999"],
        &["--", probe],
    )
    .expect(0)
    .json();
    assert_eq!(blamed(&result), ["leaf 1.3.0 1.4.0"]);
}

#[test]
fn old_packages_that_fail_too_are_noticed_within_a_few_runs() {
    let Some(registry) = python_project(Sandbox::new()) else {
        return;
    };
    let ran = search(&registry, &["--good", "2004-12-31"], &PYTHON)
        .expect(5)
        .says("git culprit run");
    assert!(ran.json()["runs"].as_u64().unwrap() <= 12, "{}", ran.stdout);
    assert_eq!(
        search(&registry, &["--good", "2020-01-01"], &PYTHON)
            .expect(5)
            .json()["runs"],
        0
    );
}

#[test]
fn a_failed_download_blames_nothing_and_the_search_goes_on_later() {
    let Some(registry) = python_project(Sandbox::new()) else {
        return;
    };
    let down = registry.sandbox.outside("down");
    std::fs::write(&down, "leaf-1.3.0").unwrap();
    let ran = search(&registry, &["--good", "2001-06-01"], &PYTHON)
        .expect(7)
        .says("503");
    assert!(ran.json()["culprit"].is_null() && !(ran.stdout + &ran.stderr).contains(PASSWORD));
    std::fs::remove_file(down).unwrap();
    assert_eq!(
        blamed(&registry.culprit(&["resume", "--json"]).expect(0).json()),
        ["leaf 1.3.0 1.4.0"]
    );
}

#[test]
fn a_node_project_is_searched_from_a_date() {
    if !have("npm") || !have("python3") {
        return;
    }
    let registry = chain(Sandbox::new(), "^1.0.0");
    registry
        .sandbox
        .write("package.json", r#"{"dependencies": {"app": "1.0.0"}}"#);
    let probe = [
        "--",
        "grep -q '\"1.[0-3].0\", \"dep' node_modules/leaf/package.json",
    ];
    let result = search(
        &registry,
        &["--good", "2002-06-01", "--bad", "2005-06-01"],
        &probe,
    )
    .expect(0)
    .json();
    assert_eq!(blamed(&result), ["leaf 1.3.0 1.4.0"]);
    assert_eq!(
        registry.sandbox.git(&["status", "--porcelain"]),
        "?? package.json"
    );
}

#[test]
fn a_rust_project_is_searched_from_a_lock_file() {
    if !have("python3") {
        return;
    }
    let registry = chain(Sandbox::new(), "1");
    registry.sandbox.write(
        "Cargo.toml",
        "[package]\nname = 'p'\nedition = '2021'\n[dependencies]\napp = '1'",
    );
    registry.sandbox.write("src/lib.rs", "");
    registry.shell("cargo update leaf --precise 1.0.0 && cargo update mid --precise 1.0.0 && mv Cargo.lock ../green");
    let probe = ["--", "cargo tree --locked | grep 'leaf v1.[0-3]'"];
    let result = search(&registry, &["--good", "../green"], &probe)
        .expect(0)
        .json();
    assert_eq!(blamed(&result), ["leaf 1.3.0 1.4.0"]);
    search(&registry, &["--good", "2002-06-01"], &probe)
        .expect(1)
        .says("Give a Cargo.lock");
}

#[test]
fn bad_input_and_a_missing_tool_are_named() {
    let sandbox = Sandbox::new();
    let deps = |good: &str| {
        sandbox
            .culprit(&["deps", "--good", good, "--", "true"])
            .expect(1)
    };
    deps("2022-02-17").says("there is no project here");
    sandbox.write("requirements.txt", "app\n");
    deps("2022-02-30").says("is not a date");
    deps("green.lock").says("is no file, no revision and no date");
    deps("requirements.txt").says("pins no package");

    let tools = sandbox.outside("bin");
    std::fs::create_dir(&tools).unwrap();
    std::os::unix::fs::symlink(which::which("git").unwrap(), tools.join("git")).unwrap();
    let mut command = sandbox.command(BINARY);
    command
        .env("PATH", tools)
        .args(["deps", "--good", "2022-02-17", "--", "true"]);
    Ran::of(&mut command).expect(1).says("pip install uv");
}

/// Builds a project whose metadata has an extra for its tests.
const BACKEND: &str = r#"
import zipfile
def build_wheel(folder, *_, **__):
    name = "own-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr("own-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: own\nVersion: 1\n"
            "Provides-Extra: tests\nRequires-Dist: app; extra == 'tests'\n")
        wheel.writestr("own-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("own-1.dist-info/RECORD", "")
    return name
build_editable = build_wheel
"#;

#[test]
fn what_the_tests_need_is_found_in_a_folder_of_lists_and_in_extras_that_a_build_tells() {
    let manifest = "[project]\nname = 'own'\nversion = '1'\ndynamic = ['optional-dependencies']\n\
        [build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n";
    for files in [
        &[("requirements/tests.txt", "app\n")][..],
        &[("pyproject.toml", manifest), ("backend.py", BACKEND)],
    ] {
        let Some(registry) = python_project(Sandbox::folder()) else {
            return;
        };
        registry.sandbox.write("requirements.txt", "");
        for (path, text) in files {
            registry.sandbox.write(path, text);
        }
        let result = search(&registry, &["--good", "2001-06-01"], &PYTHON);
        assert_eq!(blamed(&result.expect(0).json()), ["leaf 1.3.0 1.4.0"]);
    }
}
