//! JSON settings, comments and layout kept.

use anyhow::{Result, ensure};

use super::tree::{Branch, Leaf, Tree, TreeEntry, check_depth};
use crate::reduce::units::json::{JsonValue, Outline};

/// The tree, and the text before and after it.
pub fn read(text: &str) -> Result<(Tree, [String; 2])> {
    let outline = Outline::parse(text.as_bytes())?;
    ensure!(
        outline.roots().count() == 1,
        "it holds more than one JSON value"
    );
    let root = JsonValue {
        text,
        outline: &outline,
        index: 0,
    };
    let span = &root.node().value;
    Ok((
        tree(root)?,
        [text[..span.start].into(), text[span.end..].into()],
    ))
}

fn tree(value: JsonValue) -> Result<Tree> {
    check_depth(value.node().depth)?;
    if !value.is_object() && !value.is_array() {
        return Ok(Tree::Leaf(Leaf {
            text: value.raw().into(),
            value: value.string(),
            quoted: value.raw().starts_with('"'),
        }));
    }
    let (text, span) = (value.text, &value.node().value);
    let children: Vec<JsonValue> = value.children().collect();
    let open = &text[span.start
        ..children
            .first()
            .map_or(span.end - 1, |first| first.node().key.start)];
    let close = &text[children
        .last()
        .map_or(span.end - 1, |last| last.node().tail_end)..span.end];
    let indent = open
        .rfind('\n')
        .map(|at| &open[at - usize::from(open[..at].ends_with('\r'))..]);
    let indent = indent.filter(|it| it.trim().is_empty()).unwrap_or(" ");
    let mut entries = Vec::new();
    for (index, child) in children.iter().enumerate() {
        let node = child.node();
        entries.push(TreeEntry {
            name: if value.is_array() {
                index.to_string()
            } else {
                child.key().into()
            },
            lead: text[node.key.start..node.value.start].into(),
            tail: if index + 1 < children.len() {
                text[node.value.end..node.tail_end].into()
            } else {
                format!(",{indent}")
            },
            tree: tree(*child)?,
        });
    }
    Ok(Branch {
        list: value.is_array(),
        open: open.into(),
        close: close.into(),
        entries,
    }
    .finish())
}
