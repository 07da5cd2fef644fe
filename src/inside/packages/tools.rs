//! Running the ecosystems' own resolvers, and telling a conflict from a failed download.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use regex::regex;

use crate::sys::{process, secrets};
use crate::text::{decode, without_colours};

/// A resolver's reasoning can fill pages.
const LONGEST_COMPLAINT: usize = 600;

/// The packages that were asked for do not go together.
#[derive(Debug, thiserror::Error)]
#[error("{}", shortened(.0))]
pub struct Conflict(pub String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Uv,
    Poetry,
    Npm,
    Cargo,
}

impl Tool {
    /// Its name, and how to get it.
    fn program(self) -> (&'static str, &'static str) {
        match self {
            Self::Uv => (
                "uv",
                "Install it with `pipx install uv` or `pip install uv`",
            ),
            Self::Poetry => ("poetry", "Install version 2 with `pipx install poetry`"),
            Self::Npm => (
                "npm",
                "Install Node.js, which has it, from https://nodejs.org",
            ),
            Self::Cargo => (
                "cargo",
                "Install Rust, which has it, from https://rustup.rs",
            ),
        }
    }

    pub fn find(self) -> Result<PathBuf> {
        let (name, remedy) = self.program();
        let found = which::which(name).ok();
        found.with_context(|| {
            format!("{name} resolves these packages, and is not in PATH. {remedy}")
        })
    }

    /// Whether it gave up over the packages themselves, and not over the network or the machine.
    fn is_conflict(self, complaint: &str) -> bool {
        let signs: &[&str] = match self {
            Self::Uv => &["No solution found", "Failed to build"],
            Self::Poetry => &["version solving failed"],
            Self::Npm => &["ERESOLVE", "ETARGET", "EBADPLATFORM"],
            Self::Cargo => &["failed to select a version"],
        };
        signs.iter().any(|sign| complaint.contains(sign))
    }
}

/// The settings under which resolvers run.
#[derive(Clone, Default)]
pub struct Tools {
    /// Those of `--env`, and pip's registry settings as uv reads them.
    pub variables: BTreeMap<String, String>,
    /// Whether pip is set to use no index. uv has no variable for that.
    pub has_no_index: bool,
    /// The user's virtual environment, whose Python the packages must fit.
    pub venv: Option<PathBuf>,
}

impl Tools {
    /// `folder` is that of the project in the user's own tree.
    pub fn new(variables: &BTreeMap<String, String>, folder: &Path) -> Self {
        let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        let mut venvs = active
            .into_iter()
            .chain([".venv", "venv"].map(|it| folder.join(it)));
        Self {
            variables: variables.clone(),
            has_no_index: false,
            venv: venvs.find(|venv| venv.join("pyvenv.cfg").is_file()),
        }
    }

    /// uv reads none of pip's settings, so it is given those that it has none of its own for.
    pub fn adopt_pips_registries(&mut self) {
        let list = duct::cmd!("python3", "-m", "pip", "config", "list");
        let listed = process::run(&list).map(|it| it.stdout).unwrap_or_default();
        let listed = decode(&listed);
        let mut settings = BTreeMap::new();
        for found in regex!(r"(?m)^(?:global|install)\.([\w-]+)='(.*)'").captures_iter(&listed) {
            let name = format!("PIP_{}", found[1].to_uppercase().replace('-', "_"));
            settings.insert(name, found[2].replace("\\n", " "));
        }
        let inherited = std::env::vars_os();
        settings.extend(
            inherited
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
        settings.extend(self.variables.clone());
        if ["UV_DEFAULT_INDEX", "UV_INDEX_URL"]
            .iter()
            .any(|it| settings.contains_key(*it))
        {
            return;
        }
        let names = [
            ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", " "),
            ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", " "),
            ("PIP_FIND_LINKS", "UV_FIND_LINKS", ","),
            ("PIP_CERT", "SSL_CERT_FILE", " "),
        ];
        for (pips, uvs, separator) in names {
            let values = settings
                .get(pips)
                .map_or("", String::as_str)
                .split_whitespace();
            // pip passes over a folder that is missing, where uv would stop.
            let values =
                Vec::from_iter(values.filter(|it| it.contains("://") || Path::new(it).exists()));
            if !values.is_empty() && !settings.contains_key(uvs) {
                self.variables.insert(uvs.into(), values.join(separator));
            }
        }
        let no_index = settings.get("PIP_NO_INDEX").map(|it| it.to_lowercase());
        self.has_no_index = matches!(no_index.as_deref(), Some("1" | "true" | "yes" | "on"));
    }

    /// Returns what the tool printed. The error is a [`Conflict`] if the packages are at fault.
    pub fn run(
        &self,
        tool: Tool,
        folder: &Path,
        arguments: impl IntoIterator<Item: Into<OsString>>,
    ) -> Result<String> {
        let mut command = duct::cmd(tool.find()?, arguments).dir(folder);
        for (name, value) in &self.variables {
            command = command.env(name, value);
        }
        // These would keep uv from writing a lock file.
        for name in ["UV_FROZEN", "UV_LOCKED"] {
            command = command.env_remove(name);
        }
        if let Some(venv) = &self.venv {
            command = command.env("UV_PYTHON", venv);
        }
        command = command.env("POETRY_VIRTUALENVS_CREATE", "false");
        let name = tool.program().0;
        let output = process::run(&command).with_context(|| format!("cannot run {name}"))?;
        tracing::debug!(?folder, status = output.status.code(), "{name}");
        if output.status.success() {
            return Ok(decode(&output.stdout).into_owned());
        }
        let complaint = one_line(&decode(&[output.stderr, output.stdout].concat()));
        if tool.is_conflict(&complaint) {
            bail!(Conflict(complaint));
        }
        bail!("{name} failed: {}", shortened(&complaint))
    }
}

/// Without npm's labels, and without the credentials that an address may hold.
fn one_line(complaint: &str) -> String {
    let plain = without_colours(complaint);
    let masked = secrets::mask(&plain);
    let lines = masked.lines().filter(|line| !line.starts_with("npm warn"));
    let words = lines.flat_map(|line| line.trim_start_matches("npm error").split_whitespace());
    Vec::from_iter(words).join(" ")
}

fn shortened(complaint: &str) -> String {
    crate::output::document::shorten(complaint.trim_end_matches('.'), LONGEST_COMPLAINT)
}
