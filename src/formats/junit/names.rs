//! Finding a test by the names that people type.

use anyhow::{Result, bail};

use super::case::TestCase;

/// How many choices an error lists.
const CHOICES_SHOWN: usize = 20;

/// The test that `name` stands for, or `None` if the report has none. Several are an error.
///
/// The name may be bare, a pytest node id, `Class#method`, `Class.method`, `module::path`, or a
/// jest title with or without its `describe` blocks. A closer match hides looser ones.
pub fn select<'a>(cases: &'a [TestCase], name: &str) -> Result<Option<&'a TestCase>> {
    let typed = Typed::new(name);
    let matches: Vec<(Closeness, &TestCase)> = cases
        .iter()
        .filter_map(|case| Some((typed.closeness(case)?, case)))
        .collect();
    let closest = matches.iter().map(|(closeness, _)| *closeness).min();
    let chosen: Vec<&TestCase> = matches
        .into_iter()
        .filter_map(|(closeness, case)| (Some(closeness) == closest).then_some(case))
        .collect();
    if chosen.len() < 2 {
        return Ok(chosen.first().copied());
    }
    let mut message = format!("{name:?} names {} tests; choose one of:", chosen.len());
    for case in chosen.iter().take(CHOICES_SHOWN) {
        let id = case.id();
        let is_shared = chosen.iter().filter(|other| other.id() == id).count() > 1;
        message += "\n  ";
        message += &if is_shared { qualified_id(case) } else { id };
    }
    if chosen.len() > CHOICES_SHOWN {
        message += &format!("\n  and {} more", chosen.len() - CHOICES_SHOWN);
    }
    bail!(message)
}

/// Tells apart tests of one name in different files or suites.
fn qualified_id(case: &TestCase) -> String {
    let place = case.file.as_ref().unwrap_or(&case.suite);
    format!("{place}::{}", case.id())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Verbatim,
    Whole,
    BareName,
    /// The last parts of the full name.
    Tail,
    /// The full name under more folders, as when pytest's root is a subfolder.
    Longer,
    WithoutParameters,
    /// The last words of a title.
    LastWords,
}

/// A name in parts, whatever separated them, and the parameters that follow it.
struct Path<'a> {
    parts: Vec<String>,
    parameters: &'a str,
}

impl<'a> Path<'a> {
    fn new(name: &'a str) -> Self {
        let (head, parameters) = name.split_at(name.find(['[', '(']).unwrap_or(name.len()));
        Self {
            parts: parts(head),
            // Gradle writes `method()` where Surefire writes `method`.
            parameters: parameters.strip_prefix("()").unwrap_or(parameters),
        }
    }
}

fn parts(name: &str) -> Vec<String> {
    name.replace(".py::", "::")
        .split([':', '.', '/', '\\', '#', '$'])
        .filter(|part| !part.is_empty())
        // A crate is `my-crate` to cargo and `my_crate` in a path.
        .map(|part| part.trim().replace('-', "_"))
        .collect()
}

struct Typed<'a> {
    text: &'a str,
    path: Path<'a>,
    /// Without the arrows that jest and vitest print between titles.
    title: String,
}

impl<'a> Typed<'a> {
    fn new(text: &'a str) -> Self {
        let text = text.trim();
        Self {
            text,
            path: Path::new(text),
            title: title(text),
        }
    }

    fn closeness(&self, case: &TestCase) -> Option<Closeness> {
        let id = case.id();
        // nextest prints the binary, a space and the test.
        let spaced = format!("{} {}", case.classname, case.name);
        if [id.as_str(), &spaced, &qualified_id(case)].contains(&self.text) {
            return Some(Closeness::Verbatim);
        }
        let own = Path::new(&case.name);
        let mut full = if id == case.name {
            Vec::new()
        } else {
            parts(&case.classname)
        };
        let has_class = !full.is_empty();
        full.extend(own.parts);
        let typed = &self.path.parts;
        let same_parameters = self.path.parameters == own.parameters;
        let is_tail = !typed.is_empty() && full.ends_with(typed);
        let title = title(&case.name);
        let under_suite = title.strip_prefix(&case.suite).map(str::trim_start);
        if same_parameters && *typed == full {
            Some(Closeness::Whole)
        } else if self.title == title {
            Some(Closeness::BareName)
        } else if same_parameters && is_tail {
            Some(Closeness::Tail)
        } else if same_parameters && has_class && typed.ends_with(&full) {
            Some(Closeness::Longer)
        } else if is_tail && self.path.parameters.is_empty() {
            Some(Closeness::WithoutParameters)
        } else if title.ends_with(&format!(" {}", self.title))
            && (self.title.contains(' ') || under_suite == Some(&self.title))
        {
            Some(Closeness::LastWords)
        } else {
            None
        }
    }
}

fn title(text: &str) -> String {
    text.replace(" › ", " ").replace(" > ", " ")
}
