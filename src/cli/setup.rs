//! Commands that set the tool up: `init`, `probes`, `completions` and `man`.

use anyhow::Result;
use clap::Subcommand;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::manual;
use crate::init;
use crate::output::Context;

/// git's completion for bash calls `_git_<command>`, with `git` and its options as the first words.
const BASH_GIT_HOOK: &str = r#"
_git_culprit() {
    local start=${__git_cmd_idx:-1}
    local COMP_CWORD=$((COMP_CWORD - start))
    local COMP_WORDS=(git-culprit "${COMP_WORDS[@]:start+1}")
    _gitculprit git-culprit "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
    # git leaves it to each command to end a finished word with a space.
    COMPREPLY=("${COMPREPLY[@]/%/ }")
}
"#;

/// Not every release of fish hands `git culprit` over to `git-culprit` by itself.
const FISH_GIT_HOOK: &str = r#"
complete -c git -n '__fish_seen_subcommand_from culprit' \
    -a '(complete -C (commandline -cp | string replace -r "^.*? culprit " "git-culprit "))'
"#;

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented bisect.toml and a probe for the project in this folder
    Init {
        /// The probe to use [default: chosen by the project's files]
        #[arg(value_name = "PROBE", value_parser = probe_names())]
        name: Option<String>,
        /// Replace files that exist
        #[arg(long)]
        force: bool,
    },
    /// List the ready-made probes, or print one
    Probes {
        /// The probe whose script to print
        #[arg(value_name = "PROBE", value_parser = probe_names())]
        name: Option<String>,
    },
    /// Print the completion script for a shell
    #[command(after_help = "To install it:
  git culprit completions bash > ~/.local/share/bash-completion/completions/git-culprit
  git culprit completions zsh > ~/.zfunc/_git-culprit  # a folder in $fpath
  git culprit completions fish > ~/.config/fish/conf.d/git-culprit.fish")]
    Completions {
        /// The shell to complete in
        shell: Shell,
    },
    /// Print the manual page
    #[command(after_help = "To install it, so that `git culprit --help` works:
  git culprit man > ~/.local/share/man/man1/git-culprit.1")]
    Man,
}

fn probe_names() -> PossibleValuesParser {
    init::PROBES.map(|probe| probe.name).into()
}

impl Command {
    pub fn execute(self, context: &mut Context, cli: clap::Command) -> Result<u8> {
        let text = match self {
            Self::Init { name, force } => return init::init(context, name.as_deref(), force),
            Self::Probes { name } => return init::probes(context, name.as_deref()),
            Self::Completions { shell } => completions(shell, &cli)?,
            Self::Man => manual::render(cli)?,
        };
        context.ui.print(&text);
        Ok(0)
    }
}

fn completions(shell: Shell, cli: &clap::Command) -> Result<String> {
    let generate = |name: &'static str| {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut cli.clone().name(name), name, &mut script);
        String::from_utf8(script)
    };
    Ok(match shell {
        // The script for bash loses track of subcommands if the program's name has a hyphen.
        Shell::Bash => {
            generate("gitculprit")?.replace(" gitculprit\n", " git-culprit\n") + BASH_GIT_HOOK
        }
        Shell::Fish => generate("git-culprit")? + FISH_GIT_HOOK,
        _ => generate("git-culprit")?,
    })
}
