//! Having every Python that a run starts import the project from the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::plan::Package;
use super::variables::put_first;
use crate::probe::Environment;
use crate::repo::tree_files;
use crate::sys::paths::{from_bytes, to_text};
use crate::sys::scratch::Scratch;

/// The names of the files are shared with `sitecustomize.py`.
pub struct PythonImports {
    folder: Scratch,
    packages: String,
}

impl PythonImports {
    pub fn new(packages: &[Package]) -> Result<Self> {
        let line = |it: &Package| format!("{}\t{}\t{}\n", it.name, it.layout, to_text(&it.project));
        let imports = Self {
            folder: Scratch::new()?,
            packages: packages.iter().map(line).collect(),
        };
        imports.write("sitecustomize.py", include_str!("sitecustomize.py"))?;
        imports.note_checkout()?;
        Ok(imports)
    }

    /// What is installed after this comes from the commit that is now checked out.
    pub fn note_checkout(&self) -> Result<()> {
        self.write("packages", &self.packages)
    }

    pub fn watch(&self, variables: &mut Environment) {
        put_first(variables, "PYTHONPATH", self.folder.path());
    }

    /// A tracked file of the user's tree that the last run imported all the same.
    pub fn stray_import(&self, user_top: &Path) -> Result<Option<PathBuf>> {
        let notes = self.folder.path().join("strays");
        let Ok(strays) = fs::read(&notes) else {
            return Ok(None);
        };
        fs::remove_file(notes)?;
        let tracked = tree_files::tracked(user_top)?;
        let mut strays = strays.split(|&byte| byte == b'\n').map(from_bytes);
        Ok(strays.find(|path| tracked.contains(path)))
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.path().join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}
