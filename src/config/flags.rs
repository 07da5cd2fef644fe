//! Offering declared options as the flags of a command.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, Error};

use super::Options;
use super::options::{is_switch, key_of, named};

/// Declares a type to flatten into a command's arguments. It offers the options with these names,
/// and holds those that were typed. A name is a key, a group, or `-key` to leave one out.
macro_rules! flags {
    ($name:ident: $($names:literal),+) => {
        pub struct $name(pub $crate::config::Options);

        impl clap::Args for $name {
            fn augment_args(command: clap::Command) -> clap::Command {
                $crate::config::flags::offer(command, &[$($names),+])
            }

            fn augment_args_for_update(command: clap::Command) -> clap::Command {
                Self::augment_args(command)
            }
        }

        impl clap::FromArgMatches for $name {
            fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
                $crate::config::flags::typed(matches, &[$($names),+]).map(Self)
            }

            fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
                Self::from_arg_matches(matches).map(|typed| *self = typed)
            }
        }
    };
}
pub(crate) use flags;

/// `--no-clean` for `--clean`, and `--checkout` for `--no-checkout`.
fn opposite(switch: &Arg) -> String {
    let key = key_of(switch);
    key.strip_prefix("no-")
        .map_or_else(|| format!("no-{key}"), str::to_owned)
}

/// The probe is typed after `--`, and `--json` is a flag of the whole program.
fn has_own_flag(option: &Arg) -> bool {
    !["run", "json"].contains(&key_of(option))
}

pub fn offer(mut command: Command, names: &[&str]) -> Command {
    for option in named(names) {
        if has_own_flag(option) {
            command = command.arg(option.clone().display_order(None));
        }
        if is_switch(option) {
            let off = Arg::new(opposite(option)).long(opposite(option));
            let off = off.action(ArgAction::SetTrue).hide(true);
            command = command.arg(off.overrides_with(option.get_id()));
        }
    }
    command
}

pub fn typed(matches: &ArgMatches, names: &[&str]) -> Result<Options, Error> {
    let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let mut options = Options::default();
    for option in named(names) {
        let (id, key) = (option.get_id().as_str(), key_of(option));
        if has_own_flag(option) && is_typed(id) {
            let words = matches.get_raw(id).into_iter().flatten();
            let words: Option<Vec<&str>> = words.map(|word| word.to_str()).collect();
            let kind = clap::error::ErrorKind::InvalidUtf8;
            let refusal = || Error::raw(kind, format!("the value of --{key} is not UTF-8\n"));
            options = options.with(key, words.ok_or_else(refusal)?);
        } else if is_switch(option) && is_typed(&opposite(option)) {
            options = options.with(key, [false]);
        }
    }
    Ok(options)
}
