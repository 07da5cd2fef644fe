//! Finding today's code outside the checkout: in the user's tree, and installed from it.

use std::collections::{BTreeSet, HashMap};
use std::env::split_paths;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::user_tree::{Findings, UserTree};
use crate::environment::plan::Twin;
use crate::sys::paths::Canonical;
use crate::sys::permissions::is_executable;
use crate::text::listed;

/// Each takes two of the system's watches, of which a user may have as few as 8,192.
const MOST_WATCHED: usize = 500;

/// So many files of a folder tell whether it is a copy.
const SAMPLE: usize = 100;

/// The variables through which an interpreter finds installed code.
const LIBRARY_PATHS: [&str; 4] = ["PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB"];

/// What is here came with the system, and not from the user's tree.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// `sources` are the files that each commit should have its own version of.
pub fn detect(tree: &UserTree, sources: &[PathBuf], found: &mut Findings) {
    let mut twins = find_programs(tree, sources, found);
    for folder in LIBRARY_PATHS
        .iter()
        .flat_map(|name| outside_folders(tree, name))
    {
        for (copy, source) in copies_in(&folder, tree, sources) {
            for file in sources {
                if let Ok(inside) = file.strip_prefix(&source) {
                    twins.push(Twin::of(copy.iter().chain(inside).collect(), file));
                }
            }
        }
    }
    if !tree.means_users_tree() {
        twins.extend(
            sources
                .iter()
                .map(|file| Twin::of(tree.top.join(file), file)),
        );
    }
    // The plan is stored as JSON, which holds only text.
    twins.retain(|twin| twin.today.to_str().is_some());
    if twins.len() > MOST_WATCHED {
        // That a run reads none of the checkout cannot be told from a part of it.
        twins.retain(|twin| twin.tracked.is_some());
        twins.truncate(MOST_WATCHED);
    }
    found.plan.twins = twins;
}

/// Leads the project's programs in `PATH` into the checkout. Returns those that cannot be led.
fn find_programs(tree: &UserTree, sources: &[PathBuf], found: &mut Findings) -> Vec<Twin> {
    let by_stem: HashMap<&OsStr, &PathBuf> = sources
        .iter()
        .filter_map(|it| Some((it.file_stem()?, it)))
        .collect();
    let manifest = fs::read_to_string(tree.top.join("Cargo.toml")).unwrap_or_default();
    let installs = tree
        .probe
        .build
        .as_ref()
        .is_some_and(|it| it.contains("install"));
    let used = BTreeSet::from_iter(tree.programs().map(|(_, program)| program));
    let mut twins = Vec::new();
    let folders = outside_folders(tree, "PATH")
        .into_iter()
        .flat_map(fs::read_dir);
    for entry in folders.flatten().flatten() {
        let program = entry.path();
        let (Some(name), Some(stem)) = (program.file_name(), program.file_stem()) else {
            continue;
        };
        let namesake = by_stem.get(stem).map(|&file| file.clone());
        let copied = namesake
            .clone()
            .filter(|it| is_same_content(&program, &tree.top.join(it)));
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        let target = if is_link { tree.inside(&program) } else { None };
        let linked = target.filter(|it| {
            tree.tracked.contains(it)
                || tree.probe.build.is_some() && used.contains(&program) && !found.is_linked(it)
        });
        let is_named_as_project = namesake.is_some()
            || tree.top.ends_with(name)
            || manifest.contains(&format!("name = \"{}\"", name.display()));
        match linked.or(copied) {
            Some(file)
                if tree
                    .top
                    .join(&file)
                    .metadata()
                    .is_ok_and(|it| is_executable(&it)) =>
            {
                found
                    .plan
                    .programs
                    .entry(name.to_string_lossy().into())
                    .or_insert(file);
            }
            Some(file) => twins.push(Twin::of(program, &file)),
            None if is_named_as_project
                && used.contains(&program)
                && !installs
                && !sources.is_empty() =>
            {
                twins.push(Twin {
                    today: program,
                    tracked: None,
                });
            }
            None => {}
        }
    }
    if !found.plan.programs.is_empty() {
        let names = listed(found.plan.programs.keys());
        found.adapted.push(format!(
            "PATH has the checkout in place of the installed {names}."
        ));
    }
    twins
}

fn outside_folders(tree: &UserTree, variable: &str) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(split_paths(&tree.variable(variable).unwrap_or_default()));
    folders.retain(|folder| {
        let is_systems = folder
            .canonical()
            .is_ok_and(|real| SYSTEM_FOLDERS.iter().any(|it| real == Path::new(it)));
        folder.is_absolute() && tree.inside(folder).is_none() && !is_systems
    });
    folders
}

/// What `folder` holds of the `sources`, whatever the layout: each copy, and the file or folder of
/// the tree that it was made from.
pub fn copies_in(folder: &Path, tree: &UserTree, sources: &[PathBuf]) -> Vec<(PathBuf, PathBuf)> {
    let mut copies = Vec::new();
    for source in BTreeSet::from_iter(sources.iter().flat_map(|file| file.ancestors())) {
        let Some(copy) = source.file_name().map(|name| folder.join(name)) else {
            continue;
        };
        let original = tree.top.join(source);
        // What lies inside a Python package is installed with it, or is another project's code.
        if copy.exists()
            && !original.with_file_name("__init__.py").exists()
            && is_copy(&copy, &original)
        {
            copies.push((copy, source.into()));
        }
    }
    copies
}

/// A copy may be some commits old, so most of its files need only have their like in the original.
fn is_copy(copy: &Path, original: &Path) -> bool {
    let entries = WalkDir::new(copy)
        .into_iter()
        .filter_entry(|it| it.file_name() != "__pycache__");
    let files = entries
        .flatten()
        .filter(|it| !it.file_type().is_dir())
        .take(SAMPLE);
    let (mut count, mut alike, mut same) = (0, 0, 0);
    for file in files {
        let inside = file.path().strip_prefix(copy).unwrap_or(file.path());
        let like: PathBuf = original.iter().chain(inside).collect();
        count += 1;
        alike += usize::from(like.is_file());
        same += usize::from(is_same_content(file.path(), &like));
    }
    2 * alike >= count && (alike > 1 || same > 0)
}

fn is_same_content(one: &Path, other: &Path) -> bool {
    let size = |file: &Path| file.metadata().map_or(0, |found| found.len());
    size(one) > 0 && size(one) == size(other) && fs::read(one).ok() == fs::read(other).ok()
}
