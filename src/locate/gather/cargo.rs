//! `cargo test`, with each test in a process of its own so that it has its own LLVM profile.
//!
//! Cargo itself picks the test programs. It starts them through a runner that only notes their
//! tests, folder and environment, so every option of `cargo test` keeps its meaning.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Session, with_options};
use crate::formats::junit::{Attempt, Failure, TestCase};
use crate::locate::Spectrum;
use crate::locate::coverage::{self, Owner};
use crate::locate::inputs::files_under;

/// Unlike RUSTFLAGS, a wrapper leaves the user's flags in force and dependencies uninstrumented.
const WRAPPER: &str = "#!/bin/sh\nexec \"$@\" -C instrument-coverage\n";

const RUNNER: &str = r#"note=$(mktemp -d "$CULPRIT_NOTES/XXXXXX") || exit
export -p >"$note/env"
printf %s "$PWD" >"$note/dir"
printf %s "$1" >"$note/program"
"$@" --list >"$note/tests"
exit 0
"#;

const RUN_ONE: &str =
    r#". "$0/env"; cd "$(cat "$0/dir")" && export LLVM_PROFILE_FILE="$1" && shift && exec "$@""#;

pub fn gather(session: &mut Session, words: &[String]) -> Result<Spectrum> {
    let llvm = Llvm::find(session, words)?;
    session.context.ui.note("Building the tests with coverage");
    let build = Build::new(session, words)?;
    let tests = build.tests(session)?;
    let with_ignored = words
        .iter()
        .any(|word| word == "--ignored" || word == "--include-ignored");
    let mut spectrum = Spectrum::default();
    for (test, number) in tests.iter().zip(1..) {
        let state = format!("Test {number} of {}: {}", tests.len(), test.name);
        session.context.ui.activity(&state);
        let profiles = tempfile::tempdir_in(session.scratch)?;
        let case = test.run(session, profiles.path(), with_ignored)?;
        let index = spectrum.outcomes.add(&case);
        let objects = std::iter::once(&test.program).chain(&build.binaries);
        if !case.skipped()
            && let Some(lcov) = llvm.export(session, profiles.path(), objects)?
        {
            coverage::read(lcov.as_bytes(), Owner::Test(index), &mut spectrum)?;
        }
    }
    // Macros and generics bring in lines of the standard library and of dependencies.
    spectrum.retain(|file, lines| {
        if !Path::new(file).starts_with(&build.workspace) {
            lines.clear();
        }
    });
    Ok(spectrum)
}

struct Build {
    workspace: PathBuf,
    /// Each test program, and the name of its target.
    programs: Vec<(String, String)>,
    /// The workspace's own programs, which tests may start.
    binaries: BTreeSet<String>,
}

impl Build {
    fn new(session: &Session, words: &[String]) -> Result<Self> {
        let mut ask = vec![
            words[0].as_str(),
            "metadata",
            "--no-deps",
            "--format-version=1",
        ];
        if let Some(at) = words
            .iter()
            .position(|word| word.starts_with("--manifest-path"))
        {
            let length = if words[at].contains('=') { 1 } else { 2 };
            ask.extend(words[at..].iter().take(length).map(String::as_str));
        }
        let (output, metadata) = session.capture(&ask, &[])?;
        ensure!(
            output.succeeded(),
            "cargo cannot read the project:{}",
            output.tail()
        );
        let metadata: Value = serde_json::from_str(&metadata).context("cargo metadata")?;
        // A folder of its own, so that the user's builds stay as they are.
        let target = format!("{}/culprit-coverage", text(&metadata["target_directory"]));
        let wrapper = format!("{target}/instrument.sh");
        fs::create_dir_all(&target).with_context(|| format!("cannot create {target}"))?;
        if fs::read(&wrapper)
            .ok()
            .is_none_or(|it| it != WRAPPER.as_bytes())
        {
            fs::write(&wrapper, WRAPPER)?;
        }
        fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;
        let [runner, notes, unused] =
            ["runner.sh", "notes", "%m.profraw"].map(|it| session.file(it));
        fs::write(&runner, RUNNER)?;
        fs::create_dir(&notes)?;
        let options = [
            "--message-format=json-render-diagnostics".into(),
            format!(
                "--config=target.'cfg(all())'.runner={}",
                json!(["sh", runner])
            ),
        ];
        let env = [
            ("CARGO_TARGET_DIR", target.as_str()),
            ("RUSTC_WORKSPACE_WRAPPER", &wrapper),
            ("LLVM_PROFILE_FILE", &unused),
            ("CULPRIT_NOTES", &notes),
        ];
        let (output, messages) = session.capture(&with_options(words, options), &env)?;
        let messages = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let mut build = Self {
            workspace: text(&metadata["workspace_root"]).into(),
            programs: Vec::new(),
            binaries: BTreeSet::new(),
        };
        let mut is_built = false;
        for message in messages {
            is_built |= message["reason"] == "build-finished" && message["success"] == true;
            match message["executable"].as_str() {
                Some(program) if message["profile"]["test"] == true => {
                    build
                        .programs
                        .push((program.into(), text(&message["target"]["name"]).into()));
                }
                Some(program) => drop(build.binaries.insert(program.into())),
                None => {}
            }
        }
        ensure!(is_built, "cargo did not build the tests:{}", output.tail());
        Ok(build)
    }

    /// What the runner noted. Doctests are left out: cargo deletes their programs.
    fn tests(&self, session: &Session) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for note in fs::read_dir(session.file("notes"))? {
            let note = note?.path();
            let program = fs::read_to_string(note.join("program"))?;
            let Some((_, target)) = self.programs.iter().find(|(known, _)| *known == program)
            else {
                continue;
            };
            let is_shared = self
                .programs
                .iter()
                .filter(|(_, other)| other == target)
                .count()
                > 1;
            let listed = fs::read(note.join("tests"))?;
            let listed = String::from_utf8_lossy(&listed);
            let names = listed
                .lines()
                .filter_map(|line| line.strip_suffix(": test"));
            tests.extend(names.map(|name| {
                Test {
                    target: if is_shared {
                        super::program(&program)
                    } else {
                        target
                    }
                    .into(),
                    name: name.into(),
                    program: program.clone(),
                    note: note.to_string_lossy().into(),
                }
            }));
        }
        ensure!(
            !tests.is_empty(),
            "cargo ran no test that locate can measure. It takes unit and integration tests, but \
             no doctests, and no target with a runner of its own"
        );
        tests.sort();
        Ok(tests)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Test {
    target: String,
    name: String,
    program: String,
    /// The folder in which the runner noted how to start the program.
    note: String,
}

impl Test {
    fn run(&self, session: &Session, profiles: &Path, with_ignored: bool) -> Result<TestCase> {
        let pattern = format!("{}/%p-%m.profraw", profiles.display());
        let mut words = vec!["sh", "-c", RUN_ONE, &self.note, &pattern, &self.program];
        words.extend(["--exact", &self.name]);
        words.extend(with_ignored.then_some("--include-ignored"));
        let output = session.run(&words, &[], session.tests.timeout)?;
        let attempt = if output.succeeded() {
            (!output.text.contains(" 0 passed; 0 failed;")).then_some(Attempt::Passed)
        } else {
            Some(Attempt::Failed(Failure {
                details: output.text,
                ..Failure::default()
            }))
        };
        Ok(TestCase {
            classname: self.target.clone(),
            name: self.name.clone(),
            attempts: attempt.into_iter().collect(),
            ..TestCase::default()
        })
    }
}

/// The tools that read the profiles of this rustc.
struct Llvm {
    profdata: String,
    cov: String,
}

impl Llvm {
    fn find(session: &Session, words: &[String]) -> Result<Self> {
        let toolchain = words.get(1).filter(|word| word.starts_with('+'));
        let rustc = |question: &str| {
            let words = ["rustc"].into_iter().chain(toolchain.map(String::as_str));
            let (output, answer) =
                session.capture(&words.chain([question]).collect::<Vec<_>>(), &[])?;
            ensure!(
                output.succeeded(),
                "rustc does not run. Install it with rustup:{}",
                output.tail()
            );
            Ok(answer)
        };
        let (version, libraries) = (rustc("-vV")?, rustc("--print=target-libdir")?);
        let major = version
            .split("LLVM version: ")
            .nth(1)
            .and_then(|it| it.split('.').next());
        let major = major.unwrap_or_default();
        let tool = |name: &str| {
            let variable = name.to_uppercase().replace('-', "_");
            if let Ok(chosen) = std::env::var(&variable) {
                return Ok(chosen);
            }
            let bundled = format!("{}/../bin/{name}", libraries.trim());
            for program in [bundled, format!("{name}-{major}"), name.into()] {
                let output = session.run(&[&program, "--version"], &[], None)?;
                if output.text.contains(&format!("version {major}.")) {
                    return Ok(program);
                }
            }
            bail!(
                "{name} for LLVM {major} is missing. Install it with `rustup component add \
                 llvm-tools`, or name it in {variable}"
            )
        };
        Ok(Self {
            profdata: tool("llvm-profdata")?,
            cov: tool("llvm-cov")?,
        })
    }

    /// The profiles in a folder as LCOV. A test that crashed or was ended leaves none.
    fn export<'a>(
        &self,
        session: &Session,
        profiles: &Path,
        objects: impl Iterator<Item = &'a String>,
    ) -> Result<Option<String>> {
        let mut raw = files_under(profiles)?;
        raw.retain(|path| path.metadata().is_ok_and(|it| it.len() > 0));
        if raw.is_empty() {
            return Ok(None);
        }
        let merged = session.file("test.profdata");
        let mut merge = [&self.profdata, "merge", "-sparse", "-o", &merged]
            .map(String::from)
            .to_vec();
        merge.extend(raw.iter().map(|path| path.to_string_lossy().into_owned()));
        let mut export = [&self.cov, "export", "-format=lcov", "-skip-functions"]
            .map(String::from)
            .to_vec();
        export.push(format!("-instr-profile={merged}"));
        export.extend(objects.map(|object| format!("-object={object}")));
        let mut lcov = String::new();
        for words in [merge, export] {
            let output;
            (output, lcov) = session.capture(&words, &[])?;
            ensure!(
                output.succeeded(),
                "{} failed. `rustup component add llvm-tools` installs one that fits rustc:{}",
                words[0],
                output.tail()
            );
        }
        Ok(Some(lcov).filter(|lcov| !lcov.is_empty()))
    }
}
