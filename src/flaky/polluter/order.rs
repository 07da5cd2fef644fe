//! Which tests there are, in which order, and which of them is the victim.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::pytest::Listing;
use crate::formats::junit::{self, TestCase};
use crate::sys::files::read_at_most;
use crate::text::{self, count};

const LARGEST_FILE: u64 = 256 << 20;

/// What `--order` holds.
pub enum OrderFile {
    Lines(Vec<String>),
    Junit(Vec<TestCase>),
}

impl OrderFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = read_at_most(path, LARGEST_FILE)?;
        let text = text::decode(&bytes);
        let file = if text.trim_start().starts_with('<') {
            Self::Junit(junit::parse(&bytes).with_context(|| path.display().to_string())?)
        } else {
            let text = text::without_colours(&text);
            let lines = text.split(['\n', '\r']).map(str::trim);
            Self::Lines(
                lines
                    .filter(|line| !line.is_empty())
                    .map(Into::into)
                    .collect(),
            )
        };
        ensure!(
            !file.names().is_empty(),
            "{} lists no tests",
            path.display()
        );
        Ok(file)
    }

    fn names(&self) -> Vec<String> {
        match self {
            Self::Lines(lines) => lines.clone(),
            Self::Junit(cases) => cases.iter().map(TestCase::id).collect(),
        }
    }
}

pub struct Tests {
    pub victim: String,
    /// Each once, as listed.
    pub others: Vec<String>,
    /// How many of them are listed before the victim.
    pub before: usize,
    pub warnings: Vec<String>,
}

impl Tests {
    fn new(victim: String, mut listed: Vec<String>) -> Result<Self> {
        let mut seen = HashSet::new();
        listed.retain(|test| seen.insert(test.clone()));
        let before = listed.iter().take_while(|test| **test != victim).count();
        listed.retain(|test| *test != victim);
        ensure!(
            !listed.is_empty(),
            "there is no test beside {victim}. Give the command and the order of the whole suite, \
             and name the victim only with --test"
        );
        Ok(Self {
            victim,
            others: listed,
            before,
            warnings: Vec::new(),
        })
    }

    /// For a runner that takes the names as they are written.
    pub fn of_file(victim: &str, file: &OrderFile) -> Result<Self> {
        let named = match file {
            OrderFile::Junit(cases) => junit::select(cases, victim)?.map(TestCase::id),
            OrderFile::Lines(_) => None,
        };
        let names = file.names();
        let victim = named.unwrap_or_else(|| victim.into());
        let is_listed = names.contains(&victim);
        let mut tests = Self::new(victim, names)?;
        let warning = "The victim is not in the order file, so it is taken to come last.";
        tests.warnings.extend((!is_listed).then(|| warning.into()));
        Ok(tests)
    }

    pub fn of_pytest(victim: &str, listing: &Listing, file: Option<&OrderFile>) -> Result<Self> {
        let cases = Vec::from_iter(listing.tests.iter().map(|test| as_reported(&test.id)));
        let victim = find_victim(victim, listing, &cases)?;
        let mut warnings = Vec::from_iter(listing.unreadable.first().map(|first| {
            let files = count(listing.unreadable.len(), "file");
            format!("Left out {files} that pytest cannot collect, such as {first}")
        }));
        let Some(file) = file else {
            let ids = listing.tests.iter().map(|test| test.id.clone());
            return Ok(Self {
                warnings,
                ..Self::new(victim, ids.collect())?
            });
        };
        let mut ids: HashMap<String, &str> = HashMap::new();
        for (test, case) in listing.tests.iter().zip(&cases) {
            let names = [case.id(), test.argument.clone(), test.id.clone()];
            ids.extend(names.map(|name| (name, &*test.id)));
        }
        let (mut known, mut unknown) = (Vec::new(), Vec::new());
        for name in file.names() {
            let id = forms_of(&name).find_map(|form| ids.get(form));
            match id {
                Some(&id) => known.push(id.to_owned()),
                None => unknown.push(name),
            }
        }
        if let Some(first) = unknown.first() {
            ensure!(
                !known.is_empty(),
                "pytest collects none of the tests in the order file, such as {first}. Its own \
                 look like {victim}"
            );
            let entries = count(unknown.len(), "name");
            warnings.push(format!(
                "Left out {entries} in the order file that pytest does not collect, such as {first}"
            ));
        }
        Ok(Self {
            warnings,
            ..Self::new(victim, known)?
        })
    }
}

/// A name, then without the result that `pytest -v` prints after it, then without the folders or
/// the `--junit-prefix` that a report has before it.
fn forms_of(name: &str) -> impl Iterator<Item = &str> {
    let heads = name.rmatch_indices(' ').map(|(end, _)| &name[..end]);
    let class = name.split("::").next().unwrap_or_default();
    let tails = class.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    [name].into_iter().chain(heads).chain(tails)
}

/// A node id as pytest writes it in JUnit XML.
fn as_reported(id: &str) -> TestCase {
    let (head, parameters) = id.split_at(id.find('[').unwrap_or(id.len()));
    let (class, name) = head.rsplit_once("::").unwrap_or(("", head));
    let (file, classes) = class.split_at(class.find("::").unwrap_or(class.len()));
    let module = file.strip_suffix(".py").unwrap_or(file).replace('/', ".");
    TestCase {
        classname: module + &classes.replace("::", "."),
        name: format!("{name}{parameters}"),
        ..TestCase::default()
    }
}

fn find_victim(name: &str, listing: &Listing, cases: &[TestCase]) -> Result<String> {
    let tests = || listing.tests.iter();
    if let Some(test) = tests().find(|test| test.id == name || test.argument == name) {
        return Ok(test.id.clone());
    }
    let chosen = junit::select(cases, name)?;
    if let Some((test, _)) = tests().zip(cases).find(|(_, case)| Some(*case) == chosen) {
        return Ok(test.id.clone());
    }
    let file = name.split("::").next().unwrap_or_default();
    if listing
        .unreadable
        .iter()
        .any(|unreadable| unreadable == file)
    {
        bail!("pytest cannot collect {file}. `pytest --collect-only` shows why");
    }
    let nearest = text::nearest(name, tests().map(|test| &*test.id));
    bail!(
        "pytest collects no test {name}. The nearest is {}",
        nearest.unwrap_or_default()
    )
}
