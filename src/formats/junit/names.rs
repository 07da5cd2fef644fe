//! Finding a test by the names that people type.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, bail};

use super::case::TestCase;
use super::dialect::without_xdist_group;

/// How many choices an error lists.
const CHOICES_SHOWN: usize = 20;

/// The test that `name` stands for, or `None` if the report has none. Several are an error.
///
/// The name may be bare, a pytest node id, `Class#method`, `Class.method`, `module::path`, or a
/// title with or without its file and `describe` blocks. A closer match hides looser ones.
pub fn select<'a>(cases: &'a [TestCase], name: &str) -> Result<Option<&'a TestCase>> {
    Ok(best_match(cases, name)?.map(|place| &cases[place]))
}

/// The place of the test that [`select`] finds.
pub fn best_match(cases: &[TestCase], name: &str) -> Result<Option<usize>> {
    let matches = Typed::new(name).matches(cases);
    let closest = matches.iter().map(|(closeness, _)| *closeness).min();
    let chosen: Vec<usize> = matches
        .into_iter()
        .filter_map(|(closeness, place)| (Some(closeness) == closest).then_some(place))
        .collect();
    if chosen.len() < 2 {
        return Ok(chosen.first().copied());
    }
    let ids = distinct_ids(cases);
    let mut message = format!("{name:?} names {} tests; choose one of:", chosen.len());
    for &place in chosen.iter().take(CHOICES_SHOWN) {
        message += &format!("\n  {}", ids[place]);
    }
    if chosen.len() > CHOICES_SHOWN {
        message += &format!("\n  and {} more", chosen.len() - CHOICES_SHOWN);
    }
    bail!(message)
}

/// The place of the test whose full name is `name`, in any spelling.
pub fn whole_match(cases: &[TestCase], name: &str) -> Option<usize> {
    let closest = Typed::new(name).matches(cases).into_iter().min()?;
    (closest.0 <= Closeness::Whole).then_some(closest.1)
}

/// The id of each test, with its file or suite where another test has the same.
pub fn distinct_ids(cases: &[TestCase]) -> Vec<String> {
    let mut ids: Vec<String> = cases.iter().map(TestCase::id).collect();
    let mut first = HashMap::with_capacity(ids.len());
    let mut shared = Vec::new();
    for (place, id) in ids.iter().enumerate() {
        let earlier = *first.entry(id).or_insert(place);
        if earlier != place {
            shared.extend([earlier, place]);
        }
    }
    for place in shared {
        ids[place] = cases[place].qualified_id();
    }
    ids
}

/// The classes of the tests, and the dotted modules around those. Runners report a file that does
/// not load as a failing test of such a name, and leave that test out where the file loads.
pub fn loaded_modules(cases: &[TestCase]) -> BTreeSet<&str> {
    let classes = BTreeSet::from_iter(cases.iter().map(|case| case.classname.as_str()));
    let mut modules = classes.clone();
    for class in classes {
        modules.extend(class.match_indices('.').map(|(dot, _)| &class[..dot]));
    }
    for case in cases
        .iter()
        .filter(|case| case.classname.is_empty() || case.classname == case.name)
    {
        modules.remove(case.name.as_str());
    }
    modules.remove("");
    modules
}

/// The place of the one test that has this id, which [`distinct_ids`] gave for any report.
pub fn position_of(cases: &[TestCase], id: &str) -> Option<usize> {
    let has_id = |case: &TestCase| {
        [id, without_xdist_group(id)]
            .iter()
            .any(|id| id.ends_with(&case.name) && (case.id() == *id || case.qualified_id() == *id))
    };
    let places: Vec<usize> = (0..cases.len()).filter(|&at| has_id(&cases[at])).collect();
    (places.len() == 1).then(|| places[0])
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Verbatim,
    Whole,
    BareName,
    /// The last parts of the full name.
    Tail,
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
        // A crate is `my-crate` to cargo and `my_crate` in a path. Go's subtest `a b` is `a_b`.
        .map(|part| part.trim().replace(['-', ' '], "_"))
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

    /// How closely each test matches, if it does, and its place.
    fn matches(&self, cases: &[TestCase]) -> Vec<(Closeness, usize)> {
        // Every match has this word, and looking for it is quick.
        let head = self.text.split(['[', '(']).next().unwrap_or_default();
        let mut words = head.split(|c: char| !c.is_alphanumeric());
        let word = words.rfind(|word| !word.is_empty()).unwrap_or_default();
        let likely = cases.iter().enumerate().filter(|(_, case)| {
            let place = case.file.as_ref().unwrap_or(&case.suite);
            [&case.name, &case.classname, place]
                .iter()
                .any(|part| part.contains(word))
        });
        let found: Vec<_> = likely
            .filter_map(|(place, case)| Some((self.closeness(case)?, place)))
            .collect();
        let ungrouped = without_xdist_group(self.text);
        if found.is_empty() && ungrouped != self.text {
            return Typed::new(ungrouped).matches(cases);
        }
        found
    }

    fn closeness(&self, case: &TestCase) -> Option<Closeness> {
        let id = case.id();
        // nextest prints the binary, a space and the test.
        let spaced = format!("{} {}", case.classname, case.name);
        if [id.as_str(), &spaced, &case.qualified_id()].contains(&self.text) {
            return Some(Closeness::Verbatim);
        }
        let own = Path::new(&case.name);
        let mut full = if id == case.name {
            Vec::new()
        } else {
            parts(&case.classname)
        };
        full.extend(own.parts);
        let typed = &self.path.parts;
        let same_parameters = self.path.parameters == own.parameters;
        let is_tail = !typed.is_empty() && full.ends_with(typed);
        // vitest has the file as the class, and node has the `describe` blocks.
        let full_title = title(if id == case.name { &case.name } else { &spaced });
        let title = title(&case.name);
        let under_suite = title.strip_prefix(&case.suite).map(str::trim_start);
        if same_parameters && *typed == full || self.title == full_title {
            Some(Closeness::Whole)
        } else if self.title == title {
            Some(Closeness::BareName)
        } else if same_parameters && is_tail {
            Some(Closeness::Tail)
        } else if is_tail && self.path.parameters.is_empty() {
            Some(Closeness::WithoutParameters)
        } else if full_title.ends_with(&format!(" {}", self.title))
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
