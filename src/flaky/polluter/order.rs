//! Which tests there are, in which order, and which of them is the victim.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::pytest::Listing;
use crate::formats::junit::{self, TestCase};
use crate::sys::files::read_at_most;
use crate::text::{self, count};

/// The file is read whole. This holds the report of a million tests.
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
    /// How many of them, at the start, are files that are only imported.
    pub imports: usize,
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
            imports: 0,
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
        if !is_listed {
            let warning = "The victim is not in the order file, so it is taken to come last.";
            tests.warnings.push(warning.into());
        }
        Ok(tests)
    }

    pub fn of_pytest(victim: &str, listing: &Listing, file: Option<&OrderFile>) -> Result<Self> {
        let cases = Vec::from_iter(listing.tests.iter().map(|test| as_reported(&test.id)));
        let victim = find_victim(victim, listing, &cases)?;
        let mut warnings = Vec::from_iter(listing.unreadable.first().map(|first| {
            let files = count(listing.unreadable.len(), "file");
            format!("Left out the tests of {files} that pytest cannot collect, such as {first}")
        }));
        let tests = match file {
            Some(file) => ids_in(file, listing, &cases, &mut warnings)?,
            None => listing.tests.iter().map(|test| test.id.clone()).collect(),
        };
        // pytest imports every file before it runs any test, and an import can pollute too.
        let with_tests: HashSet<&str> = tests
            .iter()
            .chain([&victim])
            .map(|id| file_of(id))
            .collect();
        let files = listing.files.iter().map(|file| file.id.clone());
        let imports = Vec::from_iter(files.filter(|file| !with_tests.contains(&**file)));
        Ok(Self {
            imports: imports.len(),
            warnings,
            ..Self::new(victim, [imports, tests].concat())?
        })
    }
}

fn file_of(id: &str) -> &str {
    id.split("::").next().unwrap_or_default()
}

/// pytest's ids for the tests of an order file. `cases` has an entry for each listed test.
fn ids_in(
    file: &OrderFile,
    listing: &Listing,
    cases: &[TestCase],
    warnings: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut ids: HashMap<String, &String> = HashMap::new();
    for (test, case) in listing.tests.iter().zip(cases) {
        let names = [case.id(), test.argument.clone(), test.id.clone()];
        ids.extend(names.map(|name| (name, &test.id)));
    }
    let (mut known, mut unknown) = (Vec::new(), Vec::new());
    for name in file.names() {
        match forms_of(&name).into_iter().find_map(|form| ids.get(form)) {
            Some(&id) => known.push(id.clone()),
            None => unknown.push(name),
        }
    }
    if let Some(first) = unknown.first() {
        ensure!(
            !known.is_empty(),
            "pytest collects none of the tests in the order file, such as {first}. Its own look \
             like {}",
            listing.tests[0].id
        );
        let entries = count(unknown.len(), "name");
        warnings.push(format!(
            "Left out {entries} in the order file that pytest does not collect, such as {first}"
        ));
    }
    Ok(known)
}

/// A name, and then the same without what tools put around it. Before it may stand the worker and
/// the result that xdist prints, or the folders and the `--junit-prefix` of a report. After it may
/// stand the result that `pytest -v` prints, or xdist's `@group`.
fn forms_of(name: &str) -> Vec<&str> {
    let starts = file_of(name)
        .match_indices(['.', ' '])
        .map(|(at, _)| at + 1);
    let mut forms = Vec::new();
    for form in [0].into_iter().chain(starts).map(|start| &name[start..]) {
        forms.push(form);
        forms.extend(form.rmatch_indices([' ', '@']).map(|(end, _)| &form[..end]));
    }
    forms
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
    let without_group = name.rsplit_once('@').map_or(name, |(test, _)| test);
    for name in [name, without_group] {
        if let Some(test) = listing
            .tests
            .iter()
            .find(|it| it.id == name || it.argument == name)
        {
            return Ok(test.id.clone());
        }
    }
    let chosen = junit::select(cases, name)?;
    if let Some((test, _)) = listing
        .tests
        .iter()
        .zip(cases)
        .find(|(_, case)| Some(*case) == chosen)
    {
        return Ok(test.id.clone());
    }
    let file = file_of(name);
    if listing.unreadable.iter().any(|it| it == file) {
        bail!("pytest cannot collect {file}. `pytest --collect-only` shows why");
    }
    let nearest = text::nearest(name, listing.tests.iter().map(|test| &*test.id));
    bail!(
        "pytest collects no test {name}. The nearest is {}",
        nearest.unwrap_or_default()
    )
}
