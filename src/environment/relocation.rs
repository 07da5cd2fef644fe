//! Making what points into one tree point into another.

use std::iter::zip;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use crate::sys::paths::{Canonical, spellings, without_dots};

/// Folders, and where each has been copied to. The first that fits a path counts.
#[derive(Clone, Default)]
pub struct Moves(pub Vec<(PathBuf, PathBuf)>);

impl Moves {
    /// `None` if `path` is in none of the folders.
    pub fn of_path(&self, path: &Path) -> Option<PathBuf> {
        self.0.iter().find_map(|(from, to)| {
            let inside = path.strip_prefix(from).ok()?;
            Some(to.iter().chain(inside).collect())
        })
    }

    /// The target that `copy` needs, to be to the new folders what `link` is to the old ones.
    pub fn of_link(&self, link: &Path, copy: &Path) -> std::io::Result<PathBuf> {
        let written = link.read_link()?;
        let target = leads_to(link, &written);
        // `npm link` leads out of the tree and back in.
        let moved = self.of_path(&target);
        let moved = moved.or_else(|| self.of_path(&link.canonical().ok()?));
        Ok(match moved.unwrap_or(target) {
            wanted if leads_to(copy, &written) == wanted => written,
            wanted => wanted,
        })
    }

    /// Whether `link` leads to a folder that is not moved.
    pub fn leads_out(&self, link: &Path) -> bool {
        let is_moved = |path: &Path| self.of_path(path).is_some();
        link.canonical()
            .is_ok_and(|real| real.is_dir() && !is_moved(&real))
            && link
                .read_link()
                .is_ok_and(|written| !is_moved(&leads_to(link, &written)))
    }

    /// Replaces the folders where they start a path: `/app` is not in `./app` or `/apple`.
    pub fn of_text(&self, text: &[u8]) -> Vec<u8> {
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-~".contains(byte);
        let moves = self.0.iter();
        let moves = Vec::from_iter(moves.flat_map(|(a, b)| zip(spellings(a), spellings(b))));
        let (mut moved, mut at) = (Vec::with_capacity(text.len()), 0);
        while let Some(&byte) = text.get(at) {
            let (before, rest) = text.split_at(at);
            // Compilers take `-I/path`.
            let is_start = || {
                !before.last().is_some_and(is_in_name)
                    || matches!(before, [.., b' ', b'-', b'A'..=b'Z'])
            };
            let found = moves.iter().find(|(from, _)| {
                from.first() == Some(&byte)
                    && rest.starts_with(from)
                    && is_start()
                    && !rest.get(from.len()).is_some_and(is_in_name)
            });
            moved.extend_from_slice(found.map_or(&rest[..1], |(_, to)| to));
            at += found.map_or(1, |(from, _)| from.len());
        }
        moved
    }

    /// On Windows, pip's scripts are programs with the path of their Python in them, just before a
    /// zip archive. `None` if `program` is not one, or its Python has not moved.
    pub fn of_pip_script(&self, program: &[u8]) -> Option<Vec<u8>> {
        let found = regex!(r#"#!("?([^"\r\n\x00]+\.exe)"?)[\r\n]+PK\x03\x04"#).captures(program)?;
        let (place, python) = (found.get(1)?.range(), found.get(2)?.as_bytes());
        let moved = Some(self.of_text(python)).filter(|moved| moved != python)?;
        let (before, after) = (&program[..place.start], &program[place.end..]);
        Some([before, b"\"", &moved, b"\"", after].concat())
    }
}

/// Where a link with this target leads, going by names alone.
pub fn leads_to(link: &Path, written: &Path) -> PathBuf {
    without_dots(&link.parent().unwrap_or(link).join(written))
}

/// `path` as one writes it who stands in `folder`, such as `/src/app/../venv`. Installers keep that.
pub fn by_way_of(folder: &Path, path: &Path) -> PathBuf {
    let mut way = folder.to_owned();
    for ancestor in folder.ancestors() {
        match path.strip_prefix(ancestor) {
            Ok(rest) => return way.join(rest),
            Err(_) => way.push(".."),
        }
    }
    path.into()
}

/// The target that a copy of `link` needs, to lead to the same file of its own tree if `link`
/// leads into the tree at `top`, and else to the very same file. `at` is where the copy is put,
/// from the top of its tree.
pub fn portable_target(link: &Path, top: &Path, at: &Path) -> std::io::Result<PathBuf> {
    let written = link.read_link()?;
    let target = leads_to(link, &written);
    if written.is_relative() && target.starts_with(top) {
        return Ok(written);
    }
    // `npm link` leads out of the tree and back in.
    let real = link.canonical().unwrap_or_default();
    Ok(match target.strip_prefix(top).or(real.strip_prefix(top)) {
        Ok(inside) => (at.iter().skip(1).map(|_| Path::new("..")))
            .chain([inside])
            .collect(),
        Err(_) => target,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn moved(from: &str, to: &str, text: &str) -> String {
        let moves = Moves(vec![(from.into(), to.into())]);
        String::from_utf8(moves.of_text(text.as_bytes())).unwrap()
    }

    #[test]
    fn only_whole_paths_are_replaced() {
        assert_eq!(
            moved("/app", "/app/w", "/app/src:'/app' file:///app cc -I/app"),
            "/app/w/src:'/app/w' file:///app/w cc -I/app/w"
        );
        let others = "./app /apple /srv/app/x /app.bak ~/app";
        assert_eq!(moved("/app", "/w", others), others);
    }

    #[test]
    fn the_python_of_a_pip_script_is_replaced_and_quoted() {
        let moves = Moves(vec![("/app".into(), "/a b".into())]);
        let script = |python: &str| format!("MZ\0/app/x\0#!{python}\nPK\x03\x04/app").into_bytes();
        let expected = Some(script("\"/a b/python.exe\""));
        for python in ["/app/python.exe", "\"/app/python.exe\""] {
            assert_eq!(moves.of_pip_script(&script(python)), expected);
        }
        assert_eq!(moves.of_pip_script(&script("/usr/python.exe")), None);
        assert_eq!(moves.of_pip_script(b"MZ\0#!/app/python.exe\n"), None);
    }

    proptest! {
        #[test]
        fn moving_there_and_back_changes_nothing(text in "(/app|/|[a-c :.\n])*") {
            prop_assert_eq!(moved("/w/0", "/app", &moved("/app", "/w/0", &text)), text);
        }
    }
}
