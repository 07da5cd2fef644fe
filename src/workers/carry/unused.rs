//! Removing what only the removed cases of a file used, where a compiler would refuse it.

use std::collections::HashSet;

use regex::regex;

use super::blocks::{Block, Kind};
use super::imports::{bindings, without_names};
use crate::language::Language;

/// The words in the code of a file, beyond the lines that define or import them.
pub struct Mentions(HashSet<String>);

impl Mentions {
    pub fn of(blocks: &[Block]) -> Self {
        let mut mentions = Self(HashSet::new());
        blocks.iter().for_each(|it| mentions.read(it));
        mentions
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    fn read(&mut self, block: &Block) {
        let own_name = match block.kind() {
            Kind::Import => return,
            Kind::Definition(name) | Kind::Value(name) => name,
            _ => String::new(),
        };
        for line in &block.lines {
            let words = regex!(r#""(?:\\.|[^"\\])*"|\w+"#).find_iter(&line.code);
            let words = words.map(|it| it.as_str().to_owned());
            self.0.extend(words.filter(|it| *it != own_name));
        }
        block.inner().for_each(|it| self.read(it));
    }
}

/// `before` is of the whole file. What was unused there is wanted for its effect, or by another file.
pub fn without_unused(
    mut blocks: Vec<Block>,
    before: &Mentions,
    language: Option<Language>,
) -> Vec<Block> {
    let minds_functions = matches!(language, Some(Language::C | Language::TypeScript));
    if !minds_functions && language != Some(Language::Go) {
        return blocks;
    }
    loop {
        let now = Mentions::of(&blocks);
        let is_unused = |name: &str| before.is_used(name) && !now.is_used(name);
        let length = blocks.len();
        blocks.retain(|block| match block.kind() {
            Kind::Definition(name) | Kind::Value(name) => !(minds_functions && is_unused(&name)),
            _ => true,
        });
        if blocks.len() == length {
            let used = |block: Block| {
                let has_unused = bindings(&block).iter().any(|it| is_unused(&it.0));
                if has_unused && block.kind() == Kind::Import {
                    return without_names(&block, &is_unused);
                }
                vec![block]
            };
            return blocks.into_iter().flat_map(used).collect();
        }
    }
}
