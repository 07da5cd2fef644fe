//! Reading git's own patches.

use anyhow::{Context, Result};

use super::{FileChange, Hunk, Line, Step};

const START: &[u8] = b"diff --git ";

pub fn files(diff: &[u8]) -> Result<Vec<FileChange>> {
    let lines: Vec<&[u8]> = diff.split_inclusive(|&byte| byte == b'\n').collect();
    let mut starts: Vec<usize> = (0..lines.len())
        .filter(|&n| lines[n].starts_with(START))
        .collect();
    // A file that becomes a link is deleted and created under one name: that is one change.
    starts.dedup_by_key(|start| lines[*start]);
    starts.push(lines.len());
    let mut changes = 0;
    let sections = starts.windows(2).map(|span| &lines[span[0]..span[1]]);
    sections
        .map(|section| file(section, &mut changes))
        .collect()
}

fn file(lines: &[&[u8]], changes: &mut usize) -> Result<FileChange> {
    let is_body = |line: &&[u8]| line.starts_with(b"--- ") || line.starts_with(b"GIT binary patch");
    let (header, body) = lines.split_at(lines.iter().position(is_body).unwrap_or(lines.len()));
    let field = |name: &str| {
        header
            .iter()
            .find_map(|line| line.strip_prefix(name.as_bytes()))
    };
    let special = header[1..]
        .iter()
        .any(|line| line.ends_with(b" 120000\n") || line.ends_with(b" 160000\n"));
    let whole = match body.first() {
        _ if lines[1..].contains(&lines[0]) => Some("change type"),
        _ if field("deleted file mode").is_some() => Some("delete"),
        Some(line) if line.starts_with(b"GIT") => Some("binary"),
        Some(_) if special => Some("link"),
        None if field("new file mode").is_some() => Some("create"),
        _ => None,
    };
    let action = whole
        .or(field("rename to ").map(|_| "rename"))
        .or(field("new mode").map(|_| "change mode"));
    let path = field("rename to ").map_or_else(
        || {
            let both = &lines[0][START.len()..];
            unquote(&both[..both.len().saturating_sub(1) / 2]).replacen("a/", "", 1)
        },
        |name| unquote(name.strip_suffix(b"\n").unwrap_or(name)),
    );
    let first = *changes;
    *changes += usize::from(action.is_some());
    let mut file = FileChange {
        path,
        action,
        header: lines.concat(),
        labels: Default::default(),
        hunks: Vec::new(),
        changes: 0..0,
    };
    if let (None, [old, new, rest @ ..]) = (whole, body) {
        // The ids and the similarity hold for the whole change only.
        let stale = |line: &[u8]| line.starts_with(b"index ") || line.starts_with(b"similarity ");
        file.header = header
            .iter()
            .filter(|line| !stale(line))
            .flat_map(|line| line.to_vec())
            .collect();
        file.labels = [old, new].map(|line| line[4..].to_vec());
        for lines in rest.chunk_by(|_, next| !next.starts_with(b"@@ ")) {
            let unreadable = || format!("cannot read a hunk of {} in git's patch", file.path);
            file.hunks
                .push(hunk(lines, changes).with_context(unreadable)?);
        }
    }
    file.changes = first..*changes;
    Ok(file)
}

fn hunk(lines: &[&[u8]], changes: &mut usize) -> Option<Hunk> {
    let heading = String::from_utf8_lossy(lines[0]);
    let old = heading.strip_prefix("@@ -")?.split(' ').next()?;
    let (start, length) = old.split_once(',').unwrap_or((old, "1"));
    let old_offset = start
        .parse::<usize>()
        .ok()?
        .checked_sub(usize::from(length != "0"))?;

    let mut marked: Vec<(u8, Line)> = Vec::new();
    for line in &lines[1..] {
        match line.split_first()? {
            (b'\\', _) => drop(marked.last_mut()?.1.pop()),
            (&mark, text) => marked.push((mark, text.to_vec())),
        }
    }
    let (first, mut steps) = (*changes, Vec::new());
    for block in marked.chunk_by(|a, b| (a.0 == b' ') == (b.0 == b' ')) {
        let side = |mark: u8| {
            block
                .iter()
                .filter(move |line| line.0 == mark)
                .map(|line| line.1.clone())
        };
        steps.extend(side(b' ').map(Step::Context));
        for (old, new) in pair(side(b'-').collect(), side(b'+').collect()) {
            steps.push(Step::Change {
                change: *changes,
                old,
                new,
            });
            *changes += 1;
        }
    }
    Some(Hunk {
        old_offset,
        steps,
        changes: first..*changes,
    })
}

/// Matches each removed line with the added line that replaces it, so that an edit is made or not
/// made, and never leaves both versions or neither.
fn pair(old: Vec<Line>, new: Vec<Line>) -> Vec<(Option<Line>, Option<Line>)> {
    const LOOK_AHEAD: usize = 20;
    let in_step = old.len() == new.len();
    let mut new = std::collections::VecDeque::from(new);
    let mut pairs = Vec::new();
    for line in old {
        let start =
            |line: &[u8]| String::from_utf8_lossy(&line[..line.len().min(200)]).into_owned();
        let likeness = |other: &Line| strsim::sorensen_dice(&start(&line), &start(other));
        let alike = new.iter().take(LOOK_AHEAD).map(likeness).enumerate();
        let alike = alike.filter(|&(_, likeness)| likeness >= 0.5);
        let partner = match in_step {
            true => Some(0),
            false => alike
                .min_by(|a, b| b.1.total_cmp(&a.1))
                .map(|(place, _)| place),
        };
        pairs.extend(
            new.drain(..partner.unwrap_or(0))
                .map(|added| (None, Some(added))),
        );
        pairs.push((Some(line), partner.and_then(|_| new.pop_front())));
    }
    pairs.extend(new.into_iter().map(|added| (None, Some(added))));
    pairs
}

/// A path as git quotes it, for showing.
fn unquote(path: &[u8]) -> String {
    let [b'"', quoted @ .., b'"'] = path else {
        return String::from_utf8_lossy(path).into();
    };
    let (mut bytes, mut rest) = (Vec::new(), quoted);
    while !rest.is_empty() {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b, c, ..] => ((a & 7) << 6 | (b & 7) << 3 | (c & 7), 4),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', other, ..] => (other, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into()
}
