//! A probe that reads today's code, and not the checkout, stops the search.

use std::process::Command;

use super::{CULPRIT, path_with, project};
use crate::support::{Ran, Sandbox};

/// The library breaks at the culprit. `check` runs `call` from commit 2 on.
fn library(call: &str) -> Option<(Sandbox, Vec<String>)> {
    cfg!(target_os = "linux").then(|| {
        project("", |sandbox, n, is_bad| {
            sandbox.write("README.md", "");
            sandbox.write("lib/calc/sum", format!("exit {}", u8::from(is_bad)));
            sandbox.write("lib/calc/other", "true");
            sandbox.script("check", if n < 2 { "true" } else { call });
        })
    })
}

fn search(sandbox: &Sandbox, good: &str, probe: &str) -> Command {
    let mut command = sandbox.search_command(good, &[probe]);
    command.env("TODAY", &sandbox.dir);
    command
}

#[test]
fn a_path_into_the_users_tree_gets_no_commit_blamed() {
    let Some((sandbox, ids)) = library("sh $TODAY/lib/calc/sum") else {
        return;
    };
    let ran = Ran::of(&mut search(&sandbox, &ids[0], "./check")).expect(7);
    ran.says("the probe opens lib/calc/sum in your own tree");
}

#[test]
fn nor_does_an_installed_library_or_program() {
    let Some((sandbox, ids)) = library("sh $RUBYLIB/calc/sum") else {
        return;
    };
    sandbox.write("../installed/calc/sum", "exit 1 # some commits old");
    sandbox.write("../installed/calc/other", "true");
    let mut command = search(&sandbox, &ids[0], "./check");
    let ran = Ran::of(command.env("RUBYLIB", sandbox.outside("installed"))).expect(7);
    ran.says("an installed copy, and not the checkout's lib/calc/sum");

    sandbox.script("../bin/sum", "exit 1 # compiled");
    let mut command = search(&sandbox, &ids[0], "sum");
    let ran = Ran::of(command.env("PATH", path_with(&sandbox.outside("bin")))).expect(7);
    ran.says("none of the files that differ between the ends");
}

#[test]
fn others_who_read_the_users_tree_stop_nothing() {
    for other in [
        "cat $TODAY/lib/calc/sum",
        "grep -r --exclude-dir=.git x $TODAY",
        "echo >>$TODAY/lib/calc/other; cat $TODAY/n",
    ] {
        let Some((sandbox, ids)) = library(&format!("{other}; sh lib/calc/sum")) else {
            return;
        };
        Ran::of(&mut search(&sandbox, &ids[0], "./check")).blames(&ids[CULPRIT]);
    }
}
