//! No commit is blamed for what today's packages do.

use std::process::Command;

use super::{CULPRIT, path_with, project, sentences, steady};
use crate::support::{BINARY, Ran, Sandbox};

/// The culprit upgrades a package. The test needs the old one from commit `checked` on.
fn upgrade(checked: usize) -> (Sandbox, Vec<String>) {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("package-lock.json", if is_bad { "new" } else { "old" });
        let test = if n < checked {
            "true"
        } else {
            "grep old node_modules/dep"
        };
        sandbox.script("test", test);
    });
    sandbox.write("node_modules/dep", "new");
    (sandbox, ids)
}

/// A search in which `npm` is this script.
fn with_npm(sandbox: &Sandbox, good: &str, npm: &str, options: &[&str]) -> Command {
    sandbox.script("../bin/npm", npm);
    let mut command = steady(sandbox, good, &[options, &["./test"]].concat());
    command.env("PATH", path_with(&sandbox.outside("bin")));
    command
}

const INSTALL: &str = "cat package-lock.json >>$NOTES/installs; mkdir node_modules && cp package-lock.json node_modules/dep";

const COPY_MANIFEST: &str = "mkdir -p node_modules/dep && cp package.json node_modules/dep";

#[test]
fn the_upgrade_is_blamed_and_not_the_commit_that_added_the_test() {
    for checked in [0, 2] {
        let (sandbox, ids) = upgrade(checked);
        Ran::of(&mut with_npm(&sandbox, &ids[0], INSTALL, &[])).blames(&ids[CULPRIT]);
        assert_eq!(
            sandbox.read("../installs"),
            "oldnew",
            "each lock is installed once"
        );
        assert_eq!(sandbox.read("node_modules/dep"), "new");
    }
}

#[test]
fn the_upgrade_is_found_although_the_oldest_commit_cannot_be_tested() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("package-lock.json", if is_bad { "new" } else { "old" });
        let skip = if n == 0 { "exit 125; " } else { "" };
        sandbox.script("test", &format!("{skip}grep old node_modules/dep"));
    });
    sandbox.write("node_modules/dep", "new");
    Ran::of(&mut with_npm(&sandbox, &ids[0], INSTALL, &[])).blames(&ids[CULPRIT]);
}

#[test]
fn commits_that_miss_a_package_get_their_own_and_no_second_try_without() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("package-lock.json", if n < 6 { "old" } else { "new" });
        sandbox.script("build", if n < 2 { "false" } else { "true" });
        let missing = "cat n >>$NOTES/missed; echo \"ModuleNotFoundError: No module named 'dep'\"";
        let loads = format!("cmp package-lock.json node_modules/dep || {{ {missing}; exit 1; }}");
        sandbox.script("test", &format!("{loads}; ! {is_bad}"));
    });
    sandbox.write("node_modules/dep", "new");
    let mut search = with_npm(&sandbox, &ids[0], INSTALL, &["--build", "./build"]);
    Ran::of(&mut search).blames(&ids[CULPRIT]);
    let missed = sandbox.read("../missed");
    assert!(
        !missed.is_empty() && missed.chars().all(|it| missed.matches(it).count() == 1),
        "{missed}"
    );
}

/// No commit passes. The first three miss a name, and note that in `missed`.
fn never_passing() -> (Sandbox, Vec<String>) {
    project("node_modules\n", |sandbox, n, _| {
        sandbox.write("package-lock.json", if n < 6 { "old" } else { "new" });
        let missing = "cat n >>$NOTES/missed; echo \"ImportError: cannot import name 'fare'\"";
        let test = if n < 3 { missing } else { "echo wrong" };
        sandbox.script("test", &format!("{test}; exit 1"));
    })
}

#[test]
fn a_failed_install_is_no_reason_to_try_untestable_commits_again() {
    let (sandbox, ids) = never_passing();
    sandbox.write("node_modules/dep", "new");
    let result = Ran::of(&mut with_npm(&sandbox, &ids[0], "false", &[]));
    result.says("Installing the packages").expect(2);
    let missed = sandbox.read("../missed");
    assert_eq!(missed.len(), 3, "{missed}");
}

#[test]
fn old_packages_that_lack_the_runner_do_not_abort_the_search() {
    let (sandbox, _) = never_passing();
    sandbox.script("node_modules/runner", "./test");
    sandbox.script("../bin/npm", INSTALL);
    let mut search = sandbox.command(BINARY);
    search.args(["run", "--deterministic", "--", "node_modules/runner"]);
    search.env("NOTES", sandbox.outside(""));
    let result = Ran::of(search.env("PATH", path_with(&sandbox.outside("bin"))));
    let result = result.says("Installing the packages");
    result.says("The test cannot run before").expect(6);
}

#[test]
fn the_last_change_to_a_lock_is_not_blamed_for_packages_that_it_does_not_ask_for() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        let version = if n < 2 { "1.0.0" } else { "1.1.0" };
        let manifest = format!(r#"{{"dependencies": {{"dep": "{version}"}}}}"#);
        sandbox.write("package.json", manifest);
        let test = format!("! grep 2.0.0 node_modules/dep/package.json && ! {is_bad}");
        sandbox.script("test", &test);
    });
    sandbox.write("node_modules/dep/package.json", r#"{"version": "2.0.0"}"#);
    Ran::of(&mut with_npm(&sandbox, &ids[0], COPY_MANIFEST, &[])).blames(&ids[CULPRIT]);
}

#[test]
fn a_commit_is_not_blamed_for_an_install_that_the_user_forgot() {
    for has_lock in [false, true] {
        let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
            let version = if n < 2 { "1.0.0" } else { "2.0.0" };
            let manifest = format!(r#"{{"dependencies": {{"dep": "^{version}"}}}}"#);
            sandbox.write("package.json", manifest);
            if has_lock {
                sandbox.write("package-lock.json", version);
            }
            let test = format!("grep {version} node_modules/dep/package.json && ! {is_bad}");
            sandbox.script("test", &test);
        });
        sandbox.write("node_modules/dep/package.json", r#"{"version": "1.0.0"}"#);
        Ran::of(&mut with_npm(&sandbox, &ids[0], COPY_MANIFEST, &[])).blames(&ids[CULPRIT]);
    }
}

#[test]
fn the_last_change_to_a_lock_is_not_blamed_for_what_no_version_shows() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("package-lock.json", if n < 2 { "old" } else { "new" });
        sandbox.script(
            "test",
            &format!("test ! -e node_modules/plugin && ! {is_bad}"),
        );
    });
    sandbox.write("node_modules/plugin", "");
    Ran::of(&mut with_npm(&sandbox, &ids[0], INSTALL, &[])).blames(&ids[CULPRIT]);
}

#[test]
fn a_forgotten_install_is_noticed_where_only_the_lock_has_moved() {
    let forms = [
        (
            "npm",
            "package-lock.json",
            "node_modules/dep/package.json",
            r#"{"packages": {"node_modules/dep": {"version": "V"}}}"#,
        ),
        (
            "composer",
            "composer.lock",
            "vendor/composer/installed.json",
            r#"[{"name": "dep", "version": "V"}]"#,
        ),
    ];
    for (installer, lock, record, form) in forms {
        let (sandbox, ids) = project("node_modules\nvendor\n", |sandbox, n, is_bad| {
            let version = if n < 2 { "1.0.0" } else { "1.1.0" };
            sandbox.write(lock, form.replace('V', version));
            sandbox.write("composer.json", "{}");
            sandbox.script("test", &format!("grep {version} {record} && ! {is_bad}"));
        });
        sandbox.write(record, r#"{"name": "dep", "version": "1.0.0"}"#);
        let install = format!("mkdir -p $(dirname {record}) && cp {lock} {record}");
        let mut command = with_npm(&sandbox, &ids[0], "exit 1", &[]);
        sandbox.script(format!("../bin/{installer}"), &install);
        Ran::of(&mut command).blames(&ids[CULPRIT]);
    }
}

#[test]
fn where_todays_lock_cannot_be_installed_the_user_s_packages_stand_in() {
    let (sandbox, ids) = upgrade(2);
    let npm = format!("{INSTALL} && grep old package-lock.json");
    Ran::of(&mut with_npm(&sandbox, &ids[0], &npm, &[])).blames(&ids[CULPRIT]);
}

#[test]
fn pnpm_is_fetched_if_the_user_lacks_it() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("pnpm-lock.yaml", n.to_string());
        sandbox.script("test", &format!("! {is_bad}"));
    });
    sandbox.write("node_modules/dep", "");
    // Either of them may be what runs, by what the machine has.
    let mock = "echo $* >>$NOTES/installs; mkdir node_modules";
    let has_pnpm = sandbox.command("pnpm").arg("--version").output().is_ok();
    sandbox.script(
        if has_pnpm {
            "../bin/pnpm"
        } else {
            "../bin/npx"
        },
        mock,
    );
    Ran::of(&mut with_npm(&sandbox, &ids[0], "exit 1", &[])).blames(&ids[CULPRIT]);
    assert!(
        sandbox
            .read("../installs")
            .ends_with("install --frozen-lockfile\n")
    );
}

#[test]
fn an_old_end_that_was_found_with_the_wrong_packages_is_given_up() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "node_modules\n");
    let test = "n=$(cat n); echo 1..3; echo 'not ok 1 - always'
        test $n -lt 2 || printf 'not '; echo 'ok 2 - fare'
        test $n -ge 14 && grep -q 2.0.0 node_modules/dep/package.json && printf 'not '
        echo 'ok 3 - package'; exit 1";
    sandbox.script("test", test);
    let ids = Vec::from_iter((0..=20).map(|n| {
        sandbox.write("n", n.to_string());
        let manifest = format!(r#"{{"dependencies": {{"dep": "1.{}.0"}}}}"#, n / 20);
        sandbox.write("package.json", manifest);
        sandbox.commit(&format!("commit {n}"))
    }));
    sandbox.write("node_modules/dep/package.json", r#"{"version": "2.0.0"}"#);
    sandbox.script("../bin/npm", COPY_MANIFEST);
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--json", "--seed=1", "--build-cost=1", "./test"]);
    let ran = Ran::of(command.env("PATH", path_with(&sandbox.outside("bin"))));
    ran.says("so the search looks for another").blames(&ids[2]);
}

#[test]
fn composer_s_vendor_folder_is_copied_and_the_culprit_checked_with_its_own() {
    let (sandbox, ids) = project("vendor\n", |sandbox, n, is_bad| {
        sandbox.write("composer.json", "{}");
        sandbox.write("composer.lock", if is_bad { "new" } else { "old" });
        let wanted = if n < 2 { "." } else { "old" };
        sandbox.script("test", &format!("grep {wanted} vendor/dep"));
    });
    sandbox.write("vendor/dep", "new");
    sandbox.script(
        "../bin/composer",
        "mkdir vendor && cp composer.lock vendor/dep",
    );
    Ran::of(&mut with_npm(&sandbox, &ids[0], "exit 1", &[])).blames(&ids[CULPRIT]);
}

#[test]
fn bundler_s_folders_are_copied_only_beside_a_gemfile() {
    for (manifest, status) in [("Gemfile", 0), ("go.mod", 5)] {
        let (sandbox, ids) = project("bundle\n.bundle\n", |sandbox, _, is_bad| {
            sandbox.write(manifest, "");
            sandbox.write("vendor/README", "");
            let test = format!("cat .bundle/config vendor/bundle/gem && ! {is_bad}");
            sandbox.script("test", &test);
        });
        sandbox.write(".bundle/config", "");
        sandbox.write("vendor/bundle/gem", "");
        Ran::of(&mut steady(&sandbox, &ids[0], &["./test"])).expect(status);
    }
}

#[test]
fn where_they_cannot_be_installed_nobody_is_blamed_until_todays_are_accepted() {
    let (sandbox, ids) = upgrade(2);
    let result = Ran::of(&mut with_npm(&sandbox, &ids[0], "exit 1", &[])).json();
    assert_eq!(result["verdict"], "inconclusive");
    assert!(result["culprit"].is_null());
    assert!(sentences(&result, "warnings").contains("--pin package-lock.json"));

    let pin = ["--pin", "package-lock.json"];
    Ran::of(&mut with_npm(&sandbox, &ids[0], "exit 1", &pin)).blames(&ids[2]);
}

#[test]
fn a_culprit_that_asks_for_todays_packages_costs_no_install() {
    let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
        sandbox.write("package-lock.json", if n < 2 { "old" } else { "new" });
        sandbox.script("test", &format!("exit {}", u8::from(is_bad)));
    });
    sandbox.write("node_modules/dep", "new");
    Ran::of(&mut with_npm(&sandbox, &ids[0], INSTALL, &[])).blames(&ids[CULPRIT]);
    assert!(!sandbox.outside("installs").exists());
}

#[test]
fn only_a_package_that_the_user_has_in_a_version_that_does_not_fit_costs_an_install() {
    for (old, installs) in [
        (r#""dep": "^2.0.0", "linter": "^1.0.0""#, false),
        (r#""dep": "^1.0.0""#, true),
        (r#""dep": "2.0.0""#, true),
    ] {
        let (sandbox, ids) = project("node_modules\n", |sandbox, n, is_bad| {
            let today = r#""dep": "^2.1.0", "linter": "^5.0.0""#;
            let needs = if n <= CULPRIT { old } else { today };
            sandbox.write(
                "package.json",
                format!(r#"{{"dependencies": {{{needs}}}}}"#),
            );
            sandbox.script("test", &format!("exit {}", u8::from(is_bad)));
        });
        sandbox.write("node_modules/dep/package.json", r#"{"version": "2.1.3"}"#);
        // An install script that fails is no reason to name nobody.
        let npm = "echo >>$NOTES/installs; case $* in *--ignore-scripts*) ;; *) exit 1; esac";
        Ran::of(&mut with_npm(&sandbox, &ids[0], npm, &[])).blames(&ids[CULPRIT]);
        assert_eq!(sandbox.outside("installs").exists(), installs, "{old}");
    }
}
