//! Options as they were given, before defaults and checks.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, ArgAction, Args, Command, FromArgMatches};
use serde::Serialize;
use serde_json::Value;

use super::Settings;

/// Every option of every group.
pub(super) static DECLARED: LazyLock<Command> =
    LazyLock::new(|| Settings::augment_args(Command::new("").no_binary_name(true)));

pub(super) fn key_of(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub(super) fn is_switch(option: &Arg) -> bool {
    matches!(option.get_action(), ArgAction::SetTrue)
}

/// The option that has this key or alias.
pub(super) fn declared(key: &str) -> Option<&'static Arg> {
    let has_alias = |option: &Arg| {
        option
            .get_all_aliases()
            .is_some_and(|all| all.contains(&key))
    };
    DECLARED
        .get_arguments()
        .find(|option| key_of(option) == key || has_alias(option))
}

/// The options with these names. A name is a key, a group, or `-key` to leave one out.
pub(super) fn named(names: &[&str]) -> Vec<&'static Arg> {
    let mut options: Vec<&Arg> = Vec::new();
    for name in names {
        if let Some(key) = name.strip_prefix('-') {
            options.retain(|option| key_of(option) != key);
        } else if let Some(group) = DECLARED.get_groups().find(|group| group.get_id() == name) {
            let is_member = |option: &&Arg| group.get_args().any(|id| id == option.get_id());
            options.extend(DECLARED.get_arguments().filter(is_member));
        } else {
            options.push(declared(name).unwrap_or_else(|| panic!("{name} is not declared")));
        }
    }
    options
}

/// A search has one number, so to give one of these is to override the others.
const NUMBER_SOURCES: [&[&str]; 3] = [
    &["metric"],
    &["metric-regex"],
    &["metric-file", "metric-name"],
];

/// The words given for each key of `bisect.toml`. A switch has `true` or `false`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct Options(BTreeMap<String, Vec<String>>);

impl Options {
    /// These options, with `fallback`'s where they give none. Variables add up.
    pub fn or(mut self, mut fallback: Self) -> Self {
        let is_given = |source: &&[&str]| source.iter().any(|key| self.has(key));
        if NUMBER_SOURCES.iter().any(is_given) {
            let others = NUMBER_SOURCES
                .into_iter()
                .filter(|source| !is_given(source));
            fallback = others.fold(fallback, Self::without);
        }
        for (key, mut words) in fallback.0 {
            match self.0.get_mut(&key) {
                Some(own) if key == "env" => {
                    words.retain(|word| !own.contains(word));
                    own.splice(..0, words);
                }
                Some(_) => {}
                None => drop(self.0.insert(key, words)),
            }
        }
        self
    }

    pub fn with(mut self, key: &str, words: impl IntoIterator<Item: ToString>) -> Self {
        debug_assert!(declared(key).is_some(), "{key} is not declared");
        let words = words.into_iter().map(|word| word.to_string());
        self.0.insert(key.to_owned(), words.collect());
        self
    }

    /// With `words` as the probe, unless there are none.
    pub fn with_command(self, words: &[String]) -> Self {
        match words {
            [] => self,
            _ => self.with("run", words),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Less these options. A name is a key, or that of a group.
    pub fn without(mut self, names: &[&str]) -> Self {
        for option in named(names) {
            self.0.remove(key_of(option));
        }
        self
    }

    /// These options alone. A name is a key, or that of a group.
    pub fn only(&self, names: &[&str]) -> Self {
        let keys = named(names).into_iter().map(key_of);
        let given = keys.filter_map(|key| Some((key.to_owned(), self.0.get(key)?.clone())));
        Self(given.collect())
    }

    pub(super) fn word(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.last().map(String::as_str)
    }

    /// Makes relative paths start from `folder`. `-` is standard input, and stays.
    pub fn anchored_at(mut self, folder: &Path) -> Result<Self> {
        let path_type = clap::builder::ValueParser::path_buf().type_id();
        let is_path = |option: &Arg| option.get_value_parser().type_id() == path_type;
        let paths = self.0.iter_mut();
        for (_, words) in paths.filter(|(key, _)| declared(key).is_some_and(is_path)) {
            for word in words
                .iter_mut()
                .filter(|word| !["", "-"].contains(&word.as_str()))
            {
                let path: PathBuf = std::path::absolute(folder.join(&*word))?;
                *word = path.to_str().context("a path is not UTF-8")?.to_owned();
            }
        }
        Ok(self)
    }

    /// Makes the paths mean the same from any folder.
    pub fn with_absolute_paths(self) -> Result<Self> {
        self.anchored_at(Path::new(""))
    }

    /// The words of a value from TOML or JSON. A table gives `NAME=VALUE` for each entry.
    pub fn words_of(value: &Value) -> Result<Vec<String>> {
        let word = |value: &Value| match value {
            Value::String(text) => Ok(text.clone()),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(anyhow!("expected a string, a finite number, true or false")),
        };
        match value {
            Value::Array(items) => items.iter().map(word).collect(),
            Value::Object(table) => table
                .iter()
                .map(|(name, value)| Ok(format!("{name}={}", word(value)?)))
                .collect(),
            _ => Ok(vec![word(value)?]),
        }
    }

    /// Fills in the defaults, and checks the options against each other.
    pub fn settings(&self) -> Result<Settings> {
        let settings = self.parse()?;
        settings.check()?;
        Ok(settings)
    }

    /// The options as they would be typed. A key that this release does not know is from a later
    /// one, and is passed over.
    pub fn flags(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for (key, words) in &self.0 {
            match (declared(key).map(is_switch), &words[..]) {
                (None, _) => {}
                (Some(false), _) => {
                    flags.extend(words.iter().map(|word| format!("--{key}={word}")))
                }
                (Some(true), [word]) if word == "true" => flags.push(format!("--{key}")),
                (Some(true), [word]) if word == "false" => {}
                (Some(true), _) => bail!("{key} is true or false"),
            }
        }
        Ok(flags)
    }

    /// Flags, the file and the journal all go through the flags' parsers, so they cannot disagree.
    pub(super) fn parse(&self) -> Result<Settings> {
        let matches = DECLARED.clone().try_get_matches_from(self.flags()?);
        let settings = matches.and_then(|matches| Settings::from_arg_matches(&matches));
        settings.map_err(|error| {
            let whole = error.to_string();
            let first = whole.split("\n\n").next().unwrap_or_default();
            let first = first.trim_start_matches("error: ").replace("\n ", "");
            anyhow!(error.source().map_or(first, ToString::to_string))
        })
    }
}
