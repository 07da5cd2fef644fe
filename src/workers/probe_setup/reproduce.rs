//! The probe as a person would type it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::named_files::is_edited;
use super::stored::ProbeSetup;
use crate::probe::CommandLine;
use crate::repo::Repo;
use crate::sys::files::FileCopy;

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
            [line] => line.clone(),
            words => shell_words::join(words),
        }
    }

    /// A shell command that repeats a run in the user's own tree, from the folder of the search.
    pub fn reproduce(&self, repo: &Repo, commit: &str, seed: u32) -> String {
        let steps = [self.lay_out(repo, commit), self.build_and_run(commit, seed)];
        steps.concat().join(" && ")
    }

    fn lay_out(&self, repo: &Repo, commit: &str) -> Vec<String> {
        let top: PathBuf = self.folder.iter().map(|_| "..").collect();
        let from_here = |paths: &[PathBuf]| quoted(paths.iter().map(|path| top.join(path)));
        let pins = self.displaced_pins(repo, commit).unwrap_or_default();
        let mut steps = Vec::new();
        if !pins.edited.is_empty() {
            steps.push(format!("git stash push -- {}", from_here(&pins.edited)));
        }
        steps.push(format!("git checkout {commit}"));
        let is_missing = |fix: &&String| !repo.is_ancestor(fix, commit).unwrap_or(false);
        let missing = self.cherry_picks.iter().filter(is_missing);
        steps.extend(missing.map(|id| format!("git cherry-pick --no-commit {id}")));
        // In a subfolder, `git apply` silently leaves out the files beyond it.
        let git = match self.folder == Path::new("") {
            true => "git".to_owned(),
            false => format!("git -C {}", top.display()),
        };
        let apply = |patch: &FileCopy| format!("{git} apply <{}", quoted([&patch.path]));
        steps.extend(self.patches.iter().map(apply));
        if !pins.paths.is_empty() {
            let source = match pins.edited.is_empty() {
                true => &pins.head,
                false => "refs/stash",
            };
            steps.push(format!(
                "git checkout {source} -- {}",
                from_here(&pins.paths)
            ));
        }
        steps
    }

    fn displaced_pins(&self, repo: &Repo, commit: &str) -> Result<Displaced> {
        let mut displaced = Displaced::default();
        if self.pins.is_empty() {
            return Ok(displaced);
        }
        displaced.head = repo.resolve("HEAD")?;
        let changed: HashSet<_> = HashSet::from_iter(repo.files_changed(commit, &displaced.head)?);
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

    fn build_and_run(&self, commit: &str, seed: u32) -> Vec<String> {
        let mut steps = Vec::new();
        let assignment =
            |(name, value): (&String, &String)| format!("{name}={} ", shell_words::quote(value));
        let mut variables: String = self.probe.env.iter().map(assignment).collect();
        let step = |variables: &str, command: CommandLine| match command.words() {
            [_, _, line]
                if variables.is_empty()
                    && command == CommandLine::shell(line)
                    && !line.contains([';', '|', '\n', '#']) =>
            {
                line.clone()
            }
            words => format!("{variables}{}", shell_words::join(words)),
        };
        steps.extend(
            self.probe
                .build
                .iter()
                .map(|build| step(&variables, CommandLine::shell(build))),
        );
        if self.mentions("CULPRIT_COMMIT") {
            variables += &format!("CULPRIT_COMMIT={commit} ");
        }
        variables += &format!("CULPRIT_SEED={seed} ");
        steps.push(step(&variables, CommandLine::new(&self.probe.command)));
        steps
    }

    /// Whether the command, or a script that is known to belong to it, holds `text`.
    fn mentions(&self, text: &str) -> bool {
        let scripts = self
            .files
            .outside
            .values()
            .filter_map(|file| file.script.as_ref());
        self.command_line().contains(text)
            || scripts
                .chain(&self.pins)
                .any(|file| String::from_utf8_lossy(&file.bytes).contains(text))
    }
}

fn quoted(paths: impl IntoIterator<Item: AsRef<Path>>) -> String {
    let texts = paths
        .into_iter()
        .map(|path| path.as_ref().display().to_string());
    shell_words::join(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_repeated_with_its_build_and_variables() {
        let mut setup = ProbeSetup::default();
        setup.probe.build = Some("make && make check".into());
        setup.probe.command = vec!["t $CULPRIT_COMMIT | grep -q ok".into()];
        assert_eq!(
            setup.build_and_run("c1", 7),
            [
                "make && make check",
                "CULPRIT_COMMIT=c1 CULPRIT_SEED=7 sh -c 't $CULPRIT_COMMIT | grep -q ok'"
            ]
        );
    }
}
