//! `init` and `probes`: the ready-made probes, and a first `bisect.toml` that uses one.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use crate::config::FILE_NAME;
use crate::output::{Context, SCHEMA, json};
use crate::sys::files::write_atomically;
use crate::sys::permissions::set_executable;

const SCRIPT_NAME: &str = "culprit-probe.sh";

pub struct ReadyProbe {
    pub name: &'static str,
    about: &'static str,
    script: &'static str,
    /// Names of files that show the project's type; `*` stands for any stem.
    signs: &'static [&'static str],
    /// A command that installs dependencies, and whether it suits every project of the type.
    setup: Option<(&'static str, bool)>,
    /// Arguments for building once per checkout, if there is a build.
    build: Option<&'static str>,
    /// Arguments for a run after that build.
    run: &'static str,
    /// Further arguments that pick one test.
    example: &'static str,
}

/// In order of preference: `package.json` and `Makefile` often stand beside another project file.
pub const PROBES: [ReadyProbe; 8] = [
    ReadyProbe {
        name: "cargo",
        about: "cargo test",
        script: include_str!("../../probes/cargo.sh"),
        signs: &["Cargo.toml"],
        setup: None,
        build: Some(" --build-only"),
        run: "",
        example: "cache::evicts_oldest",
    },
    ReadyProbe {
        name: "go",
        about: "go test",
        script: include_str!("../../probes/go.sh"),
        signs: &["go.mod", "go.work"],
        setup: None,
        build: Some(" --build-only"),
        run: "",
        example: "./cache -run TestEvictsOldest",
    },
    ReadyProbe {
        name: "pytest",
        about: "pytest",
        script: include_str!("../../probes/pytest.sh"),
        signs: &[
            "pyproject.toml",
            "setup.py",
            "setup.cfg",
            "pytest.ini",
            "tox.ini",
            "conftest.py",
            "requirements.txt",
        ],
        setup: Some((
            "python3 -m venv .venv && .venv/bin/pip install -e . pytest",
            false,
        )),
        build: None,
        run: "",
        example: "tests/test_cache.py::test_evicts_oldest",
    },
    ReadyProbe {
        name: "dotnet",
        about: "dotnet test",
        script: include_str!("../../probes/dotnet.sh"),
        signs: &["*.sln", "*.slnx", "*.csproj", "*.fsproj", "*.vbproj"],
        setup: None,
        build: Some(" --build-only"),
        run: " --no-build",
        example: "--filter EvictsOldest",
    },
    ReadyProbe {
        name: "ctest",
        about: "CMake and CTest",
        script: include_str!("../../probes/ctest.sh"),
        signs: &["CMakeLists.txt"],
        setup: None,
        build: Some(" --build-only"),
        run: " --no-build",
        example: "-R evicts_oldest",
    },
    ReadyProbe {
        name: "npm",
        about: "npm test",
        script: include_str!("../../probes/npm.sh"),
        signs: &["package.json"],
        setup: Some(("./culprit-probe.sh --setup", true)),
        build: Some(" --build-only"),
        run: " --no-build",
        example: "test/cache.test.js",
    },
    ReadyProbe {
        name: "make",
        about: "make test, or make check",
        script: include_str!("../../probes/make.sh"),
        signs: &["Makefile", "GNUmakefile", "makefile", "configure"],
        setup: None,
        build: Some(" --build-only"),
        run: " --no-build",
        example: "test-cache",
    },
    ReadyProbe {
        name: "template",
        about: "any other project; fill it in",
        script: include_str!("../../probes/template.sh"),
        signs: &[],
        setup: Some(("./install-dependencies", false)),
        build: Some(" --build-only"),
        run: " --no-build",
        example: "./run-tests cache",
    },
];

const TEMPLATE: &ReadyProbe = &PROBES[PROBES.len() - 1];

impl ReadyProbe {
    fn named(name: &str) -> Result<&'static Self> {
        let probe = PROBES.iter().find(|probe| probe.name == name);
        probe
            .with_context(|| format!("there is no probe `{name}`; `git culprit probes` lists them"))
    }

    fn for_folder(folder: &Path) -> &'static Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let files: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        let present = |sign: &&str| match sign.strip_prefix('*') {
            Some(extension) => files.iter().any(|file| file.ends_with(extension)),
            None => files.iter().any(|file| file == sign),
        };
        PROBES
            .iter()
            .find(|probe| probe.signs.iter().any(present))
            .unwrap_or(TEMPLATE)
    }

    fn configuration(&self) -> String {
        let Self {
            name,
            about,
            run,
            example,
            ..
        } = self;
        let build = self.build.map(|arguments| {
            format!(
                "# Once per checkout. If it fails, the commit is untestable rather than bad.\n\
                 build = \"./{SCRIPT_NAME}{arguments}\"\n"
            )
        });
        let build = build.unwrap_or_default();
        let setup = self.setup.map(|(command, suits_all)| {
            let off = if suits_all { "" } else { "# " };
            format!(
                "# Installs dependencies, once for each content of the lock files, or of `setup-key`.\n\
                 # Without it, every commit is tested with those that you have installed.\n\
                 {off}setup = \"{command}\"\n"
            )
        });
        let setup = setup.unwrap_or_default();
        format!(
            r#"# Settings for `git culprit run`, started in this folder. Each key is also a flag, and flags win.

# A commit from before the change. Without one, the search steps back until it finds one.
# good = "v1.0.0"
# bad = "HEAD"

# The chance that the verdict is right.
# confidence = "95%"

# Find the merge on the mainline, then the commit inside it.
# descend = true

# Parallel workers, a worktree each.
# jobs = 4

# Stop with the best candidates so far; `git culprit resume` goes on.
# max-time = "1h"

# report = ["culprit.html"]

# The probe for {about}.
# A command after `git culprit run --` replaces this whole table.
[probes.{name}]
{setup}{build}# One test is faster than all of them, and other failures cannot mislead the search:
# run = "./{SCRIPT_NAME}{run} {example}"
run = "./{SCRIPT_NAME}{run}"
# Today's copy of these files is laid over every commit. Add a test that is newer than the bug.
pin = ["{SCRIPT_NAME}"]

# Count a failure only if its output matches.
# match = "connection reset"

# timeout = "10m"
"#
        )
    }
}

/// Writes `bisect.toml` and its probe into the current folder.
pub fn init(context: &mut Context, name: Option<&str>, force: bool) -> Result<u8> {
    let probe = match name {
        Some(name) => ReadyProbe::named(name)?,
        None => ReadyProbe::for_folder(Path::new(".")),
    };
    let exists = |file: &str| fs::symlink_metadata(file).is_ok();
    let same_script = fs::read(SCRIPT_NAME).is_ok_and(|bytes| bytes == probe.script.as_bytes());
    for (file, harmless) in [(FILE_NAME, false), (SCRIPT_NAME, same_script)] {
        if exists(file) && !harmless && !force {
            bail!("{file} already exists; --force replaces it");
        }
    }
    write_atomically(Path::new(SCRIPT_NAME), probe.script.as_bytes())?;
    set_executable(Path::new(SCRIPT_NAME), true)
        .with_context(|| format!("cannot make {SCRIPT_NAME} executable"))?;
    write_atomically(Path::new(FILE_NAME), probe.configuration().as_bytes())?;

    let next = if probe.name == TEMPLATE.name {
        format!("Put your build and your test in {SCRIPT_NAME}")
    } else {
        format!("Name the failing test in {FILE_NAME}")
    };
    let text = format!(
        "Wrote {FILE_NAME} and {SCRIPT_NAME}, the {} probe.\n{next}, then run:\n  git culprit run --good REV\n",
        probe.name
    );
    let result =
        json!({ "schema": SCHEMA, "probe": probe.name, "files": [FILE_NAME, SCRIPT_NAME] });
    context.ui.print(&if context.json {
        json::render(&result)
    } else {
        text
    });
    Ok(0)
}

/// Prints the script of one probe, or lists them all.
pub fn probes(context: &mut Context, name: Option<&str>) -> Result<u8> {
    let chosen = name.map(ReadyProbe::named).transpose()?;
    let text = match chosen {
        _ if context.json => {
            let probes = chosen.map_or(&PROBES[..], std::slice::from_ref).iter();
            let probes = probes.map(
                |probe| json!({ "name": probe.name, "about": probe.about, "script": probe.script }),
            );
            json::render(&json!({ "schema": SCHEMA, "probes": probes.collect::<Vec<_>>() }))
        }
        Some(probe) => probe.script.into(),
        None => PROBES
            .map(|probe| format!("{:<9} {}\n", probe.name, probe.about))
            .concat(),
    };
    context.ui.print(&text);
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config;

    #[test]
    fn the_type_of_a_project_follows_from_its_files() {
        let projects: [(&[&str], &str); 6] = [
            (&["Makefile", "package.json", "Cargo.toml"], "cargo"),
            (&["package.json", "pyproject.toml"], "pytest"),
            (&["Makefile", "CMakeLists.txt"], "ctest"),
            (&["App.sln"], "dotnet"),
            (&["Makefile"], "make"),
            (&["README.md"], "template"),
        ];
        for (files, name) in projects {
            let folder = tempfile::tempdir().unwrap();
            for file in files {
                fs::write(folder.path().join(file), "").unwrap();
            }
            assert_eq!(ReadyProbe::for_folder(folder.path()).name, name);
        }
    }

    #[test]
    fn every_commented_setting_is_valid() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        let setting = regex::Regex::new(r"(?m)^(run = .*|# ([a-z-]+ = .*))$").unwrap();
        for probe in &PROBES {
            fs::write(&path, &*setting.replace_all(&probe.configuration(), "$2")).unwrap();
            let flags = config::Options::default().with("config", [path.display()]);
            let options = config::resolve(flags, None).unwrap().settings().unwrap();
            assert_eq!(options.running.jobs(), 4);
            assert!(options.probe.run[0].ends_with(probe.example));
        }
    }
}
