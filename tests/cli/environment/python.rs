//! Python imports the project from the checkout, however it is installed.

use std::path::{Path, PathBuf};

use super::{CULPRIT, contents, path_with, project, search, sentences, steady, with_bug_file};
use crate::support::{Ran, Sandbox, have};

/// The package `calc`, in the folder that `layout` gives for each commit.
fn python_project(layout: impl Fn(usize) -> &'static str) -> Option<(Sandbox, Vec<String>)> {
    let ignored = ".venv\n__pycache__\n_version.py\n";
    have("python3").then(|| {
        project(ignored, |sandbox, n, is_bad| {
            sandbox.git(&["rm", "-rq", "--ignore-unmatch", "calc", "src"]);
            sandbox.write("pyproject.toml", "[project]\nname = 'calc'\n");
            let package = Path::new(layout(n)).join("calc/__init__.py");
            sandbox.write(package, format!("two = 2 + {}\n", u8::from(is_bad)));
            sandbox.write("tests/test_two.py", "import calc\nassert calc.two == 2\n");
        })
    })
}

/// Makes a virtual environment with the program `tester`, and returns its `site-packages`.
fn make_venv(sandbox: &Sandbox, venv: &Path) -> PathBuf {
    let arguments = ["-m", "venv", "--without-pip"];
    Ran::of(sandbox.command("python3").args(arguments).arg(venv)).expect(0);
    let python = venv.join("bin/python");
    sandbox.script(venv.join("bin/tester"), "");
    let run = "exec(open('tests/test_two.py').read())";
    let tester = format!("#!{}\n{run}\n", python.display());
    sandbox.write(venv.join("bin/tester"), tester);
    let mut versions = venv.join("lib").read_dir().unwrap();
    versions
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages")
}

/// As setuptools installs a flat project.
fn install_finder(sandbox: &Sandbox, site: &Path) {
    let finder = format!(
        "import importlib.util, sys
MAPPING = {{'calc': {:?}}}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)",
        sandbox.dir.join("calc")
    );
    sandbox.write(site.join("__editable___calc_finder.py"), finder);
    sandbox.write(site.join("calc.pth"), "import __editable___calc_finder");
}

fn install_path(sandbox: &Sandbox, site: &Path) {
    sandbox.write(
        site.join("calc.pth"),
        sandbox.dir.join("src").to_str().unwrap(),
    );
}

#[test]
fn an_editable_install_leads_into_the_checkout_also_where_the_layout_was_another() {
    let Some((sandbox, ids)) = python_project(|n| if n < 3 { "" } else { "src" }) else {
        return;
    };
    let venv = sandbox.dir.join(".venv");
    install_path(&sandbox, &make_venv(&sandbox, &venv));
    let result = search(&sandbox, &ids[0], &[".venv/bin/tester"]).blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted"),
        "Each checkout gets a copy of your virtual environment .venv.\n\
         Python uses the checkout in place of any installed calc."
    );
    // A first line cannot hold a space.
    let absolute = venv.join("bin/tester").display().to_string();
    search(&sandbox, &ids[0], &["--work-dir", "../a b", &absolute]).blames(&ids[CULPRIT]);
}

#[test]
fn an_install_in_the_checkout_leaves_the_active_environment_as_it_was() {
    let Some((sandbox, ids)) = python_project(|_| "") else {
        return;
    };
    let venv = sandbox.outside("venv");
    install_finder(&sandbox, &make_venv(&sandbox, &venv));
    let before = contents(&venv);
    let build = "python -c 'import sys; open(sys.prefix + \"/installed\", \"w\")'";
    // With -I, only the copy's own files can lead into the checkout.
    let arguments = ["--build", build, "--", "python", "-I", "tests/test_two.py"];
    let mut command = steady(&sandbox, &ids[0], &arguments);
    command.env("VIRTUAL_ENV", &venv);
    Ran::of(command.env("PATH", path_with(&venv.join("bin")))).blames(&ids[CULPRIT]);
    assert_eq!(contents(&venv), before);
}

#[test]
fn a_python_that_only_a_script_knows_of_imports_the_checkout_too() {
    type Install = fn(&Sandbox, &Path);
    let copy: Install = |sandbox, site| sandbox.write(site.join("calc/__init__.py"), "two = 3");
    for (layout, install) in [
        ("src", install_path as Install),
        ("", install_finder),
        ("src", copy),
    ] {
        let Some((sandbox, ids)) = python_project(|_| layout) else {
            return;
        };
        install(&sandbox, &make_venv(&sandbox, &sandbox.outside("venv")));
        search(&sandbox, &ids[0], &["$NOTES/venv/bin/tester"]).blames(&ids[CULPRIT]);
    }
}

#[test]
fn pythonpath_leads_into_the_checkout_which_has_the_generated_version() {
    let Some((sandbox, ids)) = python_project(|_| "src") else {
        return;
    };
    sandbox.write("src/calc/_version.py", "");
    let probe = "import calc._version; assert calc.two == 2";
    let mut command = steady(&sandbox, &ids[0], &["--", "python3", "-c", probe]);
    let ran = Ran::of(command.env("PYTHONPATH", sandbox.dir.join("src")));
    let adapted = sentences(&ran.blames(&ids[CULPRIT]), "adapted");
    assert!(adapted.contains("PYTHONPATH leads into") && adapted.contains("src/calc/_version.py"));
}

#[test]
fn an_import_from_the_users_tree_stops_the_search() {
    let Some((sandbox, ids)) = python_project(|_| "src") else {
        return;
    };
    let source = sandbox.dir.join("src");
    let probe = format!("import sys; sys.path.insert(0, {source:?}); import calc");
    let ran = search(&sandbox, &ids[0], &["--", "python3", "-c", &probe]).expect(7);
    ran.says("Python imported src/calc/__init__.py from your own tree");
}

#[test]
fn a_copy_in_any_layout_and_a_tree_of_links_are_passed_over_also_when_isolated() {
    type Install = fn(&Sandbox, &Path);
    let copy: Install = |sandbox, site| {
        sandbox.write(
            site.join("calc/__init__.py"),
            sandbox.read("python/calc/__init__.py"),
        );
    };
    let strict: Install = |sandbox, site| {
        let links = sandbox.dir.join("build/__editable__.calc");
        sandbox.write(site.join("__editable__.calc.pth"), links.to_str().unwrap());
    };
    for (layout, install) in [("python", copy), ("src", strict)] {
        let Some((sandbox, ids)) = python_project(|_| layout) else {
            return;
        };
        let venv = sandbox.outside("venv");
        install(&sandbox, &make_venv(&sandbox, &venv));
        let mut command = steady(&sandbox, &ids[0], &["python -I tests/test_two.py"]);
        Ran::of(command.env("PATH", path_with(&venv.join("bin")))).blames(&ids[CULPRIT]);
    }
}

#[test]
fn requirements_count_only_if_the_user_has_installed_them() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = project(".venv\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        sandbox.write("requirements.txt", format!("Some-Tool=={n}\n"));
        sandbox.write("maint/requirements.txt", format!("Some-Tool=={n}\n"));
    });
    let site = make_venv(&sandbox, &sandbox.dir.join(".venv"));
    let offline = [
        "--env",
        "PIP_NO_INDEX=1",
        "--env",
        "UV_OFFLINE=1",
        "test ! -e bug",
    ];
    search(&sandbox, &ids[0], &offline).blames(&ids[CULPRIT]);

    sandbox.write(site.join("some_tool-6.dist-info/METADATA"), "");
    let result = search(&sandbox, &ids[0], &offline).json();
    assert_eq!(result["verdict"], "inconclusive");
    assert!(sentences(&result, "warnings").contains("--pin requirements.txt"));
}

#[test]
fn a_python_lock_that_the_user_ignores_is_tried_and_need_not_install() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = project(".venv\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        let version = if n < 2 { 1 } else { 2 };
        let lock = format!("[[package]]\nname = \"tool\"\nversion = \"{version}\"\n");
        sandbox.write("poetry.lock", lock);
    });
    let site = make_venv(&sandbox, &sandbox.dir.join(".venv"));
    sandbox.write(site.join("tool-3.dist-info/METADATA"), "");
    sandbox.write(site.join("tool.py"), "");
    let poetry = "echo >>$NOTES/installs; rm .venv/lib/*/site-packages/tool.py; exit 1";
    sandbox.script("../bin/poetry", poetry);
    let probe = ".venv/bin/python -c 'import tool' || exit 125; test ! -e bug";
    let mut command = steady(&sandbox, &ids[0], &[probe]);
    Ran::of(command.env("PATH", path_with(&sandbox.outside("bin")))).blames(&ids[CULPRIT]);
    assert_eq!(sandbox.read("../installs"), "\n");
}

#[test]
fn without_a_virtual_environment_a_build_installs_into_one_of_the_checkout() {
    let Some((sandbox, ids)) = python_project(|_| "src") else {
        return;
    };
    // The tests themselves may run in a virtual environment.
    let base = ["-c", "import sys; print(sys.base_prefix, end='')"];
    let base = Ran::of(sandbox.command("python3").args(base)).stdout;
    let path = format!("{base}/bin:{}", std::env::var("PATH").unwrap());
    let ask = "import site; print(site.getusersitepackages(), end='')";
    let mut python = sandbox.command("python3");
    python.env("PYTHONUSERBASE", sandbox.outside("user"));
    python.env("PATH", &path);
    let site = String::from_utf8(python.args(["-c", ask]).output().unwrap().stdout).unwrap();
    install_path(&sandbox, site.as_ref());
    let before = contents(&sandbox.outside("user"));

    let build = "python3 -c 'import os, sys; assert sys.prefix.startswith(os.getcwd())'";
    let probe = "PYTHONPATH=tests python3 tests/test_two.py";
    let mut command = steady(&sandbox, &ids[0], &["--build", build, probe]);
    command.env("PATH", path).env_remove("VIRTUAL_ENV");
    Ran::of(command.env("PYTHONUSERBASE", sandbox.outside("user"))).blames(&ids[CULPRIT]);
    assert_eq!(contents(&sandbox.outside("user")), before);
}

#[test]
fn an_installed_command_calls_the_function_that_each_commit_names() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = project("__pycache__\n_calc_version.py\n", |sandbox, n, is_bad| {
        let function = if n <= CULPRIT { "main" } else { "start" };
        let manifest = format!("[project]\nscripts.calc = 'calc:{function}'\n");
        sandbox.write("pyproject.toml", manifest);
        let status = u8::from(is_bad);
        let code = format!("import _calc_version\ndef {function}(): return {status}\n");
        sandbox.write("calc.py", code);
    });
    sandbox.write("_calc_version.py", "");
    let venv = sandbox.outside("venv");
    let site = make_venv(&sandbox, &venv);
    sandbox.write(site.join("calc.pth"), sandbox.dir.to_str().unwrap());
    // As `../venv/bin/pip` writes it.
    let python = sandbox.dir.join("../venv/bin/python");
    let call = "from calc import start\nif __name__ == '__main__':\n    sys.exit(start())\n";
    let script = format!("#!{}\nimport sys\n{call}", python.display());
    sandbox.script(venv.join("bin/calc"), "");
    sandbox.write(venv.join("bin/calc"), &script);
    let mut command = steady(&sandbox, &ids[0], &["--", "calc"]);
    Ran::of(command.env("PATH", path_with(&venv.join("bin")))).blames(&ids[CULPRIT]);
    assert_eq!(sandbox.read(venv.join("bin/calc")), script);
}
