//! `cargo test`, with each test in a process of its own so that it has its own LLVM profile.
//!
//! Cargo itself picks the test programs. It starts them through a runner that only notes their
//! tests, folder and environment, so every option of `cargo test` keeps its meaning.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::{Value, json};

use super::tools::{ToolRunner, with_options};
use crate::formats::junit::{Attempt, Failure, TestCase};
use crate::locate::Spectrum;
use crate::locate::coverage::{self, CoverageOwner};
use crate::locate::inputs::files_under;
use crate::sys::paths::bare_name;
use crate::sys::permissions::set_executable;

/// Unlike RUSTFLAGS, a wrapper leaves the user's flags in force and dependencies uninstrumented.
const WRAPPER: &str = "#!/bin/sh\nexec \"$@\" -C instrument-coverage\n";

/// Notes how cargo starts a test program, and lists its tests without running them.
const RUNNER: &str = r#"note=$(mktemp -d "$CULPRIT_NOTES/XXXXXX") || exit
export -p >"$note/env"
printf %s "$PWD" >"$note/dir"
printf %s "$1" >"$note/program"
"$@" --list >"$note/tests"
exit 0
"#;

/// Starts a test program as [`RUNNER`] noted it.
const RUN_ONE: &str =
    r#". "$0/env"; cd "$(cat "$0/dir")" && export LLVM_PROFILE_FILE="$1" && shift && exec "$@""#;

const NO_RUSTC: &str = "rustc does not run. Install it with rustup";
const WRONG_LLVM: &str =
    "LLVM cannot read the coverage. `rustup component add llvm-tools` installs one that fits rustc";

pub fn gather(tools: &mut ToolRunner, words: &[String]) -> Result<Spectrum> {
    let llvm = Llvm::find(tools, words)?;
    tools.context.ui.note("Building the tests with coverage");
    let build = CoverageBuild::new(tools, words)?;
    let tests = build.tests(tools)?;
    let with_ignored = words
        .iter()
        .any(|word| word == "--ignored" || word == "--include-ignored");
    let mut spectrum = Spectrum::default();
    for (test, number) in tests.iter().zip(1..) {
        let state = format!("Test {number} of {}: {}", tests.len(), test.name);
        tools.context.ui.activity(&state);
        let profiles = tempfile::tempdir_in(tools.scratch)?;
        let case = test.run(tools, profiles.path(), with_ignored)?;
        let index = spectrum.outcomes.add(&case);
        let objects = std::iter::once(&test.program).chain(&build.binaries);
        if !case.skipped()
            && let Some(lcov) = llvm.export(tools, profiles.path(), objects)?
        {
            coverage::read(lcov.as_bytes(), CoverageOwner::Test(index), &mut spectrum)?;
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

struct CoverageBuild {
    workspace: PathBuf,
    /// Each test program, and the name of its target.
    programs: Vec<(String, String)>,
    /// The workspace's own programs, which tests may start.
    binaries: BTreeSet<String>,
}

impl CoverageBuild {
    fn new(tools: &ToolRunner, words: &[String]) -> Result<Self> {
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
        let metadata = tools.answer(&ask, "cargo cannot read the project")?;
        let metadata: Value = serde_json::from_str(&metadata).context("cargo metadata")?;
        // A folder of its own, so that the user's builds stay as they are.
        let target = format!("{}/culprit-coverage", text(&metadata["target_directory"]));
        let wrapper = format!("{target}/instrument.sh");
        fs::create_dir_all(&target).with_context(|| format!("cannot create {target}"))?;
        // A rewritten wrapper would make cargo build everything again.
        if fs::read(&wrapper).unwrap_or_default() != WRAPPER.as_bytes() {
            fs::write(&wrapper, WRAPPER)?;
        }
        set_executable(Path::new(&wrapper), true)?;
        let [runner, notes, unused] = ["runner.sh", "notes", "%m.profraw"].map(|it| tools.file(it));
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
            ("CARGO_BUILD_BUILD_DIR", &target),
            ("RUSTC_WORKSPACE_WRAPPER", &wrapper),
            ("LLVM_PROFILE_FILE", &unused),
            ("CULPRIT_NOTES", &notes),
        ];
        let (output, messages) = tools.capture(&with_options(words, options), &env)?;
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
    fn tests(&self, tools: &ToolRunner) -> Result<Vec<CargoTest>> {
        let mut tests = Vec::new();
        for note in fs::read_dir(tools.file("notes"))? {
            let note = note?.path();
            let program = fs::read_to_string(note.join("program"))?;
            let Some((_, target)) = self.programs.iter().find(|(known, _)| *known == program)
            else {
                continue;
            };
            let namesakes = self.programs.iter().filter(|(_, other)| other == target);
            let target = match namesakes.count() {
                1 => target,
                _ => bare_name(&program),
            };
            let listed = fs::read(note.join("tests"))?;
            let listed = String::from_utf8_lossy(&listed);
            let names = listed
                .lines()
                .filter_map(|line| line.strip_suffix(": test"));
            tests.extend(names.map(|name| CargoTest {
                target: target.into(),
                name: name.into(),
                program: program.clone(),
                note: note.to_string_lossy().into(),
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
struct CargoTest {
    target: String,
    name: String,
    program: String,
    /// The folder in which the runner noted how to start the program.
    note: String,
}

impl CargoTest {
    fn run(&self, tools: &ToolRunner, profiles: &Path, with_ignored: bool) -> Result<TestCase> {
        let pattern = format!("{}/%p-%m.profraw", profiles.display());
        let mut words = vec!["sh", "-c", RUN_ONE, &self.note, &pattern, &self.program];
        words.extend(["--exact", &self.name]);
        words.extend(with_ignored.then_some("--include-ignored"));
        let output = tools.run(&words, &[], tools.tests.timeout)?;
        let attempt = if output.succeeded() {
            (!output.printed(" 0 passed; 0 failed;")).then_some(Attempt::Passed)
        } else {
            Some(Attempt::Failed(Failure {
                details: String::from_utf8_lossy(&output.output).into(),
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
    fn find(tools: &ToolRunner, words: &[String]) -> Result<Self> {
        let mut question = vec!["rustc"];
        question.extend(
            words
                .get(1)
                .map(String::as_str)
                .filter(|word| word.starts_with('+')),
        );
        let version = tools.answer(&[&question[..], &["-vV"]].concat(), NO_RUSTC)?;
        question.push("--print=target-libdir");
        let libraries = tools.answer(&question, NO_RUSTC)?;
        let major = regex::regex!(r"LLVM version: (\d+)").captures(&version);
        let major = major.as_ref().map_or("", |found| &found[1]);
        Ok(Self {
            profdata: Self::tool(tools, "llvm-profdata", major, libraries.trim())?,
            cov: Self::tool(tools, "llvm-cov", major, libraries.trim())?,
        })
    }

    /// The program `name` of this `major` version, beside rustc's `libraries` or on the path.
    fn tool(tools: &ToolRunner, name: &str, major: &str, libraries: &str) -> Result<String> {
        let variable = name.to_uppercase().replace('-', "_");
        if let Ok(chosen) = std::env::var(&variable) {
            return Ok(chosen);
        }
        let bundled = format!("{libraries}/../bin/{name}");
        for program in [bundled, format!("{name}-{major}"), name.into()] {
            let output = tools.run(&[program.as_str(), "--version"], &[], None)?;
            if output.printed(&format!("version {major}.")) {
                return Ok(program);
            }
        }
        bail!(
            "{name} for LLVM {major} is missing. Install it with `rustup component add \
             llvm-tools`, or name it in {variable}"
        )
    }

    /// The profiles in a folder as LCOV. A test that crashed or was ended leaves none.
    fn export<'a>(
        &self,
        tools: &ToolRunner,
        profiles: &Path,
        objects: impl Iterator<Item = &'a String>,
    ) -> Result<Option<String>> {
        let mut raw = files_under(profiles)?;
        raw.retain(|path| path.metadata().is_ok_and(|it| it.len() > 0));
        if raw.is_empty() {
            return Ok(None);
        }
        let merged = tools.file("test.profdata");
        let mut merge = [&self.profdata, "merge", "-sparse", "-o", &merged]
            .map(String::from)
            .to_vec();
        merge.extend(raw.iter().map(|path| path.to_string_lossy().into_owned()));
        let mut export = [&self.cov, "export", "-format=lcov", "-skip-functions"]
            .map(String::from)
            .to_vec();
        export.push(format!("-instr-profile={merged}"));
        export.extend(objects.map(|object| format!("-object={object}")));
        tools.answer(&merge, WRONG_LLVM)?;
        let lcov = tools.answer(&export, WRONG_LLVM)?;
        Ok(Some(lcov).filter(|lcov| !lcov.is_empty()))
    }
}
