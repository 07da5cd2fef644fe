//! YAML settings. They are written again in block style, with aliases expanded and no comments.
//! Scalars keep their spelling, so that `no` and `010` mean to a program what they meant before.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::tree::{Branch, Leaf, Tree, TreeEntry, check_depth};

/// Bounds what aliases may expand to.
const MOST_VALUES: usize = 200_000;

/// Marks the list that stands for a file of several documents.
const DOCUMENTS: &str = "---";

struct YamlReader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Each anchor's tree, its count of values and its height.
    anchors: HashMap<usize, (Tree, usize, usize)>,
    values: usize,
    deepest: usize,
}

pub fn read(text: &str) -> Result<Tree> {
    let parser = Parser::new_from_str(text);
    let mut reader = YamlReader {
        parser,
        anchors: HashMap::new(),
        values: 0,
        deepest: 0,
    };
    let mut documents = Vec::new();
    loop {
        match reader.event()? {
            Event::StreamEnd => break,
            Event::DocumentStart(_) => documents.extend(reader.tree(0)?),
            _ => {}
        }
    }
    documents.retain(|tree| !matches!(tree, Tree::Leaf(leaf) if leaf.text.is_empty()));
    if documents.len() <= 1 {
        return Ok(documents.pop().unwrap_or(Tree::Branch(Branch::default())));
    }
    let entries = documents
        .into_iter()
        .enumerate()
        .map(|(index, tree)| TreeEntry::new(index.to_string(), String::new(), tree));
    Ok(Branch {
        list: true,
        close: DOCUMENTS.into(),
        entries: entries.collect(),
        ..Branch::default()
    }
    .finish())
}

impl<'a> YamlReader<'a> {
    fn event(&mut self) -> Result<Event<'a>> {
        let event = self.parser.next().transpose();
        let event =
            event.map_err(|error| anyhow!("line {}: {}", error.marker().line(), error.info()))?;
        Ok(event.map_or(Event::StreamEnd, |(event, _)| event))
    }

    /// The next value, or `None` at the end of a list or table.
    fn tree(&mut self, depth: usize) -> Result<Option<Tree>> {
        check_depth(depth)?;
        let (before, outer) = (self.values, std::mem::replace(&mut self.deepest, depth));
        self.values += 1;
        let (tree, anchor) = match self.event()? {
            Event::Scalar(value, style, anchor, tag) => {
                (scalar(&value, style, &prefix(tag.as_deref())), anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                (self.branch(true, tag.as_deref(), depth)?, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                (self.branch(false, tag.as_deref(), depth)?, anchor)
            }
            Event::Alias(anchor) => {
                let Some((tree, values, height)) = self.anchors.get(&anchor) else {
                    bail!("an alias refers to a value that holds it");
                };
                (self.values, self.deepest) = (self.values + values, depth + height);
                check_depth(self.deepest)?;
                ensure!(
                    self.values <= MOST_VALUES,
                    "its aliases expand past the limit of {MOST_VALUES} values"
                );
                (tree.clone(), 0)
            }
            _ => {
                self.deepest = outer;
                return Ok(None);
            }
        };
        if anchor > 0 {
            self.anchors.insert(
                anchor,
                (tree.clone(), self.values - before, self.deepest - depth),
            );
        }
        self.deepest = self.deepest.max(outer);
        Ok(Some(tree))
    }

    fn branch(&mut self, list: bool, tag: Option<&Tag>, depth: usize) -> Result<Tree> {
        let mut entries = Vec::new();
        while let Some(first) = self.tree(depth + 1)? {
            match first {
                _ if list => {
                    entries.push(TreeEntry::new(entries.len().to_string(), "-".into(), first))
                }
                Tree::Leaf(Leaf { text, value, .. }) => {
                    entries.extend(
                        self.tree(depth + 1)?
                            .map(|tree| TreeEntry::new(value, text + ":", tree)),
                    );
                }
                Tree::Branch(_) => {
                    bail!("a key is a list or a table; use `reduce file` for such a file")
                }
            }
        }
        Ok(Branch {
            list,
            open: prefix(tag),
            entries,
            ..Branch::default()
        }
        .finish())
    }
}

fn prefix(tag: Option<&Tag>) -> String {
    match tag {
        None => String::new(),
        Some(tag) if tag.is_yaml_core_schema() => format!("!!{} ", tag.suffix),
        Some(tag) if tag.handle == "!" => format!("!{} ", tag.suffix),
        Some(tag) => format!("!<{}{}> ", tag.handle, tag.suffix),
    }
}

fn scalar(value: &str, style: ScalarStyle, tag: &str) -> Tree {
    let one_line = !value.contains(char::is_control);
    let written = match style {
        ScalarStyle::Plain if one_line => value.to_owned(),
        ScalarStyle::SingleQuoted if one_line => format!("'{}'", value.replace('\'', "''")),
        _ => serde_json::Value::from(value).to_string(),
    };
    let special = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    let plainly_text =
        value.starts_with(char::is_alphabetic) && !special.contains(&&*value.to_lowercase());
    Tree::Leaf(Leaf {
        text: format!("{tag}{written}"),
        value: format!("{tag}{value}"),
        quoted: style != ScalarStyle::Plain || plainly_text,
    })
}

pub fn write(tree: &Tree, output: &mut String) {
    match tree {
        Tree::Branch(branch) if branch.close == DOCUMENTS => {
            for document in &branch.entries {
                output.push_str(DOCUMENTS);
                write_value(&document.tree, 0, output);
            }
        }
        _ => {
            write_value(tree, 0, output);
            output.remove(0);
        }
    }
}

/// Writes what follows a key, from the blank or line break after it to the end of its last line.
fn write_value(tree: &Tree, indent: usize, output: &mut String) {
    let (inline, entries) = match tree {
        Tree::Leaf(leaf) => (leaf.text.clone(), &[][..]),
        Tree::Branch(branch) => match (&branch.entries[..], branch.list) {
            ([], true) => (format!("{}[]", branch.open), &[][..]),
            ([], false) => (format!("{}{{}}", branch.open), &[][..]),
            (entries, _) => (branch.open.trim_end().into(), entries),
        },
    };
    let shares_line =
        inline.is_empty() && !entries.is_empty() && output.ends_with('-') && indent > 0;
    if !inline.is_empty() {
        output.extend([" ", &inline]);
    }
    output.push(if shares_line { ' ' } else { '\n' });
    for (index, entry) in entries.iter().enumerate() {
        if index > 0 || !shares_line {
            output.push_str(&" ".repeat(indent));
        }
        output.push_str(&entry.lead);
        write_value(&entry.tree, indent + 2, output);
    }
}
