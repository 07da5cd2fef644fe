//! Finding a Python project's packages, virtual environments and generated files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::regex;

use super::installed::copies_in;
use super::user_tree::{Findings, UserTree};
use crate::environment::lock_files::python_name;
use crate::environment::plan::{Link, LinkKind, Lock, Package};
use crate::environment::python_imports::site_folders;
use crate::environment::python_scripts::PROJECT_FILES;
use crate::probe::Role;
use crate::repo::tree_files::is_test;
use crate::sys::paths::{Canonical, bare_name, from_bytes, has_folder, spellings, to_text};
use crate::sys::process;
use crate::text::{decode, listed};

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

/// Prints a Python's own path and then its folders of packages, unless it is a virtual environment.
const QUESTION: &str = "import site, sys
if sys.prefix == sys.base_prefix and sys.version_info >= (3, 7):
    print('\\n'.join([sys.executable, site.getusersitepackages()] + site.getsitepackages()))";

/// `sources` are the files that differ between the ends. With `may_install`, something besides the
/// build and the probe may install packages.
pub fn detect(
    tree: &UserTree,
    sources: &[PathBuf],
    has_setup: bool,
    may_install: bool,
    found: &mut Findings,
) {
    let is_project_file = |path: &&PathBuf| PROJECT_FILES.iter().any(|name| path.ends_with(name));
    let projects = tree.tracked.iter().filter(is_project_file);
    let projects = projects.filter_map(|file| file.parent());
    let projects = BTreeSet::from_iter(projects.filter(|folder| !is_test(folder)));
    let mut packages = Vec::from_iter(projects.iter().flat_map(|it| packages_of(tree, it)));

    let is_python = !projects.is_empty() || tree.here.join("requirements.txt").exists();
    let is_at_risk = is_python && (may_install || tree.probe.build.is_some() || tree.installs());
    // An environment outside the tree is the user's own unless it has the project, or may get it.
    let (mut all_sites, mut is_installed) = (Vec::new(), false);
    let mut needs_own = |sites: &[PathBuf]| {
        all_sites.extend_from_slice(sites);
        let copies = sites.iter().flat_map(|site| copies_in(site, tree, sources));
        for (copy, source) in copies {
            let name = to_text(copy.file_stem().unwrap_or_default().as_ref());
            if packages.iter().all(|package| package.name != name) {
                let (project, layout) = (source.with_file_name(""), String::new());
                packages.push(Package {
                    name,
                    project,
                    layout,
                });
            }
        }
        let has = |package: &Package| sites.iter().any(|site| site.join(&package.name).exists());
        let has_project = packages.iter().any(has) || leads_into(sites, tree.top);
        is_installed |= has_project;
        is_at_risk || has_project
    };
    let active = active_venv(tree);
    let has_venv = link_venvs(tree, active.as_deref(), has_setup, &mut needs_own, found);
    if is_python
        && active.is_none()
        && let Some((python, sites)) = plain_python(tree, has_venv)
        && needs_own(&sites)
    {
        found.adapted.push(format!(
            "Each checkout gets a virtual environment on top of {}.",
            python.display()
        ));
        found.plan.links.push(Link {
            path: ".culprit-python".into(),
            outside: Some(python),
            kind: LinkKind::Layer,
        });
    }
    found.python_sites = all_sites;
    if !is_python && !has_venv {
        return;
    }
    // Projects further down are mostly examples, which nobody has installed.
    let depth = |package: &Package| package.project.iter().count();
    if let Some(outermost) = packages.iter().map(depth).min()
        && is_installed
    {
        let named = packages.iter().filter(|it| depth(it) == outermost);
        let mut names = Vec::from_iter(named.map(|package| &package.name));
        // Scripts and folders of tests lie beside the package, and are not worth naming.
        let installed = installed_packages(&found.python_sites);
        let is_listed = |name: &&String| installed.contains_key(&python_name(name));
        if names.iter().any(is_listed) {
            names.retain(is_listed);
        }
        let names = listed(names);
        let note = format!("Python uses the checkout in place of any installed {names}.");
        found.adapted.push(note);
    }
    found.plan.python = Some(packages);
    if !has_setup {
        link_generated_files(tree, found);
    }
}

/// The Python that the commands would run and its folders of packages, if it is no virtual
/// environment. If the tree `has_venv`, commands that name no Python are taken to use that.
fn plain_python(tree: &UserTree, has_venv: bool) -> Option<(PathBuf, Vec<PathBuf>)> {
    let programs = tree
        .mentions
        .iter()
        .filter(|word| word.role == Role::Program);
    let mut names = Vec::new();
    for word in programs {
        let name = bare_name(&word.path);
        for tool in ["python", "pip", "pytest"] {
            if let Some(version) = name.strip_prefix(tool)
                && version.chars().all(|c| c == '.' || c.is_ascii_digit())
            {
                let python = Path::new(&word.path).with_file_name(format!("python{version}"));
                names.push(python);
            }
        }
    }
    if !has_venv || !names.is_empty() {
        names.extend(["python3", "python"].map(PathBuf::from));
    }
    let find = |name: &PathBuf| which::which_in(name, tree.variable("PATH"), &tree.here).ok();
    let command = duct::cmd!(names.iter().find_map(find)?, "-B", "-c", QUESTION);
    let answer = process::run(&command.dir(&tree.here)).ok()?;
    let answer = String::from_utf8_lossy(&answer.stdout);
    let mut paths = answer.lines().map(PathBuf::from);
    Some((
        paths.next().filter(|python| python.is_file())?,
        paths.collect(),
    ))
}

/// The version of each package in these folders, by name.
pub fn installed_packages(sites: &[PathBuf]) -> BTreeMap<String, String> {
    let mut packages = BTreeMap::new();
    for entry in sites.iter().flat_map(fs::read_dir).flatten().flatten() {
        let record = regex!(r"^([^-]+)-([^-]+)(?:-.*)?\.(?:dist|egg)-info$");
        if let Some(found) = record.captures(&entry.file_name().to_string_lossy()) {
            packages.insert(python_name(&found[1]), found[2].to_owned());
        }
    }
    packages
}

/// Whether the user's packages were installed from this lock, as far as its folder and names tell.
/// Projects also list the tools of their maintainers.
pub fn is_installed_from(lock: &Lock, tree: &UserTree, sites: &[PathBuf]) -> bool {
    let folder = tree.top.join(&lock.folder);
    if !tree.here.starts_with(&folder)
        && !PROJECT_FILES.iter().any(|name| folder.join(name).exists())
    {
        return false;
    }
    if lock.files().any(|file| !file.ends_with("requirements.txt")) {
        return true;
    }
    let installed = installed_packages(sites);
    let text = fs::read(folder.join("requirements.txt")).unwrap_or_default();
    let text = decode(&text);
    let wanted = Vec::from_iter(
        regex!(r"(?m)^\w[\w.-]*")
            .find_iter(&text)
            .map(|it| python_name(it.as_str())),
    );
    2 * wanted
        .iter()
        .filter(|name| installed.contains_key(*name))
        .count()
        >= wanted.len()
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

/// Returns whether any is copied. One outside the tree is copied only if it `needs_own`, which is
/// given its folders of packages.
fn link_venvs(
    tree: &UserTree,
    active: Option<&Path>,
    has_setup: bool,
    needs_own: &mut dyn FnMut(&[PathBuf]) -> bool,
    found: &mut Findings,
) -> bool {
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
    for venv in active.map(Path::to_owned).into_iter().chain(others) {
        let real = venv.canonical().unwrap_or_default();
        let inside = tree.repo.path_from_top(&venv);
        let is_new = !seen.contains(&(real.clone(), inside.clone()));
        if !is_new || !is_venv(&venv) || tree.top.starts_with(&real) {
            continue;
        }
        seen.push((real.clone(), inside.clone()));
        let is_active = active == Some(&venv);
        let is_needed = needs_own(&site_folders(&real));
        let kind = LinkKind::Venv { is_active };
        let name = match inside {
            Some(path) if !tree.untracked.iter().any(|outer| path.starts_with(outer)) => continue,
            Some(path) => {
                // One that `--link` names needs its variables all the same.
                found.plan.links.retain(|link| link.path != path);
                found.link(&path, kind);
                path
            }
            None if is_needed => {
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
            let asked = process::run(&duct::cmd(program, question).dir(&tree.here)).ok()?;
            asked
                .status
                .success()
                .then(|| from_bytes(asked.stdout.trim_ascii()))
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
fn leads_into(sites: &[PathBuf], top: &Path) -> bool {
    let sites = sites
        .iter()
        .map(|site| glob::Pattern::escape(&to_text(site)));
    let patterns = sites
        .map(|site| ["*.pth", "*.dist-info/direct_url.json"].map(|file| format!("{site}/{file}")));
    let files = patterns.flatten().flat_map(|it| glob::glob(&it));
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
        let beside = |name: &&str| tree.top.join(path).with_file_name(name).exists();
        let is_version = regex!(r"version_*\.py$").is_match(&name)
            && (is_in_package()
                || PROJECT_FILES.iter().any(beside)
                || path.parent() == Some("src".as_ref()));
        if (is_version || name.ends_with(".egg-info")) && found.link(path, LinkKind::Found) {
            copied.push(path.display());
        } else if (name.ends_with(".so") || name.ends_with(".pyd"))
            && is_in_package()
            && !found.is_linked(path)
        {
            compiled.get_or_insert(path);
        }
    }
    if !copied.is_empty() {
        let names = listed(copied);
        found.adapted.push(format!(
            "Each checkout gets a copy of the generated {names}."
        ));
    }
    if let Some(module) = compiled.filter(|_| tree.probe.build.is_none() && !tree.installs()) {
        let is_project = |it: &&Path| {
            PROJECT_FILES
                .iter()
                .any(|file| tree.top.join(it).join(file).exists())
        };
        found.plan.compiled_project = module.ancestors().find(is_project).map(Into::into);
        found.plan.compiled_module = Some(module.into());
    }
}
