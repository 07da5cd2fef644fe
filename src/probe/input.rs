//! Putting a candidate where the probe will look for it.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::command::CommandLine;
use super::spec::Input;
use crate::sys::files::FileCopy;
use crate::sys::scratch::Scratch;

pub const VARIABLE: &str = "CULPRIT_INPUT";

/// Scripts are read up to this size, and files up to it are copied beside the candidate.
const SMALL: u64 = 1 << 20;

impl Input {
    pub fn files(&self) -> &[FileCopy] {
        match self {
            Self::File(file) => std::slice::from_ref(file),
            Self::Folder { files, .. } => files,
        }
    }

    fn name(&self) -> &Path {
        match self {
            Self::File(FileCopy { path: name, .. }) | Self::Folder { name, .. } => name,
        }
    }
}

/// A candidate on disk, for one run.
pub struct Staged {
    folder: Scratch,
    pub path: PathBuf,
}

impl Staged {
    pub fn new(input: &Input) -> Result<Self> {
        let folder = Scratch::new()?;
        let path = folder.path().join(input.name());
        let parent = match input {
            Input::File(_) => folder.path(),
            Input::Folder { .. } => &path,
        };
        fs::create_dir_all(parent)?;
        for file in input.files() {
            file.write_in(parent)?;
        }
        Ok(Self { folder, path })
    }

    /// The command that tests this candidate, and the folder to run it in instead of `dir`.
    ///
    /// A probe that uses neither `{}` nor the variable would test the original for ever. If its
    /// command names the input, it gets the candidate there. If it is a script that opens the input
    /// by its bare name, as C-Reduce's do, it runs beside the candidate.
    pub fn adapt_command(
        &self,
        command: &CommandLine,
        dir: &Path,
        invert: bool,
    ) -> Result<(CommandLine, PathBuf)> {
        let path = self.path.to_string_lossy();
        if command.contains("{}") {
            return Ok((command.with_input(&path, VARIABLE), dir.into()));
        }
        let text = text_of(command, dir);
        let name = self.path.file_name().unwrap_or_default();
        if text.contains(VARIABLE) {
            return Ok((command.clone(), dir.into()));
        }
        let same_name: BTreeSet<String> = command
            .mentions()
            .into_iter()
            .filter(|mention| {
                mention.names_file() && Path::new(&mention.path).file_name() == Some(name)
            })
            .map(|mention| mention.path)
            .collect();
        if same_name.len() == 1 {
            let adapted =
                command.with_paths(|word| same_name.contains(word).then(|| path.to_string()));
            return Ok((adapted, dir.into()));
        }
        if !invert && !text.contains(&*name.to_string_lossy()) {
            return Ok((command.clone(), dir.into()));
        }
        self.copy_named_files(dir, &text)
            .context("cannot fill the candidate's folder")?;
        // A script runs from its own place, where it finds the modules that lie beside it.
        let scripts = command.entry_points();
        let in_own_folder = |word: &str| {
            let stays = word.starts_with("../") || scripts.iter().any(|script| script.path == word);
            stays.then(|| dir.join(word).display().to_string())
        };
        Ok((command.with_paths(in_own_folder), self.folder.path().into()))
    }

    /// Brings the entries of `dir` that `text` names beside the candidate. Files are copied, so
    /// that a script that writes to one cannot disturb the user or another worker.
    fn copy_named_files(&self, dir: &Path, text: &str) -> std::io::Result<()> {
        for entry in fs::read_dir(dir)? {
            let name = entry?.file_name();
            let (source, target) = (dir.join(&name), self.folder.path().join(&name));
            if target == self.path || !text.contains(&*name.to_string_lossy()) {
                continue;
            }
            if source
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() <= SMALL)
            {
                fs::copy(source, target)?;
            } else {
                crate::sys::paths::symlink(source, target)?;
            }
        }
        Ok(())
    }
}

/// The command's words, and the text of the scripts that it starts with.
fn text_of(command: &CommandLine, dir: &Path) -> String {
    let mut text = command.words().join("\n");
    for entry in command
        .entry_points()
        .iter()
        .filter(|entry| entry.names_file())
    {
        let path = dir.join(&entry.path);
        let mut bytes = Vec::new();
        if path.is_file()
            && fs::File::open(path)
                .and_then(|file| file.take(SMALL).read_to_end(&mut bytes))
                .is_ok()
            && !bytes.contains(&0)
        {
            text += &String::from_utf8_lossy(&bytes);
        }
    }
    text
}
