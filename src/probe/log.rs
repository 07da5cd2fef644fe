//! The output of one run: its log file, capped at both ends, and the search for `--match`.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::bytes::{Regex, RegexBuilder};

use crate::sys::secrets::{self, Secrets};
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
    credentials: Secrets,
    head: Vec<u8>,
    /// How much of `head` is in the file.
    written: usize,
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
            credentials: Secrets::default(),
            head: Vec::new(),
            written: 0,
            tail: VecDeque::new(),
            length: 0,
            pattern,
            window: Vec::new(),
            window_start: 0,
            matched: false,
        })
    }

    /// Masks the credentials among our variables and `env` in all that is kept.
    pub fn mask(&mut self, env: &[(String, Option<OsString>)]) {
        self.credentials = Secrets::of(env);
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        if self.pattern.is_some() && !self.matched {
            self.window.extend(bytes);
            if self.window.len() >= WINDOW {
                self.slide();
            }
        }
        self.length += bytes.len() as u64;
        let start = self.head.len();
        let (head, tail) = bytes.split_at((KEPT - start).min(bytes.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT));

        // The file follows the output, so that it can be watched. It does so by whole lines,
        // since half of a secret could not be recognised.
        if let Some(last) = head.iter().rposition(|byte| b"\r\n".contains(byte)) {
            let end = start + last + 1;
            self.write(&self.head[self.written..end])?;
            self.written = end;
        }
        Ok(())
    }

    fn write(&self, lines: &[u8]) -> Result<()> {
        let lines = self.credentials.mask_bytes(lines);
        let written = (&self.file).write_all(&secrets::mask_bytes(&lines));
        written.with_context(|| cannot_write(&self.path))
    }

    /// Completes the file. Returns the kept output, and whether the whole output matched.
    ///
    /// A run is judged by that output, so it keeps the values of `env`: one may be the name of the
    /// test or the benchmark. Credentials are masked in it, as parts of it go into the journal.
    pub fn finish(mut self) -> Result<(Vec<u8>, bool)> {
        self.search(self.window.len());
        let left_out = self.length.saturating_sub(2 * KEPT as u64);
        let mut kept = std::mem::take(&mut self.head);
        if left_out > 0 {
            kept.extend(format!("\n[git-culprit left out {left_out} bytes here]\n").bytes());
        }
        kept.extend(&self.tail);
        self.write(&kept[self.written..])?;
        let output = self.credentials.mask_bytes(&kept).into_owned();
        Ok((output, self.matched))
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
        let Some(pattern) = self.pattern else { return };
        let text = &self.window[..end];
        self.matched |= [Cow::Borrowed(text), without_colours_in(text)]
            .iter()
            .any(|text| pattern.is_match_at(text, self.window_start.min(text.len())));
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
    fn a_credential_that_arrives_in_pieces_is_masked() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("1.log");
        let mut log = Log::create(&path, None).unwrap();
        log.mask(&[("TOKEN".into(), Some("hunter2".into()))]);
        for piece in b"a hunter2\nb hunter2".chunks(4) {
            log.append(piece).unwrap();
        }
        assert_eq!(log.finish().unwrap().0, b"a ***\nb ***");
        assert_eq!(std::fs::read(path).unwrap(), b"a ***\nb ***");
    }

    #[test]
    fn patterns_see_lines_and_see_through_colours() {
        assert!(logged(b"a\r\n\x1B[31merror\x1B[0m: b\r\nc", "^error: b$").1);
        assert!(!logged(b"no error: b", "^error").1);
    }
}
