//! How each checkout of `deps` gets its packages, in an environment that is not the user's.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ends::Language;
use crate::environment::{EnvironmentPlan, Link, LinkKind, Setup};
use crate::inside::packages::tools::{Tool, Tools};
use crate::sys::paths::to_text;

/// Installs a Node project's packages, unless `--setup` says how.
const NPM_CI: &str = "npm ci --no-audit --no-fund";

/// Makes `plan` install the lock file in `folder`, in place of copying what the user has installed.
/// `empty_venv` is where an empty virtual environment is or will be.
pub fn adapt(
    plan: &mut EnvironmentPlan,
    tools: &Tools,
    (language, folder): (Language, &Path),
    is_package: bool,
    empty_venv: &Path,
) {
    plan.locks.clear();
    let own = plan.setup.take();
    let mut steps = Vec::from_iter(own.iter().map(|setup| format!("(\n{}\n)", setup.command)));
    let enter = format!("cd {}", in_checkout(folder));
    match language {
        // Cargo fetches what the lock file names when the probe builds.
        Language::Rust => steps.clear(),
        Language::Node => {
            plan.links.retain(|link| {
                link.kind != LinkKind::Found || !link.path.ends_with("node_modules")
            });
            if steps.is_empty() {
                steps.extend([enter, NPM_CI.into()]);
            }
        }
        Language::Python => {
            let venv = replace_venvs(plan, folder, empty_venv);
            let no_index = if tools.has_no_index {
                " --no-index"
            } else {
                ""
            };
            let install = format!("uv pip install{no_index} --python {}", in_checkout(&venv));
            steps.extend([enter, format!("{install} -r {}", language.lock().1)]);
            if is_package {
                steps.push(format!("{install} --no-deps -e ."));
            }
        }
    }
    plan.setup = own;
    if !steps.is_empty() {
        plan.setup = Some(Setup {
            command: steps.join(" && "),
            keys: Vec::new(),
            has_usual_keys: true,
            context: format!("{:?} {:?}", tools.venv, plan.setup),
        });
    }
}

/// Gives checkouts a copy of the empty environment, where the probe expects the user's. Returns
/// that path.
fn replace_venvs(plan: &mut EnvironmentPlan, folder: &Path, empty_venv: &Path) -> PathBuf {
    let in_tree = plan
        .links
        .iter()
        .find(|link| link.is_venv() && link.outside.is_none());
    let path = in_tree.map_or(folder.join(".venv"), |link| link.path.clone());
    plan.links.retain(|link| !link.is_venv());
    plan.links.push(Link {
        path: path.clone(),
        outside: Some(empty_venv.into()),
        kind: LinkKind::Venv { is_active: true },
    });
    plan.moves_variables = true;
    path
}

pub fn create_venv(tools: &Tools, folder: &Path, venv: &Path) -> Result<()> {
    if !venv.join("pyvenv.cfg").is_file() {
        tools.run(
            Tool::Uv,
            folder,
            ["venv".as_ref(), "--quiet".as_ref(), venv.as_os_str()],
        )?;
    }
    Ok(())
}

/// A word for the shell.
fn in_checkout(path: &Path) -> String {
    format!(
        "\"$CULPRIT_WORKTREE\"/{}",
        shell_words::quote(&to_text(path))
    )
}
