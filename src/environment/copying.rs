//! Copying a folder so that nothing in the copy leads back to the original.
//!
//! A link to the folder would be quicker, but an install in the checkout would write through it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use super::relocation::Moves;
use crate::sys::files::remove_all;
use crate::sys::paths::symlink;
use crate::sys::permissions::{mode, set_mode};

/// A larger file is never searched for paths.
const LARGEST_REWRITTEN: u64 = 4 << 20;

/// Many small files copy several times as fast side by side, until the file system's locks bind.
const MOST_THREADS: usize = 8;

/// The first folder on the way down with so many entries is shared among the threads.
const WORTH_SHARING: usize = 2 * MOST_THREADS;

/// Packers give all files one time, such as npm's 1985. So before 2001, a time tells no two versions
/// of a file apart.
const FIXED_TIMES: Duration = Duration::from_secs(1_000_000_000);

/// The text files in which paths are replaced.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewritten {
    None,
    /// Those in which installers write paths. Elsewhere a short one such as `/app` may be no path.
    Installed,
    All,
}

pub struct Copier<'a> {
    pub moves: Moves,
    pub rewritten: Rewritten,
    pub stop: &'a AtomicUsize,
}

impl Copier<'_> {
    /// Makes `to` the same as `from`, leaving alone the files that are so already. Returns the
    /// links in it that still lead to a folder outside.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.copy_with(cores.min(MOST_THREADS), from, to)
    }

    fn copy_with(&self, threads: usize, from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
        ensure!(self.stop.load(Ordering::Relaxed) == 0, "stopped");
        let context = || format!("cannot copy {} to {}", from.display(), to.display());
        let original = from.symlink_metadata().with_context(context)?;
        let copy = to.symlink_metadata().ok();
        if !original.is_dir() {
            self.copy_file(from, &original, to, copy)
                .with_context(context)?;
            let leads_out = original.is_symlink() && self.moves.leads_out(from);
            return Ok(Vec::from_iter(leads_out.then(|| to.into())));
        }
        if !copy.is_some_and(|copy| copy.is_dir()) {
            let made = remove_all(to).and_then(|()| fs::create_dir_all(to));
            made.with_context(context)?;
        }
        let names = |folder: &Path| -> std::io::Result<HashSet<_>> {
            (fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()))).collect()
        };
        let mut wanted = names(from).with_context(context)?;
        wanted.retain(|name| !is_left_out(&from.join(name)));
        for extra in names(to).with_context(context)?.difference(&wanted) {
            remove_all(&to.join(extra)).with_context(context)?;
        }
        let wanted = Vec::from_iter(wanted);
        if threads == 1 || wanted.len() < WORTH_SHARING {
            return self.copy_entries(threads, wanted.iter(), from, to);
        }
        std::thread::scope(|scope| {
            let shares = (0..threads).map(|first| wanted[first..].iter().step_by(threads));
            let jobs =
                shares.map(|names| scope.spawn(move || self.copy_entries(1, names, from, to)));
            let mut links = Vec::new();
            for job in Vec::from_iter(jobs) {
                links.extend(job.join().unwrap_or_else(|panic| resume_unwind(panic))?);
            }
            Ok(links)
        })
    }

    fn copy_entries<'n>(
        &self,
        threads: usize,
        names: impl Iterator<Item = &'n OsString>,
        from: &Path,
        to: &Path,
    ) -> Result<Vec<PathBuf>> {
        let mut links = Vec::new();
        for name in names {
            links.extend(self.copy_with(threads, &from.join(name), &to.join(name))?);
        }
        Ok(links)
    }

    fn copy_file(
        &self,
        from: &Path,
        original: &Metadata,
        to: &Path,
        copy: Option<Metadata>,
    ) -> std::io::Result<()> {
        if original.is_symlink() {
            let target = self.moves.of_link(from, to)?;
            return remove_all(to).and_then(|()| symlink(target, to));
        }
        let is_rewritten = original.len() <= LARGEST_REWRITTEN
            && match self.rewritten {
                Rewritten::None => false,
                Rewritten::Installed => holds_installed_paths(from),
                Rewritten::All => true,
            };
        let look = |file: &Metadata| (file.len(), file.modified().ok(), mode(file));
        let is_there = copy.is_some_and(|copy| copy.is_file() && look(&copy) == look(original))
            && original.modified()? > UNIX_EPOCH + FIXED_TIMES;
        // A socket or a pipe has no content.
        if !original.is_file() || is_there && !is_rewritten {
            return Ok(());
        }
        remove_all(to)?;
        let text = is_rewritten.then(|| fs::read(from)).transpose()?;
        let rewritten = text.and_then(|text| {
            if text.contains(&0) {
                self.moves.of_pip_script(&text)
            } else {
                Some(self.rewrite(&text))
            }
        });
        match rewritten {
            Some(bytes) => fs::write(to, bytes)?,
            None => drop(fs::copy(from, to)?),
        }
        // Python's bytecode and make both go by this time.
        set_mode(to, 0o600)?;
        let file = File::options().write(true).open(to)?;
        file.set_modified(original.modified()?)?;
        set_mode(to, mode(original) & 0o777)
    }

    fn rewrite(&self, text: &[u8]) -> Vec<u8> {
        let text = self.moves.of_text(text);
        let end = text.iter().position(|&byte| byte == b'\n').unwrap_or(0);
        let program = str::from_utf8(&text[..end]).ok();
        let program = program.and_then(|line| line.strip_prefix("#!"));
        let is_ours = |path: &&str| {
            self.moves
                .0
                .iter()
                .any(|(_, to)| Path::new(path).starts_with(to))
        };
        match program
            .filter(is_ours)
            .and_then(|line| line.rsplit_once("/python"))
        {
            // The system reads no space in a script's first line, and only its start. These lines
            // are both shell and Python.
            Some((folder, rest)) if folder.contains(' ') || end > 127 => {
                let python = format!("{}/python{rest}", shell_words::quote(folder));
                let start = format!("#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''");
                [start.as_bytes(), &text[end..]].concat()
            }
            _ => text,
        }
    }
}

fn name_of(path: &Path) -> &str {
    (path.file_name().and_then(|name| name.to_str())).unwrap_or_default()
}

/// Caches that hold what was made of the user's sources, and a `.git` file, which leads to the
/// user's own repository.
fn is_left_out(path: &Path) -> bool {
    let (name, folder) = (name_of(path), path.parent().map_or("", name_of));
    match folder {
        "node_modules" => matches!(name, ".cache" | ".vite"),
        "__pycache__" => name.contains("editable"),
        _ => name == ".git" && path.is_file(),
    }
}

fn holds_installed_paths(file: &Path) -> bool {
    let (name, folder) = (name_of(file), file.parent().unwrap_or(file));
    match name_of(folder) {
        ".bin" => true,
        "bin" | "Scripts" => folder.with_file_name("pyvenv.cfg").exists(),
        "site-packages" => {
            name.ends_with(".pth") || name.ends_with(".egg-link") || name.contains("editable")
        }
        "node_modules" => name.starts_with(".pnpm-workspace-state"),
        _ => name == "direct_url.json",
    }
}
