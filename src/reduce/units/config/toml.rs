//! TOML settings, comments and layout kept.

use anyhow::{Result, anyhow};
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use super::tree::{Branch, Leaf, Tree, TreeEntry, check_depth, item_names};

pub fn read(text: &str) -> Result<(Tree, DocumentMut)> {
    // The library's own message quotes the line, which may be secret.
    let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
        anyhow!(
            "line {}: {}",
            before.split(|&byte| byte == b'\n').count(),
            error.message().trim()
        )
    })?;
    Ok((tree(document.as_item(), 0)?, document))
}

fn tree(item: &Item, depth: usize) -> Result<Tree> {
    check_depth(depth)?;
    let children: Vec<(String, &Item)> = match (item.as_table_like(), item.as_value()) {
        (Some(table), _) => table
            .iter()
            .map(|(name, item)| (name.into(), item))
            .collect(),
        (None, None | Some(Value::Array(_))) => (0..)
            .map_while(|index: usize| Some((index.to_string(), item.get(index)?)))
            .collect(),
        (None, Some(value)) => {
            let text = value.clone().decorated("", "").to_string();
            let quoted = value.is_str();
            return Ok(Tree::Leaf(Leaf {
                value: value.as_str().unwrap_or(&text).into(),
                text,
                quoted,
            }));
        }
    };
    let mut branch = Branch {
        list: !item.is_table_like(),
        ..Branch::default()
    };
    for (name, item) in children {
        let tree = tree(item, depth + 1)?;
        branch
            .entries
            .push(TreeEntry::new(name, String::new(), tree));
    }
    Ok(branch.finish())
}

fn index_of(list: &Item, name: &str) -> Option<usize> {
    name.parse().ok().or_else(|| {
        let items = (0..).map_while(|index: usize| list.get(index));
        let names = item_names(items.map(|item| item.get("name")?.as_str()).collect());
        names.iter().position(|own| own == name)
    })
}

/// Makes `ours` at `path` what `theirs` is there.
pub fn apply(ours: &mut Item, theirs: Option<&Item>, path: &[(String, bool)]) -> Option<()> {
    let Some(((name, in_list), rest)) = path.split_first() else {
        let mut value = theirs?.clone().into_value().ok()?;
        *value.decor_mut() = ours
            .as_value()
            .map(|old| old.decor().clone())
            .unwrap_or_default();
        *ours = Item::Value(value);
        return Some(());
    };
    if *in_list {
        let theirs = theirs.and_then(|list| list.get(index_of(list, name)?));
        match (index_of(ours, name), theirs, ours) {
            (Some(index), Some(_), list) => apply(list.get_mut(index)?, theirs, rest)?,
            (Some(index), None, Item::ArrayOfTables(list)) => drop(list.remove(index)),
            (Some(index), None, list) => drop(list.as_array_mut()?.remove(index)),
            // By way of an inline table, which is not tied to a position in the other document.
            (None, _, Item::ArrayOfTables(list)) => list.push(
                Item::Value(theirs?.clone().into_value().ok()?)
                    .into_table()
                    .ok()?,
            ),
            (None, _, list) => list
                .as_array_mut()?
                .push(theirs?.clone().into_value().ok()?),
        }
        return Some(());
    }
    let (inline, theirs) = (ours.is_value(), theirs.and_then(|item| item.get(name)));
    let table = ours.as_table_like_mut()?;
    let replaces_table = rest.is_empty() && table.get(name).is_some_and(|old| !old.is_value());
    if replaces_table {
        table.remove(name);
    }
    if !table.contains_key(name) {
        let mut new = Table::new();
        new.set_implicit(true);
        let as_value = inline || theirs?.is_value();
        table.insert(
            name,
            if as_value {
                InlineTable::new().into()
            } else {
                Item::Table(new)
            },
        );
    }
    let child = table.get_mut(name)?;
    apply(child, theirs, rest);
    let emptied = child.as_table_like().is_some_and(|table| table.is_empty());
    if theirs.is_none() && (rest.is_empty() || emptied) {
        table.remove(name);
    } else if emptied && let Some(child) = child.as_table_mut() {
        // An empty table is only there if it has a header.
        child.set_implicit(false);
        child.set_dotted(false);
    }
    Some(())
}
