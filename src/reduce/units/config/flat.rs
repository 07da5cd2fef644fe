//! Settings with one key to a line: .env, INI, properties and lists of requirements.

use anyhow::{Result, bail};

use super::tree::{Branch, Leaf, Tree, TreeEntry};

/// Sections of keys. Those before any section, and all of a .env file, are in one without a name.
pub fn read(text: &str, ini: bool) -> Result<Tree> {
    let mut sections = vec![(String::new(), Branch::default())];
    let mut remarks = String::new();
    let mut lines = text.split_inclusive('\n').zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        let content = line.trim();
        if content.is_empty() || content.starts_with(['#', ';', '\x1a']) {
            remarks += line;
            continue;
        }
        let lead = std::mem::take(&mut remarks);
        if ini && let Some((name, _)) = content.strip_prefix('[').and_then(|it| it.rsplit_once(']'))
        {
            sections.push((
                name.trim().into(),
                Branch {
                    open: lead + line,
                    ..Branch::default()
                },
            ));
            continue;
        }
        let (name, value) = split(content, ini);
        let (mut text, mut value) = (line.to_owned(), value.to_owned());
        if ini {
            while let Some((next, _)) = lines.next_if(|(next, _)| continues(&text, next)) {
                text += next;
                value = format!("{value}\n{}", next.trim());
            }
        } else {
            value = loop {
                if !text.ends_with(" \\\n")
                    && let Some(value) = unquote(&value)
                {
                    break value;
                }
                let Some((next, _)) = lines.next() else {
                    bail!("line {number}: the value of {name} never ends; close its quote");
                };
                text += next;
                value = format!("{value}\n{}", next.trim_end_matches('\n'));
            };
        }
        let tree = Tree::Leaf(Leaf {
            text,
            value,
            quoted: false,
        });
        if let Some((_, section)) = sections.last_mut() {
            section
                .entries
                .push(TreeEntry::new(name.into(), lead, tree));
        }
    }
    let entry =
        |(name, section): (_, Branch)| TreeEntry::new(name, String::new(), section.finish());
    Ok(Branch {
        entries: sections.into_iter().map(entry).collect(),
        close: remarks,
        ..Branch::default()
    }
    .finish())
}

/// Whether the line `next` goes on with the INI setting `text`.
fn continues(text: &str, next: &str) -> bool {
    let [own, its] = [text, next].map(|line| line.len() - line.trim_start().len());
    let is_indented = its > own && !next.trim().is_empty() && !next.trim().starts_with(['#', ';']);
    is_indented || text.trim_end().ends_with('\\') && !next.contains(['=', '['])
}

/// The key and the value. A requirement, such as `click>=8`, keeps its operator in the value.
fn split(content: &str, ini: bool) -> (&str, &str) {
    let content = match content.strip_prefix("export ") {
        Some(rest) if !ini => rest,
        _ => content,
    };
    let signs: &[char] = if ini {
        &['=', ':']
    } else {
        &['=', ':', '<', '>', '~', '!', '@']
    };
    let (name, rest) = content.split_at(content.find(signs).unwrap_or(content.len()));
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest);
    (name.trim(), value.trim_start())
}

/// The value as dotenv libraries read it; `None` while its quote is open.
fn unquote(written: &str) -> Option<String> {
    let mut characters = written.chars();
    let Some(quote @ ('"' | '\'' | '`')) = characters.next() else {
        let comment = written
            .match_indices('#')
            .find(|(at, _)| written[..*at].ends_with([' ', '\t']));
        return Some(
            written[..comment.map_or(written.len(), |(at, _)| at)]
                .trim()
                .into(),
        );
    };
    let mut value = String::new();
    loop {
        match characters.next()? {
            '\\' if quote == '"' => match characters.next()? {
                'n' => value.push('\n'),
                plain @ ('"' | '\\' | '$') => value.push(plain),
                other => value.extend(['\\', other]),
            },
            character if character == quote => break,
            character => value.push(character),
        }
    }
    let rest = characters.as_str().trim();
    Some(if rest.starts_with('#') {
        value
    } else {
        value + rest
    })
}
