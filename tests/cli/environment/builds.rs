//! Builds stay incremental, and what they leave behind decides no result.

use super::{CULPRIT, project, search, with_bug_file};
use crate::support::{Ran, have};

#[test]
fn a_toss_builds_again_what_its_sides_differ_in_and_nothing_else() {
    if !have("make") {
        return;
    }
    // A slow build's products stay even where git does not ignore them.
    for (ignored, first_step) in [("*.o\n", "true"), ("", "test -e same.o || sleep .6")] {
        let (sandbox, ids) = project(ignored, |sandbox, _, is_bad| {
            let rule = "%.o: %.c\n\tcp $< $@; echo $< >>$(NOTES)/compiled\n";
            sandbox.write("Makefile", format!("all: same.o bug.o\n{rule}"));
            sandbox.write("same.c", "");
            sandbox.write("bug.c", if is_bad { "bad" } else { "good" });
        });
        let build = format!("{first_step}; make");
        let options = ["--confirm", "builds", "--build", &build, "grep good bug.o"];
        let mut command = sandbox.search_command(&ids[0], &options);
        Ran::of(command.env("NOTES", sandbox.outside(""))).blames(&ids[CULPRIT]);
        let compiled = sandbox.read("../compiled");
        assert_eq!(compiled.matches("same.c").count(), 1, "{compiled}");
        assert!(compiled.matches("bug.c").count() > 5, "{compiled}");
    }
}

/// Makes a folder that git does not ignore, slowly if that is not there yet.
const SLOW_AT_FIRST: &str = "test -e out || { sleep .8; echo >> $NOTES/whole; mkdir out; }";

#[test]
fn products_outlast_a_stop_but_not_another_build_command() {
    let (sandbox, ids) = project("", with_bug_file);
    let stopped = ["--max-runs=2", "--build", SLOW_AT_FIRST, "test ! -e bug"];
    search(&sandbox, &ids[0], &stopped).expect(6);
    let resumed = ["--max-runs=999", "--build", SLOW_AT_FIRST, "test ! -e bug"];
    search(&sandbox, &ids[0], &resumed).blames(&ids[CULPRIT]);
    assert_eq!(sandbox.read("../whole"), "\n");
    let other = ["--build", "true", "test ! -e bug && test ! -e out"];
    search(&sandbox, &ids[0], &other).blames(&ids[CULPRIT]);
}

#[test]
fn what_a_probe_compiles_stays_once_a_repeat_is_quicker_and_nothing_else_does() {
    for (file, stays) in [("app.o", true), ("test.snap", false)] {
        let (sandbox, ids) = project("", with_bug_file);
        let probe = format!("{SLOW_AT_FIRST}; touch out/{file}; test ! -e bug");
        sandbox
            .search_with_dear_builds(&ids[0], &probe)
            .blames(&ids[CULPRIT]);
        assert_eq!(sandbox.read("../whole") == "\n", stays, "{file}");
    }
}

#[test]
fn a_build_that_cannot_bear_its_own_products_starts_without_them() {
    let (sandbox, ids) = project("", with_bug_file);
    let build =
        "mkdir out && touch out/app && { test -e $NOTES/slept || sleep .6; } && touch $NOTES/slept";
    search(&sandbox, &ids[0], &["--build", build, "test ! -e bug"]).blames(&ids[CULPRIT]);
}

#[test]
fn the_product_of_a_source_that_is_gone_goes_too() {
    let (sandbox, ids) = project("gen\n", |sandbox, n, _| {
        sandbox.write("spec/cart.in", "");
        match n {
            0 => sandbox.write("spec/price.in", ""),
            CULPRIT => drop(sandbox.git(&["rm", "-q", "spec/price.in"])),
            _ => {}
        }
    });
    let build = "mkdir -p gen/deep/down; test -e gen/cart.out || touch gen/deep/down/price.out
        for f in spec/*; do cp $f gen/$(basename $f .in).out; done";
    let probe = "test -e gen/deep/down/price.out || exit 255; cat gen/cart.out gen/price.out";
    search(&sandbox, &ids[0], &["--build", build, probe]).blames(&ids[CULPRIT]);
}

#[test]
fn cmake_takes_each_commits_own_defaults_and_keeps_what_was_chosen() {
    if !have("cmake") || !have("make") {
        return;
    }
    let (sandbox, ids) = project("build\n", |sandbox, n, is_bad| {
        let fast = if is_bad { " ON" } else { "" };
        let lists = format!(
            "cmake_minimum_required(VERSION 3.13)\nproject(p NONE)
            option(FAST \"Take the (short) cut\"{fast})
            set(MODE default-{n} CACHE STRING \"\")
            file(WRITE ${{CMAKE_BINARY_DIR}}/chosen \"${{FAST}} ${{MODE}}\")"
        );
        sandbox.write("CMakeLists.txt", lists);
    });
    let build = "test -d build || cmake -B build -DMODE=mine; cmake --build build";
    let probe = "grep mine build/chosen || exit 255; grep OFF build/chosen";
    search(&sandbox, &ids[0], &["--build", build, probe]).blames(&ids[CULPRIT]);
}

#[test]
fn python_runs_no_bytecode_of_another_commit_wherever_it_is_kept() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = project("", |sandbox, n, is_bad| {
        sandbox.write("m.py", format!("BUG = {} # {n}", u8::from(is_bad)));
    });
    let probe = "PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=$NOTES/bytecode \
        python3 -Sc 'import m; assert not m.BUG'";
    search(&sandbox, &ids[0], &[probe]).blames(&ids[CULPRIT]);
}

#[test]
fn a_header_that_only_an_earlier_build_has_heard_of_costs_no_run() {
    if !crate::support::have("make") {
        return;
    }
    let (sandbox, ids) = project("out\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        let rules = "out/app:\n\tmkdir -p out; echo out/app: $(wildcard *.h) >out/app.d; touch $@\n-include out/app.d\n";
        sandbox.write("Makefile", rules);
        if n == 6 {
            sandbox.write("young.h", "");
        }
    });
    let arguments = ["--build", "make", "test ! -e bug"];
    let result = search(&sandbox, &ids[0], &arguments).blames(&ids[CULPRIT]);
    assert!(
        !result.to_string().contains("from nothing")
            && !result.to_string().contains("build failed")
    );
}

#[test]
fn an_ambiguous_verdict_quotes_the_newest_commit_that_cannot_be_tested() {
    let (sandbox, ids) = project("", with_bug_file);
    let probe = "test $(cat n) -lt 1 -o $(cat n) -gt 3 || exit 125; test ! -e bug";
    let notes = search(&sandbox, &ids[0], &[probe]).expect(2).json()["notes"].to_string();
    assert!(notes.contains(&format!("At {}", &ids[3][..9])), "{notes}");
}
