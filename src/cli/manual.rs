//! One manual page for every command, since `git help culprit` opens only one.

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{Arg, Command};
use clap_mangen::Man;

const REFERENCE: &str = r".SH THE PROBE
The probe is the command that tests one checkout.
Its status 0 passes, 125 means untestable, and any other of 1 to 127 fails.
128 and above aborts the search unless \fB\-\-on\-crash\fR says otherwise.
It runs with CULPRIT_COMMIT, CULPRIT_RUN, CULPRIT_SEED, CULPRIT_WORKER, CULPRIT_WORKTREE and
CULPRIT_REPO set.
When several tests are judged, CULPRIT_TESTS names a file that lists those still open.
.SH EXIT STATUS
.IP 0
found: one commit, at the confidence asked for
.IP 1
Bad usage, configuration or repository
.IP 2
ambiguous: untestable commits leave several candidates
.IP 3
merge\-base\-bad: the change is older than the merge base
.IP 4
untestable: nothing in the range could be tested
.IP 5
no\-change: the ends do not differ in the direction asked for
.IP 6
inconclusive: a budget ran out, or the history is cut short
.IP 7
aborted: the probe aborted or cannot run
.TP
130, 143
Interrupted; \fBgit culprit resume\fR goes on
.SH FILES
.TP
.I bisect.toml
Has a key for each option. Flags win.
.TP
.I .git/culprit/
Stored searches and their logs.
.SH SEE ALSO
.BR git\-bisect (1)
";

pub fn render(command: Command) -> Result<String> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let page = Man::new(command.clone().mut_args(with_inline_values));
    let mut roff = Vec::new();
    page.render_title(&mut roff)?;
    page.render_name_section(&mut roff)?;
    page.render_synopsis_section(&mut roff)?;
    page.render_options_section(&mut roff)?;
    let mut manual = String::from_utf8(roff)?;
    for subcommand in command.get_subcommands() {
        describe(subcommand, "git culprit", &mut manual)?;
    }
    Ok(manual + REFERENCE)
}

/// Adds a section for `command`, and one for each command under it.
fn describe(command: &Command, parent: &str, manual: &mut String) -> Result<()> {
    if command.is_hide_set() {
        return Ok(());
    }
    let name = format!("{parent} {}", command.get_name());
    let own_options = command.clone().bin_name(&name).mut_args(|argument| {
        let shared = argument.is_global_set() || argument.get_id() == "help";
        let hidden = shared || argument.is_hide_set();
        with_inline_values(argument).hide(hidden)
    });
    let page = Man::new(own_options);
    let mut roff = Vec::new();
    page.render_synopsis_section(&mut roff)?;
    page.render_description_section(&mut roff)?;
    page.render_options_section(&mut roff)?;
    *manual += &format!(".SH \"{}\"\n", name.to_uppercase());
    for line in String::from_utf8(roff)?.lines() {
        *manual += &match line.strip_prefix(".SH ") {
            Some("SYNOPSIS" | "DESCRIPTION" | "OPTIONS") => ".PP\n".into(),
            Some(heading) => format!(".SS {heading}\n"),
            None => format!("{line}\n"),
        };
    }
    command
        .get_subcommands()
        .try_for_each(|subcommand| describe(subcommand, &name, manual))
}

/// Lists an argument's values in its sentence, where clap_mangen would give each a paragraph.
fn with_inline_values(argument: Arg) -> Arg {
    let values = argument.get_possible_values();
    let values: Vec<&str> = values.iter().map(PossibleValue::get_name).collect();
    match argument.get_help() {
        Some(help) if !values.is_empty() => {
            let help = format!("{help} [values: {}]", values.join(", "));
            argument.help(help).hide_possible_values(true)
        }
        _ => argument,
    }
}

/// The manual in `docs/` against the command line.
#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use clap::error::{ContextKind, ErrorKind};
    use clap::{Command, CommandFactory};
    use regex::Regex;

    use crate::cli::Cli;

    const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

    fn pages() -> Vec<(PathBuf, String)> {
        let project = glob::Pattern::escape(PROJECT);
        let find = |pattern| glob::glob(&format!("{project}/{pattern}")).unwrap();
        let paths = ["*.md", "docs/*.md", "probes/*.md"].map(find);
        let read = |path: PathBuf| (path.clone(), std::fs::read_to_string(path).unwrap());
        paths.into_iter().flatten().flatten().map(read).collect()
    }

    /// The words of a shell command, up to a comment, a pipe or a redirection.
    fn words(line: &str) -> Result<Vec<String>, shell_words::ParseError> {
        let ends = |word: &str| word.starts_with(['>', '|']) || ["&&", "&", "<"].contains(&word);
        let words = shell_words::split(line)?.into_iter();
        Ok(words.take_while(|word| !ends(word)).collect())
    }

    /// A command in a sentence may leave out what is required, or have `N` or `…` for a value.
    fn is_only_abridged(error: &clap::Error) -> bool {
        let value = error.get(ContextKind::InvalidValue);
        let stands_in = |value: String| value.chars().all(|c| c.is_uppercase() || c == '…');
        value.is_some_and(|value| stands_in(value.to_string()))
            || matches!(
                error.kind(),
                ErrorKind::MissingRequiredArgument
                    | ErrorKind::MissingSubcommand
                    | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            )
    }

    /// How many commands a page has, and why some are refused.
    fn check_commands(page: &str) -> (usize, Vec<String>) {
        let in_block = Regex::new(r"(?m)^[ $]*(?:\w+=\S+ )*git culprit (.*)").unwrap();
        let in_sentence = Regex::new(r"`git\sculprit\s([^`]*)`").unwrap();
        let mut cli = Cli::command();
        let (mut count, mut refusals) = (0, Vec::new());
        for (place, part) in page.replace("\\\n", " ").split("```").enumerate() {
            let is_block = place % 2 == 1;
            let pattern = if is_block { &in_block } else { &in_sentence };
            for found in pattern.captures_iter(part) {
                count += 1;
                let line = format!("git-culprit {}", found[1].replace('\n', " "));
                match words(&line).map(|words| cli.try_get_matches_from_mut(words)) {
                    Ok(Ok(_)) => {}
                    Ok(Err(error)) if error.kind() == ErrorKind::DisplayHelp => {}
                    Ok(Err(error)) if error.kind() == ErrorKind::DisplayVersion => {}
                    Ok(Err(error)) if !is_block && is_only_abridged(&error) => {}
                    Ok(Err(error)) => refusals.push(format!("{line}\n{error}")),
                    Err(error) => refusals.push(format!("{line}\n{error}")),
                }
            }
        }
        (count, refusals)
    }

    #[test]
    fn every_documented_command_parses() {
        let wrong = "`git culprit run --god v1`, `git culprit reduce`, `git culprit run -j N`\n\
                     ```sh\n$ git culprit run \\\n  -j N\ngit culprit man > page # it's long\n```";
        let (count, refusals) = check_commands(wrong);
        assert_eq!((count, refusals.len()), (5, 2), "{refusals:#?}");

        let (mut total, mut faults) = (0, String::new());
        for (path, page) in pages() {
            let (count, refusals) = check_commands(&page);
            total += count;
            for refusal in refusals {
                faults += &format!("{}: {refusal}\n", path.display());
            }
        }
        assert!(faults.is_empty(), "{faults}");
        assert!(total > 50, "only {total} commands were found");
    }

    /// Each visible command under `command` with each of its flags, as words.
    fn names(command: &Command) -> Vec<(String, String)> {
        let visible = command.get_arguments().filter(|flag| !flag.is_hide_set());
        let flags = visible.filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
        let subcommands = || command.get_subcommands().filter(|it| !it.is_hide_set());
        let own = flags.chain(subcommands().map(|it| it.get_name().into()));
        let own = own.map(|name| (command.get_name().to_owned(), name));
        own.chain(subcommands().flat_map(names)).collect()
    }

    #[test]
    fn every_command_and_flag_is_documented() {
        let manual: String = pages().into_iter().map(|(_, page)| page).collect();
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let written: Vec<&str> = manual.split(|c| !is_in_word(c)).collect();
        let mut names = names(&Cli::command());
        assert!(names.len() > 100, "{names:?}");
        names.retain(|(_, name)| !written.contains(&name.as_str()));
        assert!(names.is_empty(), "no page names {names:?}");
    }

    /// The anchor that GitHub gives a heading.
    fn anchor(heading: &str) -> String {
        let heading = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |c: &char| c.is_alphanumeric() || "-_ ".contains(*c);
        let kept: String = heading.chars().filter(is_kept).collect();
        kept.replace(' ', "-")
    }

    #[test]
    fn every_link_leads_to_a_file_and_a_heading() {
        let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
        let has_heading = |file: &Path, wanted: &str| {
            let page = std::fs::read_to_string(file).unwrap_or_default();
            let mut headings = page.lines().filter(|line| line.starts_with('#'));
            headings.any(|heading| anchor(heading) == wanted)
        };
        let mut broken = Vec::new();
        for (path, page) in pages() {
            for found in link.captures_iter(&page) {
                let file = match &found[1] {
                    "" => path.clone(),
                    relative => path.with_file_name(relative),
                };
                let heading = found.get(2).map(|heading| heading.as_str());
                if !file.exists() || heading.is_some_and(|it| !has_heading(&file, it)) {
                    broken.push(format!("{}: {}", path.display(), &found[0]));
                }
            }
        }
        assert!(broken.is_empty(), "{broken:#?}");
    }
}
