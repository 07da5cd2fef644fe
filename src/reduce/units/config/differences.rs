//! The keys in which two files of settings differ. A candidate is the good file with some of the
//! bad file's values.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::tree::{self, KeyPath, Tree};
use super::{flat, json, toml, yaml};
use crate::engine::reduce::Selection;
use crate::text::Encoding;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    Env,
    Json,
    Toml,
    Yaml,
    Ini,
}

impl Syntax {
    pub fn name(self) -> &'static str {
        match self {
            Self::Env => ".env",
            Self::Json => "JSON",
            Self::Toml => "TOML",
            Self::Yaml => "YAML",
            Self::Ini => "INI",
        }
    }

    /// By the last word of a file's name that names one: `.env.local`, `app.json.bak`.
    pub fn of_name(name: &str) -> Option<Self> {
        name.to_lowercase().rsplit('.').find_map(|word| match word {
            "env" => Some(Self::Env),
            "json" | "jsonc" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            "ini" | "cfg" | "properties" => Some(Self::Ini),
            _ => None,
        })
    }

    /// By how the text looks.
    pub fn guess(bytes: &[u8]) -> Self {
        let text = crate::text::decode(bytes);
        let mut lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
        let first = lines.clone().next().unwrap_or_default();
        if first.starts_with(['{', '[', '/']) && json::read(&text).is_ok() {
            Self::Json
        } else if first.starts_with("---")
            || first
                .split('=')
                .next()
                .is_some_and(|key| key.contains(": ") || key.ends_with(':'))
        {
            Self::Yaml
        } else if !lines.any(|line| line.starts_with('[') || line.ends_with('[')) {
            Self::Env
        } else if toml::read(&text).is_ok() {
            Self::Toml
        } else {
            Self::Ini
        }
    }
}

/// One file of settings.
pub struct SettingsFile {
    syntax: Syntax,
    encoding: Encoding,
    line_break: &'static str,
    tree: Tree,
    /// The text around a JSON value.
    margins: [String; 2],
    toml: toml_edit::DocumentMut,
}

impl SettingsFile {
    pub fn read(bytes: Vec<u8>, syntax: Syntax) -> Result<Self> {
        let (encoding, text) = Encoding::decode(bytes);
        let line_break = ["\r\n", "\n", "\r"]
            .into_iter()
            .find(|end| text.contains(end))
            .unwrap_or("\n");
        let mut text = text
            .trim_end_matches(['\x1a', '\0'])
            .replace(line_break, "\n");
        if !text.is_empty() && !text.ends_with('\n') && syntax != Syntax::Json {
            text.push('\n');
        }
        let (mut margins, mut toml) = Default::default();
        let tree;
        match syntax {
            Syntax::Env | Syntax::Ini => tree = flat::read(&text, syntax == Syntax::Ini)?,
            Syntax::Json => (tree, margins) = json::read(&text)?,
            Syntax::Toml => (tree, toml) = toml::read(&text)?,
            Syntax::Yaml => tree = yaml::read(&text)?,
        }
        Ok(Self {
            syntax,
            encoding,
            line_break,
            tree,
            margins,
            toml,
        })
    }
}

/// A key that differs. Its values may be secrets.
pub struct Difference {
    pub key: String,
    pub good: Option<String>,
    pub bad: Option<String>,
    path: KeyPath,
}

pub struct ConfigDiff {
    good: SettingsFile,
    bad: SettingsFile,
    pub differences: Vec<Difference>,
}

impl ConfigDiff {
    pub fn new(good: SettingsFile, bad: SettingsFile) -> Self {
        let mut differences = Vec::new();
        tree::merge(
            Some(&good.tree),
            Some(&bad.tree),
            &mut Vec::new(),
            &mut |path, good, bad| {
                differences.push(Difference {
                    key: key_of(path),
                    good: good.map(Tree::shown),
                    bad: bad.map(Tree::shown),
                    path: path.clone(),
                });
                false
            },
        );
        Self {
            good,
            bad,
            differences,
        }
    }

    fn merged(&self, kept: &Selection) -> Tree {
        let mut units = 0..;
        let (good, bad) = (Some(&self.good.tree), Some(&self.bad.tree));
        let merged = tree::merge(good, bad, &mut Vec::new(), &mut |_, _, _| {
            units.next().is_some_and(|unit| kept.contains(unit))
        });
        merged.unwrap_or_else(|| self.good.tree.clone())
    }

    /// The good file with the kept differences made.
    pub fn render(&self, kept: &Selection) -> Vec<u8> {
        let good = &self.good;
        let mut text = good.margins[0].clone();
        match good.syntax {
            Syntax::Env | Syntax::Ini | Syntax::Json => self.merged(kept).write(&mut text),
            Syntax::Yaml => yaml::write(&self.merged(kept), &mut text),
            Syntax::Toml => {
                let mut document = good.toml.clone();
                // Removing an item renumbers those after it.
                let (removals, others): (Vec<_>, Vec<_>) = kept
                    .iter()
                    .partition(|&unit| self.differences[unit].bad.is_none());
                for unit in others.into_iter().chain(removals.into_iter().rev()) {
                    toml::apply(
                        document.as_item_mut(),
                        Some(self.bad.toml.as_item()),
                        &self.differences[unit].path,
                    );
                }
                text = document.to_string();
            }
        }
        text += &good.margins[1];
        good.encoding
            .encode(text.replace('\n', good.line_break).into_bytes())
    }

    /// Every value of both files.
    pub fn values(&self) -> Vec<String> {
        let mut values = Vec::new();
        for file in [&self.good, &self.bad] {
            file.tree.values(&mut Vec::new(), &mut values);
        }
        values.into_iter().map(|(_, value)| value).collect()
    }

    /// Every setting of a candidate as a variable. Nested keys are joined by `_`.
    pub fn variables(&self, kept: &Selection) -> Vec<(String, String)> {
        let mut values = Vec::new();
        self.merged(kept).values(&mut Vec::new(), &mut values);
        let named = values.into_iter().map(|(mut path, value)| {
            path.retain(|name| !name.is_empty());
            (path.join("_"), value)
        });
        let usable = named.filter(|(name, value)| {
            !name.is_empty() && !name.contains(['=', '\0', ' ']) && !value.contains('\0')
        });
        usable.collect()
    }
}

/// `servers[0].port`.
fn key_of(path: &KeyPath) -> String {
    let mut key = String::new();
    for (name, in_list) in path {
        if *in_list {
            key += &format!("[{name}]");
        } else if key.is_empty() {
            key += name;
        } else {
            key += &format!(".{name}");
        }
    }
    if key.is_empty() {
        "(the whole file)".into()
    } else {
        key
    }
}
