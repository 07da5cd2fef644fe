//! The output of one run: its log file, capped at both ends, and the search for `--match`.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::bytes::{Regex, RegexBuilder};

use super::secrets::Secrets;
use crate::text::without_colours_in;

/// A log keeps this much of the start of the output, and as much of the end.
const KEPT: usize = 1 << 20;

/// Longer output is searched in windows of this size.
const WINDOW: usize = 4 << 20;

/// Windows overlap by this much, which is the longest match that is certain to be found.
const OVERLAP: usize = 256 << 10;

/// `^` and `$` match at each line, as in grep.
pub fn compile_pattern(pattern: &str) -> Result<Regex> {
    let built = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .build();
    built.context("--match is not a regular expression")
}

pub struct Log<'a> {
    path: PathBuf,
    file: File,
    secrets: Secrets,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    length: u64,
    pattern: Option<&'a Regex>,
    window: Vec<u8>,
    /// Where the search starts in `window`; a byte before that tells `^` what came earlier.
    window_start: usize,
    matched: bool,
}

impl<'a> Log<'a> {
    pub fn create(path: &Path, pattern: Option<&'a Regex>) -> Result<Self> {
        let file = File::create(path).or_else(|_| {
            std::fs::create_dir_all(path.parent().unwrap_or(path))?;
            File::create(path)
        });
        Ok(Self {
            file: file.with_context(|| cannot_write(path))?,
            path: path.into(),
            secrets: Secrets::default(),
            head: Vec::new(),
            tail: VecDeque::new(),
            length: 0,
            pattern,
            window: Vec::new(),
            window_start: 0,
            matched: false,
        })
    }

    /// Masks the secret-looking values among our variables and `env` in all that is kept.
    pub fn mask(&mut self, env: &[(String, Option<OsString>)]) {
        self.secrets = Secrets::of(env);
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.pattern.is_some() && !self.matched {
            self.window.extend(bytes);
            if self.window.len() >= WINDOW {
                self.slide();
            }
        }
        let masked = self.secrets.mask_piece(bytes);
        self.keep(&masked)
    }

    fn keep(&mut self, bytes: &[u8]) -> Result<()> {
        // The file follows the output up to the cap, so that it can be watched.
        let room = (2 * KEPT as u64).saturating_sub(self.length) as usize;
        self.file
            .write_all(&bytes[..room.min(bytes.len())])
            .with_context(|| cannot_write(&self.path))?;
        self.length += bytes.len() as u64;

        let (head, tail) = bytes.split_at((KEPT - self.head.len()).min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT));
        Ok(())
    }

    /// Completes the file. Returns what it holds, and whether the whole output matched.
    pub fn finish(mut self) -> Result<(Vec<u8>, bool)> {
        self.search(self.window.len());
        let rest = self.secrets.flush();
        self.keep(&rest)?;
        let left_out = self.length.saturating_sub(2 * KEPT as u64);
        let mut kept = self.head;
        if left_out > 0 {
            kept.extend(format!("\n[git-culprit left out {left_out} bytes here]\n").bytes());
        }
        kept.extend(self.tail);
        if left_out > 0 {
            self.file
                .seek(SeekFrom::Start(KEPT as u64))
                .and_then(|_| self.file.write_all(&kept[KEPT..]))
                .with_context(|| cannot_write(&self.path))?;
        }
        Ok((kept, self.matched))
    }

    fn slide(&mut self) {
        // Stop at the end of a line, or `$` would match in the middle of one.
        let mut recent = self.window.iter().rev().take(OVERLAP);
        let end = self.window.len()
            - recent
                .position(|&byte| byte == b'\n')
                .map_or(0, |at| at + 1);
        self.search(end);
        self.window.drain(..end - OVERLAP);
        self.window_start = 1;
    }

    fn search(&mut self, end: usize) {
        let Some(pattern) = self.pattern.filter(|_| !self.matched) else {
            return;
        };
        let text = &self.window[..end];
        let found_in = |text: &[u8]| pattern.is_match_at(text, self.window_start.min(text.len()));
        self.matched = found_in(text)
            || matches!(without_colours_in(text), Cow::Owned(plain) if found_in(&plain));
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the log {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logged(output: &[u8], pattern: &str) -> (Vec<u8>, bool) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        let pattern = compile_pattern(pattern).unwrap();
        let mut log = Log::create(&path, Some(&pattern)).unwrap();
        for piece in output.chunks(1 << 16) {
            log.append(piece).unwrap();
            assert!(path.metadata().unwrap().len() <= 2 * KEPT as u64);
        }
        let (kept, matched) = log.finish().unwrap();
        assert!(std::fs::read(path).unwrap() == kept);
        (kept, matched)
    }

    #[test]
    fn a_long_log_keeps_both_ends_and_matches_across_windows() {
        let mut output = vec![b'.'; WINDOW + 2 * KEPT];
        output[..5].copy_from_slice(b"first");
        output[WINDOW - 4..WINDOW + 4].copy_from_slice(b"\nneedle\n");
        output.extend(b"last");
        let (kept, matched) = logged(&output, "^needle$");
        assert!(matched);
        assert!(kept.starts_with(b"first") && kept.ends_with(b"last"));
        assert!(kept[KEPT..].starts_with(b"\n[git-culprit left out 4194308 bytes here]\n"));
        assert!(!logged(&output, "^nee$").1);
    }

    #[test]
    fn patterns_see_lines_and_see_through_colours() {
        assert!(logged(b"a\r\n\x1B[31merror\x1B[0m: b\r\nc", "^error: b$").1);
        assert!(!logged(b"no error: b", "^error").1);
    }
}
