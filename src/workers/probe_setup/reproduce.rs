//! The probe as a person would type it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::in_the_way::InTheWay;
use super::pinning::is_edited;
use super::stored::ProbeSetup;
use crate::engine::search::FailedCase;
use crate::journal::Run;
use crate::probe::CommandLine;
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::sys::secrets::{self, is_shell_name, shell_command};
use crate::workers::carry::{Way, ways_to_carry};

const TOP: &str = "\"$(git rev-parse --show-toplevel)\"";

/// The pinned files that checking a commit out in the user's tree would replace.
#[derive(Default)]
struct Displaced {
    paths: Vec<PathBuf>,
    /// Those of them with uncommitted edits.
    edited: Vec<PathBuf>,
    head: String,
}

impl ProbeSetup {
    /// The probe as it would be typed in a shell.
    pub fn command_line(&self) -> String {
        match &self.probe.command[..] {
            [line] if secrets::mask(line) == *line => line.clone(),
            words => shell_command(CommandLine::new(words).words()),
        }
    }

    /// A shell command that repeats `run` in the user's own tree, from the folder of the search.
    /// It runs the probe up to `tries` times, until it fails. Tests that were fitted to the commit
    /// are saved for it under `logs`.
    pub fn reproduce(
        &self,
        repo: &Repo,
        run: &Run<String>,
        sought: &[FailedCase],
        logs: &Path,
        seed: u32,
        tries: u64,
    ) -> Result<String> {
        let own = |path: &Path| repo.file_at(&run.subject, path).ok().flatten();
        let mut ways = ways_to_carry(&self.probe.carried, sought, own).into_iter();
        let tests = ways.nth(run.observation.way).unwrap_or_default();
        let mut steps = self.lay_out(repo, &run.subject, &tests);
        steps.extend(self.carry_tests(repo, tests, &logs.join(format!("{}-tests", run.run)))?);
        steps.extend(self.build_and_run(&run.subject, seed, tries));
        Ok(steps.join(" && "))
    }

    /// The way from the folder of the search to the top of the tree.
    fn way_up(&self) -> PathBuf {
        self.folder.iter().map(|_| "..").collect()
    }

    /// Paths from the top, as words for the folder of the search.
    fn words_for<'a>(&self, paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
        quoted(paths.into_iter().map(|path| self.way_up().join(path)))
    }

    fn lay_out(&self, repo: &Repo, commit: &str, tests: &Way) -> Vec<String> {
        let top = self.way_up();
        let pins = self.displaced_pins(repo, commit).unwrap_or_default();
        let in_the_way = InTheWay::of(self, repo, commit, tests, &pins.edited).unwrap_or_default();
        let mut steps = self.stash(&in_the_way);
        // The tree may have changed by the time that this is run, and git overwrites ignored files unasked.
        let care = if in_the_way.brings_files {
            " --no-overwrite-ignore"
        } else {
            ""
        };
        steps.push(format!("git checkout {commit}{care}"));
        let is_missing = |fix: &&String| !repo.is_ancestor(fix, commit).unwrap_or(false);
        let missing = self.cherry_picks.iter().filter(is_missing);
        steps.extend(missing.map(|id| format!("git cherry-pick --no-commit {id}")));
        // In a subfolder, `git apply` silently leaves out the files beyond it.
        let git = if self.folder == Path::new("") {
            "git".to_owned()
        } else {
            format!("git -C {}", top.display())
        };
        for patch in &self.patches {
            steps.push(format!("{git} apply <{}", quoted([&patch.path])));
        }
        // A checkout leaves submodules at the commits that they had.
        if let Ok(Some(_)) = repo.file_at(commit, Path::new(".gitmodules")) {
            steps.push(format!("{git} submodule update --init --recursive"));
        }
        if !pins.paths.is_empty() {
            let source = if pins.edited.is_empty() {
                &pins.head
            } else {
                "refs/stash"
            };
            steps.push(format!(
                "git checkout {source} -- {}",
                self.words_for(&pins.paths)
            ));
        }
        steps
    }

    fn stash(&self, in_the_way: &InTheWay) -> Vec<String> {
        let InTheWay { files, unadded, .. } = in_the_way;
        let mut steps = Vec::new();
        if !files.is_empty() {
            if !unadded.is_empty() {
                steps.push(format!("git add -f -- {}", self.words_for(unadded)));
            }
            let all = if in_the_way.has_untracked {
                " --all"
            } else {
                ""
            };
            steps.push(format!("git stash push{all} -- {}", self.words_for(files)));
        }
        steps
    }

    /// The steps that give a checkout these tests.
    fn carry_tests(&self, repo: &Repo, tests: Way, folder: &Path) -> Result<Vec<String>> {
        let (mut steps, mut has_copies) = (Vec::new(), false);
        for (path, file) in tests {
            let (head, word) = (repo.resolve("HEAD")?, self.words_for([&path]));
            match file {
                None => steps.push(format!("rm -f -- {word}")),
                // This works in any clone.
                Some(file) if repo.file_at(&head, &path)?.as_ref() == Some(&file.bytes) => {
                    steps.push(format!("git checkout {head} -- {word}"));
                }
                Some(file) => {
                    FileCopy { path, ..file }.write_in(folder)?;
                    has_copies = true;
                }
            }
        }
        if has_copies {
            let places = [folder.join("."), self.way_up().join(".")];
            steps.push(format!("cp -R {}", quoted(places)));
        }
        Ok(steps)
    }

    fn displaced_pins(&self, repo: &Repo, commit: &str) -> Result<Displaced> {
        let mut displaced = Displaced::default();
        if self.pins.is_empty() {
            return Ok(displaced);
        }
        displaced.head = repo.resolve("HEAD")?;
        let mut changed: HashSet<_> =
            HashSet::from_iter(repo.files_changed(commit, &displaced.head)?);
        changed.extend(repo.files_changed(&displaced.head, commit)?);
        for pin in self.pins.iter().filter(|pin| changed.contains(&pin.path)) {
            displaced.paths.push(pin.path.clone());
            let committed = repo.file_at(&displaced.head, &pin.path)?;
            let yours = repo.top().map(|top| top.join(&pin.path));
            if yours.is_some_and(|yours| is_edited(&yours, committed.as_deref())) {
                displaced.edited.push(pin.path.clone());
            }
        }
        Ok(displaced)
    }

    fn build_and_run(&self, commit: &str, seed: u32, tries: u64) -> Vec<String> {
        // Reports are shared, so the values of the probe's variables are left to the reader's shell.
        let from_shell = |name| format!("{name}=\"${{{name}?}}\" ");
        let names = self.probe.env.keys().filter(|name| is_shell_name(name));
        let mut variables: String = names.map(from_shell).collect();
        let ours = [
            ("CULPRIT_COMMIT", commit),
            ("CULPRIT_REPO", TOP),
            ("CULPRIT_RUN", "0"),
            ("CULPRIT_WORKER", "0"),
            ("CULPRIT_WORKTREE", TOP),
        ];
        for (name, value) in ours.into_iter().filter(|(name, _)| self.mentions(name)) {
            variables += &format!("{name}={value} ");
        }
        let setup = self.environment.setup.iter().map(|setup| &setup.command);
        let builds = setup.chain(&self.probe.build);
        let mut steps =
            Vec::from_iter(builds.map(|line| step(&variables, &CommandLine::shell(line))));
        let seeded = self.probe.conditions.seed_env.iter().map(String::as_str);
        for name in seeded
            .filter(|name| is_shell_name(name))
            .chain(["CULPRIT_SEED"])
        {
            variables += &format!("{name}={seed} ");
        }
        let run = step(&variables, &CommandLine::new(&self.probe.command));
        let runs = match tries {
            0 | 1 => run,
            _ => format!("(for _ in $(seq {tries}); do {run} || exit; done)"),
        };
        steps.push(self.probe.conditions.stressed_in_shell(&runs));
        steps
    }

    /// Whether the command, or a script that is known to belong to it, holds `text`.
    fn mentions(&self, text: &str) -> bool {
        let scripts = self
            .files
            .outside
            .values()
            .filter_map(|file| file.script.as_ref());
        let mut words = self.probe.command.iter().chain(&self.probe.build);
        words.any(|word| word.contains(text))
            || scripts
                .chain(&self.pins)
                .any(|file| String::from_utf8_lossy(&file.bytes).contains(text))
    }
}

/// `command` as one link of a chain of `&&`. A shell line gets a shell of its own, as in a search,
/// unless it is a single plain command.
fn step(variables: &str, command: &CommandLine) -> String {
    match command.words() {
        [_, _, line] if *command == CommandLine::shell(line) && is_plain(line) => {
            format!("{variables}{line}")
        }
        words => format!("{variables}{}", shell_command(words)),
    }
}

/// Whether a line only starts one program, and can be shown as it is.
fn is_plain(line: &str) -> bool {
    const ACT_ON_SHELL: [&str; 9] = [
        ".", "cd", "eval", "exec", "exit", "export", "pushd", "set", "source",
    ];
    let first = line.split_whitespace().next();
    first.is_some_and(|first| !ACT_ON_SHELL.contains(&first) && !first.ends_with('='))
        && line
            .chars()
            .all(|c| c.is_alphanumeric() || " -_./=:,+".contains(c))
        && secrets::mask(line) == line
}

fn quoted(paths: impl IntoIterator<Item: AsRef<Path>>) -> String {
    let paths = paths.into_iter();
    shell_command(paths.map(|path| path.as_ref().display().to_string()))
}
