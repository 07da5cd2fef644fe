//! `init`, `probes`, `completions` and `man`.

use crate::support::{BINARY, Ran, Sandbox, have};

#[test]
fn init_overwrites_nothing_unless_forced() {
    let sandbox = Sandbox::folder();
    sandbox.write("go.mod", "");
    assert_eq!(
        sandbox.culprit(&["init", "--json"]).expect(0).json()["probe"],
        "go"
    );
    let script = sandbox.read("culprit-probe.sh");
    assert_eq!(sandbox.culprit(&["probes", "go"]).expect(0).stdout, script);

    sandbox.write("bisect.toml", "mine");
    sandbox.culprit(&["init"]).expect(1).says("--force");
    assert_eq!(sandbox.read("bisect.toml"), "mine");

    std::fs::remove_file(sandbox.dir.join("bisect.toml")).unwrap();
    sandbox
        .culprit(&["init", "npm"])
        .expect(1)
        .says("culprit-probe.sh already exists");
    assert_eq!(sandbox.read("culprit-probe.sh"), script);
    assert!(!sandbox.dir.join("bisect.toml").exists());

    sandbox.culprit(&["init", "npm", "--force"]).expect(0);
    assert!(sandbox.read("bisect.toml").contains("[probes.npm]"));
}

#[test]
fn every_script_in_the_probes_folder_is_built_in() {
    let sandbox = Sandbox::folder();
    let listed = sandbox.culprit(&["probes"]).expect(0).stdout;
    let scripts = glob::glob(concat!(env!("CARGO_MANIFEST_DIR"), "/probes/*.sh")).unwrap();
    let scripts: Vec<_> = scripts.flatten().collect();
    assert_eq!(listed.lines().count(), scripts.len());
    for script in scripts {
        let name = script.file_stem().unwrap().to_str().unwrap();
        let printed = sandbox.culprit(&["probes", name]).expect(0).stdout;
        assert_eq!(printed, std::fs::read_to_string(script).unwrap());
    }
}

#[test]
fn bash_completes_with_and_without_git() {
    if !have("bash") {
        return;
    }
    let sandbox = Sandbox::folder();
    sandbox.write(
        "script",
        sandbox.culprit(&["completions", "bash"]).expect(0).stdout,
    );
    for typed in [
        "COMP_WORDS=(git-culprit init --fo) COMP_CWORD=2; _gitculprit git-culprit --fo init",
        "COMP_WORDS=(git -C . culprit init --fo) COMP_CWORD=5 __git_cmd_idx=3; _git_culprit",
    ] {
        let script = format!(". ./script; {typed}; echo \"${{COMPREPLY[*]}}\"");
        let offered = Ran::of(sandbox.command("bash").args(["-c", &script])).expect(0);
        assert_eq!(offered.stdout.trim(), "--force", "{typed}");
    }
}

#[test]
fn the_manual_has_every_command_of_the_help() {
    let sandbox = Sandbox::folder();
    let manual = sandbox.culprit(&["man"]).expect(0).stdout;
    let help = sandbox.culprit(&["--help"]).expect(0).stdout;
    let commands = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .split("\n\n")
        .next()
        .unwrap();
    let names = commands
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help"].contains(name)) {
        let heading = format!(".SH \"GIT CULPRIT {}\"", name.to_uppercase());
        assert!(manual.contains(&heading), "{name}");
    }
    assert!(manual.contains(".TH git-culprit 1") && manual.contains(r"\-\-force"));
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let sandbox = Sandbox::folder();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = Ran::of(sandbox.command(BINARY).arg("man").stdout(writer)).expect(0);
    assert_eq!(closed.stderr, "");

    if let Ok(full) = std::fs::File::options().write(true).open("/dev/full") {
        let failed = Ran::of(sandbox.command(BINARY).arg("man").stdout(full));
        failed.expect(1).says("cannot write to standard output");
    }
}
