//! Having the project's installed commands call what each commit says that they should.
//!
//! An installer writes a command as a script that imports one function. The user's scripts name
//! today's functions, which an older commit may lack.

use std::fs;
use std::path::Path;

use anyhow::Result;
use regex::regex;

use crate::sys::files::write_atomically;
use crate::sys::permissions::set_executable;
use crate::text::decode;

pub const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// Rewrites the scripts in `venv`, a copy, by the project in the folder `project` of a checkout.
pub fn fit_scripts(venv: &Path, project: &Path) -> Result<()> {
    for file in PROJECT_FILES {
        let manifest = fs::read(project.join(file)).unwrap_or_default();
        let entry = regex!(
            r#"(?:scripts\.["']?)?(\w[\w.-]*)["']? *= *["']?([a-zA-Z_][\w.]*):([a-zA-Z_][\w.]*)"#
        );
        for entry in entry.captures_iter(&decode(&manifest)) {
            let (_, [name, module, function]) = entry.extract();
            let path = venv.join("bin").join(name);
            let script = fs::read_to_string(&path).unwrap_or_default();
            if let Some(fitted) = calling(&script, module, function).filter(|it| *it != script) {
                write_atomically(&path, fitted.as_bytes())?;
                set_executable(&path, true)?;
            }
        }
    }
    Ok(())
}

/// `None` if the script is not as pip and uv write them.
fn calling(script: &str, module: &str, function: &str) -> Option<String> {
    let parts =
        regex!(r"(?s)^(.*\n)from \S+ import \w+(\nif __name__.*sys\.exit\()[\w.]+(\(\)\)\s*)$");
    let (_, [head, middle, end]) = parts.captures(script)?.extract();
    let name = function.split('.').next()?;
    Some(format!(
        "{head}from {module} import {name}{middle}{function}{end}"
    ))
}
