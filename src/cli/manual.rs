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
