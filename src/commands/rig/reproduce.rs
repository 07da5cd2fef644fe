//! The probe as a person would type it.

use super::Rig;
use crate::probe::{CommandLine, FileCopy};

impl Rig {
    /// The probe as it would be typed in a shell.
    pub fn command_line(&self) -> String {
        match &self.probe.command[..] {
            [line] => line.clone(),
            words => shell_words::join(words),
        }
    }

    /// A shell command that repeats a run in the user's own tree, from the folder of the search.
    pub fn reproduce(&self, commit: &str, seed: u32) -> String {
        let mut steps = vec![format!("git checkout {commit}")];
        steps.extend(
            self.cherry_picks
                .iter()
                .map(|id| format!("git cherry-pick --no-commit {id}")),
        );
        let apply = |patch: &FileCopy| {
            format!(
                "git apply {}",
                shell_words::quote(&patch.path.to_string_lossy())
            )
        };
        steps.extend(self.patches.iter().map(apply));

        let quoted =
            |(name, value): (&String, &String)| format!("{name}={} ", shell_words::quote(value));
        let mut variables: String = self.probe.env.iter().map(quoted).collect();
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
        steps.join(" && ")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_repeated_with_its_fixes_build_and_variables() {
        let mut rig = Rig {
            cherry_picks: vec!["f1".into()],
            ..Rig::default()
        };
        rig.probe.build = Some("make && make check".into());
        rig.probe.command = vec!["t $CULPRIT_COMMIT | grep -q ok".into()];
        assert_eq!(
            rig.reproduce("c1", 7),
            "git checkout c1 && git cherry-pick --no-commit f1 && make && make check && \
             CULPRIT_COMMIT=c1 CULPRIT_SEED=7 sh -c 't $CULPRIT_COMMIT | grep -q ok'"
        );
    }
}
