//! From what `--good` and `--bad` name to the lock file of each end.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use regex::regex;

use crate::inside::packages::tools::{Tool, Tools};
use crate::inside::packages::{Format, cargo, npm};
use crate::repo::Repo;
use crate::sys::files::{read_at_most, remove_all};
use crate::text::decode;

/// Far above the lock file of any project.
const LARGEST_LOCK: u64 = 64 << 20;

pub enum When {
    Today,
    /// In RFC 3339.
    Time(String),
    Lock(Format, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Python,
    Node,
    Rust,
}

impl Language {
    const ALL: [Self; 3] = [Self::Python, Self::Node, Self::Rust];

    fn of(format: Format) -> Self {
        match format {
            Format::Requirements | Format::Uv | Format::Poetry => Self::Python,
            Format::Npm => Self::Node,
            Format::Cargo => Self::Rust,
        }
    }

    /// The format that the ends are written in, and the file.
    pub fn lock(self) -> (Format, &'static str) {
        match self {
            Self::Python => (Format::Requirements, ".culprit-requirements.txt"),
            Self::Node => (Format::Npm, "package-lock.json"),
            Self::Rust => (Format::Cargo, "Cargo.lock"),
        }
    }

    fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Python => &[
                "pyproject.toml",
                "setup.py",
                "requirements.txt",
                "requirements.in",
            ],
            Self::Node => &["package.json"],
            Self::Rust => &["Cargo.toml"],
        }
    }

    fn programs(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["python", "python3", "pytest", "uv"],
            Self::Node => &["node", "npm", "npx", "jest", "vitest", "mocha", "tsc"],
            Self::Rust => &["cargo"],
        }
    }

    /// The project that the user stands in, from the top. In a workspace it is the whole of that.
    fn folder(self, top: &Path, here: &Path) -> Option<PathBuf> {
        let mut projects = here.ancestors().filter(|folder| {
            let mut manifests = self.manifests().iter();
            manifests.any(|name| top.join(folder).join(name).is_file())
        });
        let nearest = projects.next()?;
        let has_own_lock = top.join(nearest).join(self.lock().1).is_file();
        let workspace = projects.find(|folder| {
            let manifest = fs::read_to_string(top.join(folder).join(self.manifests()[0]));
            manifest
                .is_ok_and(|text| text.contains("[workspace") || text.contains("\"workspaces\""))
        });
        Some(
            if has_own_lock {
                nearest
            } else {
                workspace.unwrap_or(nearest)
            }
            .into(),
        )
    }
}

/// A file or a date. `None` for any other word, which may be a revision.
pub fn read_plain(word: &str) -> Result<Option<When>> {
    if Path::new(word).exists() && !Path::new(word).is_dir() {
        let text = decode(&read_at_most(word.as_ref(), LARGEST_LOCK)?).into_owned();
        return lock(&text)
            .map(Some)
            .with_context(|| format!("cannot read {word}"));
    }
    if !regex!(r"^\d{4}-\d\d-\d\d($|[T ])").is_match(word) {
        return Ok(None);
    }
    // A day counts whole, and alike on every machine.
    let time = if word.len() == "2022-02-17".len() {
        format!("{word}T23:59:59Z")
    } else {
        word.into()
    };
    let time: jiff::Timestamp = time.parse().ok().with_context(|| {
        format!("`{word}` is not a date. Write 2022-02-17, or 2022-02-17T08:30:00Z")
    })?;
    Ok(Some(When::Time(time.to_string())))
}

fn lock(text: &str) -> Result<When> {
    let format = Format::of_text(text);
    ensure!(
        format.read(text)?.names().next().is_some(),
        "it pins no package. Give a lock file of pip, uv, Poetry, npm or Cargo, or the output of `pip freeze`"
    );
    Ok(When::Lock(format, text.into()))
}

/// The lock file that a revision has for the project in `folder`, or a time as git reads it.
pub fn read_revision(repo: &Repo, word: &str, language: Language, folder: &Path) -> Result<When> {
    let Ok(commit) = repo.resolve(word) else {
        let seconds = repo.time_named(word)?.with_context(|| {
            format!("`{word}` is no file, no revision and no date. Write a date as 2022-02-17")
        })?;
        return Ok(When::Time(
            jiff::Timestamp::from_second(seconds)?.to_string(),
        ));
    };
    let names: &[&str] = match language {
        Language::Python => &["uv.lock", "poetry.lock", "requirements.txt"],
        Language::Node => &["package-lock.json", "npm-shrinkwrap.json"],
        Language::Rust => &["Cargo.lock"],
    };
    for name in names {
        if let Some(bytes) = repo.file_at(&commit, folder.join(name))? {
            return lock(&decode(&bytes)).with_context(|| format!("cannot read {name} of {word}"));
        }
    }
    bail!(
        "{word} has no {}. Give a date or a lock file",
        names.join(" or ")
    )
}

/// The language and the folder of the project. Lock files decide, then the probe's `words`.
pub fn project(
    repo: &Repo,
    ends: &[Option<When>],
    words: &[String],
) -> Result<(Language, PathBuf)> {
    let top = repo
        .top()
        .context("a bare repository has no project to test")?;
    let mut given = ends.iter().filter_map(|end| match end {
        Some(When::Lock(format, _)) => Some(Language::of(*format)),
        _ => None,
    });
    if let Some(language) = given.next() {
        ensure!(
            given.all(|other| other == language),
            "--good and --bad are lock files of different languages"
        );
        // A list of Python packages is a project's requirements by itself.
        let here = (language == Language::Python).then(|| repo.prefix().to_owned());
        let folder = language.folder(top, repo.prefix()).or(here);
        return Ok((
            language,
            folder.with_context(|| format!("there is no {} here", language.manifests()[0]))?,
        ));
    }
    let found = Language::ALL.map(|it| Some((it, it.folder(top, repo.prefix())?)));
    let found = found
        .into_iter()
        .flatten()
        .min_by_key(|(language, folder)| {
            let is_named = words
                .iter()
                .any(|word| language.programs().contains(&&**word));
            (!is_named, std::cmp::Reverse(folder.iter().count()))
        });
    found.context(
        "there is no project here: deps needs a pyproject.toml, setup.py, requirements.txt, package.json or Cargo.toml",
    )
}

/// The lock file of a Node or Rust project at one end. `folder` is in a checkout of ours.
pub fn resolve(tools: &Tools, language: Language, folder: &Path, when: &When) -> Result<String> {
    let file = folder.join(language.lock().1);
    remove_all(&file)?;
    match (when, language) {
        (When::Lock(_, text), _) => return Ok(text.clone()),
        (When::Time(_), Language::Rust) => {
            bail!(
                "Cargo cannot resolve as of a date. Give a Cargo.lock, or a revision that has one"
            )
        }
        (When::Today, Language::Rust) => {
            tools.run(Tool::Cargo, folder, ["generate-lockfile", "--quiet"])?
        }
        (When::Today, _) => tools.run(Tool::Npm, folder, npm::LOCK_ONLY)?,
        (When::Time(time), _) => tools.run(
            Tool::Npm,
            folder,
            npm::LOCK_ONLY.into_iter().chain(["--before", time]),
        )?,
    };
    if language == Language::Rust {
        cargo::fetch(tools, folder)?;
    }
    Ok(decode(&fs::read(file)?).into_owned())
}
