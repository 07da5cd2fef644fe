//! Having every Python that a run starts import the project from the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::plan::Package;
use super::variables::put_first;
use crate::probe::Environment;
use crate::repo::tree_files;
use crate::sys::files::remove_all;
use crate::sys::paths::{from_bytes, to_text};
use crate::sys::process;
use crate::sys::scratch::Scratch;

/// Leads to the folder with `sitecustomize.py`, for a Python that does not heed `PYTHONPATH`.
const FOLDER_VARIABLE: &str = "CULPRIT_PYTHON_IMPORTS";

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
        variables.push((FOLDER_VARIABLE.into(), Some(self.folder.path().into())));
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

/// The folders in which a virtual environment has its packages.
pub fn site_folders(venv: &Path) -> Vec<PathBuf> {
    let versions = venv.join("lib").read_dir().into_iter().flatten().flatten();
    let folders = versions.map(|entry| entry.path()).chain([venv.join("Lib")]);
    let folders = folders.map(|folder| folder.join("site-packages"));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// Has a checkout's own environment load `sitecustomize.py` also under `-I` or a new `PYTHONPATH`.
pub fn watch_isolated_runs(venv: &Path) -> Result<()> {
    let line = format!(
        "import os, sys; sys.path[:0] = filter(None, [os.environ.get('{FOLDER_VARIABLE}')])\n"
    );
    for folder in site_folders(venv) {
        fs::write(folder.join("culprit.pth"), &line)?;
    }
    Ok(())
}

/// Makes a virtual environment in `folder` that has all that `python` has.
pub fn make_layer(python: &Path, folder: &Path) -> Result<()> {
    remove_all(folder)?;
    let command = duct::cmd!(python, "-B", "-c", include_str!("layer.py"), folder);
    // In a folder of the project, one of its modules could stand in for one of Python's own.
    let made = process::run(&command.dir(folder.ancestors().last().unwrap_or(folder)))?;
    ensure!(
        made.status.success(),
        "{} cannot make a virtual environment ({}). Activate one, or add --no-detect",
        python.display(),
        String::from_utf8_lossy(&made.stderr)
            .lines()
            .last()
            .unwrap_or_default()
    );
    Ok(())
}
