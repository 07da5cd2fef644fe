//! Finding a Python project's packages, virtual environments and generated files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::findings::{Findings, UserTree, listed};
use crate::environment::{Link, LinkKind, Package};
use crate::sys::paths::{Canonical, from_bytes, has_folder, spellings, to_text};
use crate::sys::process;
use crate::workers::probe_setup::uncommitted::is_test;

const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// What lies beside a project's packages, and is not installed with them.
const NOT_PACKAGES: [&str; 16] = [
    "benchmarks",
    "bin",
    "build",
    "doc",
    "docs",
    "example",
    "examples",
    "manage",
    "noxfile",
    "scripts",
    "setup",
    "tasks",
    "testing",
    "tools",
    "utils",
    "versioneer",
];

pub fn detect(tree: &UserTree, has_setup: bool, found: &mut Findings) {
    let is_project_file = |path: &&PathBuf| PROJECT_FILES.iter().any(|name| path.ends_with(name));
    let projects = tree.tracked.iter().filter(is_project_file);
    let projects = projects.filter_map(|file| file.parent());
    let projects = BTreeSet::from_iter(projects.filter(|folder| !is_test(folder)));

    let may_install = has_setup || tree.probe.build.is_some() || tree.installs();
    let has_venv = link_venvs(tree, has_setup, may_install && !projects.is_empty(), found);
    if projects.is_empty() && !has_venv {
        return;
    }
    let packages = projects.iter().flat_map(|it| packages_of(tree, it));
    let packages = Vec::from_iter(packages);
    // Projects further down are mostly examples, which nobody has installed.
    let depth = |package: &Package| package.project.iter().count();
    if let Some(outermost) = packages.iter().map(depth).min() {
        let named = packages.iter().filter(|it| depth(it) == outermost);
        let names = listed(named.map(|package| &package.name));
        let note = format!("Python uses the checkout in place of any installed {names}.");
        found.adapted.push(note);
    }
    found.plan.python = Some(packages);
    if !has_setup {
        link_generated_files(tree, found);
    }

    let says = |text: &str| tree.mentions.iter().any(|word| word.path.contains(text));
    if !has_venv && tree.installs() && says("pip") && !says("venv") {
        found.warnings.push(
            "No virtual environment is active, so pip installs each commit into your own Python, \
             where it stays. Activate one, and each checkout gets a copy to install into."
                .into(),
        );
    }
}

/// A project with a `src` folder has its packages there and nowhere else.
fn packages_of(tree: &UserTree, project: &Path) -> Vec<Package> {
    let in_layout = |layout: &str| {
        let folder = project.join(layout);
        let names = tree.tracked.iter().filter_map(|file| {
            let inside = to_text(file.strip_prefix(&folder).ok()?);
            let name = (inside.strip_suffix("/__init__.py")).or(inside.strip_suffix(".py"))?;
            Some(name.to_owned()).filter(|name| !name.contains(['/', '-', '.']))
        });
        let mut names = BTreeSet::from_iter(names);
        // Then the folder is itself a package.
        if names.contains("__init__") && !layout.is_empty() {
            names.clear();
        }
        names.retain(|name| {
            !(name.starts_with("__") || is_test(name.as_ref()) || NOT_PACKAGES.contains(&&**name))
        });
        Vec::from_iter(names.into_iter().map(|name| Package {
            name,
            project: project.into(),
            layout: layout.into(),
        }))
    };
    let mut layouts = ["src", "", "lib"].into_iter().map(in_layout);
    layouts.find(|found| !found.is_empty()).unwrap_or_default()
}

/// Returns whether any is copied. One outside the tree is copied only if it leads into the tree,
/// or `is_at_risk` of being installed into.
fn link_venvs(tree: &UserTree, has_setup: bool, is_at_risk: bool, found: &mut Findings) -> bool {
    let active = active_venv(tree);
    let named = tree.mentions.iter().filter(|word| has_folder(&word.path));
    let named = named.map(|word| tree.here.join(&word.path));
    let named = named.filter_map(|path| venv_of(&path));
    let of_uv = tree.variable("UV_PROJECT_ENVIRONMENT").map(PathBuf::from);
    let usual = [tree.top, &tree.here].map(|it| [it.join(".venv"), it.join("venv")]);
    let others = usual.into_iter().flatten().chain(named);
    let others = others.chain(of_uv.map(|path| tree.here.join(path)));
    // `--setup` makes its own in the tree.
    let others = others.filter(|venv| !(has_setup && venv.starts_with(tree.top)));

    let mut seen = Vec::new();
    let mut has_venv = false;
    for venv in active.clone().into_iter().chain(others) {
        let real = venv.canonical().unwrap_or_default();
        let inside = tree.repo.path_from_top(&venv);
        let is_new = !seen.contains(&(real.clone(), inside.clone()));
        if !is_new || !is_venv(&venv) || tree.top.starts_with(&real) {
            continue;
        }
        seen.push((real.clone(), inside.clone()));
        let is_active = active.as_ref() == Some(&venv);
        let kind = LinkKind::Venv { is_active };
        let name = match inside {
            Some(path) if !tree.untracked.iter().any(|outer| path.starts_with(outer)) => continue,
            Some(path) => {
                // One that `--link` names needs its variables all the same.
                found.plan.links.retain(|link| link.path != path);
                found.link(&path, kind);
                path
            }
            None if is_at_risk || leads_into(&real, tree.top) => {
                found.plan.links.push(Link {
                    path: format!(".culprit-venv-{}", seen.len()).into(),
                    outside: Some(real),
                    kind,
                });
                venv.file_name().unwrap_or_default().into()
            }
            None => continue,
        };
        has_venv = true;
        found.adapted.push(format!(
            "Each checkout gets a copy of your virtual environment {}.",
            name.display()
        ));
    }
    has_venv
}

/// The one that is activated, whose programs are first in `PATH`, or that a manager would choose.
fn active_venv(tree: &UserTree) -> Option<PathBuf> {
    let activated = tree.variable("VIRTUAL_ENV").map(|it| tree.here.join(it));
    activated.filter(|venv| is_venv(venv)).or_else(|| {
        tree.programs().find_map(|(name, program)| {
            // In a checkout they would make a new, empty one, since they go by the folder's path.
            let question = match name {
                "poetry" => &["env", "info", "--path"][..],
                "pipenv" => &["--venv"],
                _ => return venv_of(&program),
            };
            let mut command = Command::new(program);
            let asked = process::output(command.args(question).current_dir(&tree.here)).ok()?;
            (asked.status.success()).then(|| from_bytes(asked.stdout.trim_ascii()))
        })
    })
}

/// The virtual environment that `program` belongs to.
fn venv_of(program: &Path) -> Option<PathBuf> {
    let venv = program.parent()?.parent()?;
    is_venv(venv).then(|| venv.into())
}

fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

/// Whether anything in the tree at `top` is installed editable.
fn leads_into(venv: &Path, top: &Path) -> bool {
    let venv = glob::Pattern::escape(&to_text(venv));
    let sites = ["lib/*/site-packages", "Lib/site-packages"];
    let patterns = sites.map(|site| {
        ["*.pth", "*.dist-info/direct_url.json"].map(|file| format!("{venv}/{site}/{file}"))
    });
    let files = patterns.iter().flatten().flat_map(|it| glob::glob(it));
    let mut texts = files.flatten().flatten().flat_map(fs::read_to_string);
    let tops = spellings(top).into_iter().flat_map(String::from_utf8);
    let tops = Vec::from_iter(tops.flat_map(|top| [top.replace(' ', "%20"), top]));
    texts.any(|text| tops.iter().any(|top| text.contains(top)))
}

/// Installing a project writes its version and its metadata among its sources. It may also compile
/// modules there, and those belong to one commit.
fn link_generated_files(tree: &UserTree, found: &mut Findings) {
    let mut copied = Vec::new();
    let mut compiled = None;
    for path in &tree.untracked {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_in_package = || tree.top.join(path).with_file_name("__init__.py").exists();
        let is_version = name.ends_with(".py")
            && matches!(
                name.replace('_', "").as_str(),
                "version.py" | "scmversion.py"
            )
            && is_in_package();
        if (is_version || name.ends_with(".egg-info")) && found.link(path, LinkKind::Found) {
            copied.push(path.display());
        } else if (name.ends_with(".so") || name.ends_with(".pyd"))
            && is_in_package()
            && !found.is_linked(path)
        {
            compiled.get_or_insert(path.display());
        }
    }
    if !copied.is_empty() {
        let names = listed(copied);
        (found.adapted).push(format!(
            "Each checkout gets a copy of the generated {names}."
        ));
    }
    if let Some(module) = compiled.filter(|_| tree.probe.build.is_none() && !tree.installs()) {
        found.warnings.push(format!(
            "{module} was compiled in your tree, and no checkout has it. If the probe needs it, \
             build it for each commit, as with --build 'pip install -e .'"
        ));
    }
}
