//! Checks of the files that results are written to, before any run is spent.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::format::Format;
use crate::config::Settings;
use crate::sys::paths::{Canonical, is_same_file};
use crate::sys::permissions;

/// Refuses an output file that could not be written, or that would replace an input.
pub fn check_targets(settings: &Settings) -> Result<()> {
    check_targets_with(settings, &[], &[])
}

/// [`check_targets`] for a command that has further `outputs` and `inputs`, files or folders.
pub fn check_targets_with(settings: &Settings, outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    let output = &settings.output;
    for path in &output.report {
        Format::of_path(path)?;
    }
    let files = output.report.iter().chain(&output.events);
    let files: Vec<&Path> = files.chain(&output.otlp_file).map(|path| &**path).collect();
    files.iter().try_for_each(|path| check_writable(path))?;
    let mut all_inputs = inputs_of(settings);
    all_inputs.extend(inputs.iter().map(PathBuf::from));
    check_apart(&[&files, outputs].concat(), &all_inputs)
}

/// The files that the options name to be read.
fn inputs_of(settings: &Settings) -> Vec<PathBuf> {
    let config = settings.state.config.clone();
    let mut inputs = vec![config.unwrap_or_else(|| crate::config::FILE_NAME.into())];
    inputs.extend(settings.knowledge.history.clone());
    inputs.extend(settings.checkouts.patch.clone());
    inputs.extend(settings.checkouts.pin.clone());
    // The probe's script, and the files that it is given.
    let words = settings.probe.run.iter().map(PathBuf::from);
    inputs.extend(words.filter(|word| word.is_file()));
    inputs
}

/// No output may be an input or another output, or hold one, or lie inside one.
fn check_apart(outputs: &[&Path], inputs: &[PathBuf]) -> Result<()> {
    let files = Vec::from_iter(outputs.iter().filter(|path| !is_stream(path)));
    for (number, output) in files.iter().enumerate() {
        for input in inputs {
            ensure!(
                !overlap(output, input)?,
                "writing {} would change the input {}. Name another place for it",
                output.display(),
                input.display()
            );
        }
        for other in &files[..number] {
            ensure!(
                !overlap(output, other)?,
                "{} is named for two outputs, which would overlap. Give each a place of its own",
                output.display()
            );
        }
    }
    Ok(())
}

/// Whether a path is a device or a pipe, which any number of outputs may share.
fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
        || path
            .metadata()
            .is_ok_and(|it| !it.is_file() && !it.is_dir())
}

fn overlap(one: &Path, other: &Path) -> Result<bool> {
    let (one, other) = (resolved(one)?, resolved(other)?);
    Ok(one.starts_with(&other) || other.starts_with(&one) || is_same_file(&one, &other))
}

/// Absolute, with links and `..` followed as far as the path exists.
pub fn resolved(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).context("a path is empty")?;
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
        resolved = resolved.canonical().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// Checks that `path`, and any folders that it needs, can be written. It changes nothing.
pub fn check_writable(path: &Path) -> Result<()> {
    let check = || {
        let path = std::path::absolute(path)?;
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(
            !path.is_dir() && !names_folder,
            "it is a folder; name a file"
        );
        let existing = path
            .ancestors()
            .find(|place| place.exists())
            .unwrap_or(&path);
        ensure!(
            existing == path || existing.is_dir(),
            "{} is not a folder",
            existing.display()
        );
        permissions::check_writable(existing)?;
        Ok(())
    };
    check().with_context(|| format!("cannot write {}", path.display()))
}
