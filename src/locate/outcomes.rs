//! Which tests failed, and which of them a label in a coverage file stands for.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use regex::{Regex, regex};

use crate::formats::junit::{Attempt, TestCase, without_xdist_group};

/// `src/a.py:12`, `A.java:12` or `"src/a.py", line 12` in a stack trace.
fn frame() -> &'static Regex {
    regex!(r#"([^\s"'():]+\.[A-Za-z]+)(?::|", line )([0-9]+)"#)
}

/// Words that people put in the names of coverage files, beside that of the test.
const FILE_WORDS: [&str; 6] = ["cobertura", "cov", "cover", "coverage", "lcov", "profile"];

pub type TestIndex = u32;

#[derive(Debug)]
pub struct ReportedTest {
    pub id: String,
    /// Whether any attempt failed; `None` if it was skipped.
    pub failed: Option<bool>,
    /// The files and lines in its stack traces.
    pub frames: HashSet<(String, u32)>,
}

#[derive(Debug, Default)]
pub struct TestOutcomes {
    pub tests: Vec<ReportedTest>,
    by_id: HashMap<String, TestIndex>,
    /// The keys of the next three are [`fold`]ed.
    by_full_name: HashMap<String, Vec<TestIndex>>,
    by_tail: HashMap<String, Vec<TestIndex>>,
    by_function: HashMap<String, Vec<TestIndex>>,
}

impl TestOutcomes {
    /// Takes in a test. One that is known already fails if either entry does.
    pub fn add(&mut self, case: &TestCase) -> TestIndex {
        let index = match self.by_id.get(&case.id()) {
            Some(&index) => index,
            None => self.insert(case),
        };
        let test = &mut self.tests[index as usize];
        for attempt in &case.attempts {
            test.failed = test.failed.max(Some(*attempt != Attempt::Passed));
            if let Attempt::Failed(failure) = attempt {
                let details = failure.details.replace('\\', "/");
                let frames = frame().captures_iter(&details);
                let frames = frames.filter_map(|at| Some((at[1].to_owned(), at[2].parse().ok()?)));
                test.frames.extend(frames);
            }
        }
        index
    }

    pub fn check(&self) -> Result<()> {
        let ran = self.tests.iter().filter_map(|test| test.failed);
        ensure!(
            ran.clone().any(|failed| failed),
            "no failing test among the {} that ran, so there is nothing to locate. Include a test \
             that shows the fault; if it is flaky, repeat the run until it fails",
            ran.count()
        );
        Ok(())
    }

    fn insert(&mut self, case: &TestCase) -> TestIndex {
        let (id, index) = (case.id(), self.tests.len() as TestIndex);
        let (function, parameters) = split_parameters(&id);
        self.by_full_name.entry(fold(&id)).or_default().push(index);
        let starts = function.match_indices([':', '.', '/', '#', '$']);
        let starts = std::iter::once(0).chain(starts.map(|(at, _)| at + 1));
        let tails: HashSet<String> = starts.map(|at| fold(&function[at..])).collect();
        for tail in tails {
            let whole = fold(&format!("{tail}{parameters}"));
            self.by_tail.entry(whole).or_default().push(index);
            self.by_function.entry(tail).or_default().push(index);
        }
        self.by_id.insert(id.clone(), index);
        self.tests.push(ReportedTest {
            id,
            failed: None,
            frames: HashSet::new(),
        });
        index
    }

    pub fn of_id(&self, id: &str) -> Option<TestIndex> {
        self.by_id.get(id).copied()
    }

    /// The tests of a coverage.py context. One that names a function alone, as
    /// `dynamic_context = test_function` writes it, stands for all its parameters.
    pub fn of_context(&self, context: &str) -> Vec<TestIndex> {
        let phases = ["|run", "|setup", "|teardown"];
        let node = phases.iter().find_map(|phase| context.strip_suffix(phase));
        let (head, parameters) = split_parameters(without_xdist_group(node.unwrap_or(context)));
        // A static context stands before the dynamic one.
        let head = head.rsplit('|').next().unwrap_or(head);
        let head = head.replace(".py::", "::").replace(['/', '\\'], ".");
        let id = match head.rsplit_once("::") {
            Some((class, name)) => format!("{}::{name}{parameters}", class.replace("::", ".")),
            None => format!("{head}{parameters}"),
        };
        if let Some(index) = self.of_id(&id).or_else(|| self.of_name(&id)) {
            return vec![index];
        }
        let descendants = self.by_function.get(&fold(&id));
        let function = |index: &TestIndex| split_parameters(&self.tests[*index as usize].id).0;
        descendants
            .filter(|tests| {
                tests
                    .iter()
                    .all(|test| function(test) == function(&tests[0]))
            })
            .cloned()
            .unwrap_or_default()
    }

    /// The one test of this name, however its parts are separated.
    pub fn of_name(&self, name: &str) -> Option<TestIndex> {
        if let Some(index) = self.of_id(name) {
            return Some(index);
        }
        let folded = fold(&name.replace(".py", ""));
        let known = |key: &String| self.by_full_name.get(key).or(self.by_tail.get(key));
        // Under more folders than the report knows of, the whole of its name is still there.
        let longer = || {
            let mut tails = folded.match_indices('_').map(|(at, _)| &folded[at + 1..]);
            let has_class =
                |tests: &&Vec<TestIndex>| self.tests[tests[0] as usize].id.contains("::");
            tails.find_map(|tail| self.by_full_name.get(tail).filter(has_class))
        };
        match known(&fold(name)).or(known(&folded)).or_else(longer)?[..] {
            [index] => Some(index),
            _ => None,
        }
    }

    /// The test that a coverage file is named after, or whose folder it lies in.
    pub fn of_file(&self, path: &str) -> Option<TestIndex> {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        [stem, path, folder].into_iter().find_map(|path| {
            let starts = path.match_indices('/').map(|(at, _)| at + 1);
            let mut names = std::iter::once(0).chain(starts).map(|at| &path[at..]);
            names.find_map(|name| self.of_name(name).or_else(|| self.of_name(&bare(name))))
        })
    }
}

fn split_parameters(name: &str) -> (&str, &str) {
    name.split_at(name.find('[').unwrap_or(name.len()))
}

/// The letters and digits of a name, with `_` for whatever lies between them.
fn fold(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

fn bare(file_name: &str) -> String {
    let folded = fold(file_name);
    let mut words: Vec<&str> = folded.split('_').collect();
    words.pop_if(|word| FILE_WORDS.contains(word));
    let skipped = words.first().is_some_and(|word| FILE_WORDS.contains(word));
    words[usize::from(skipped)..].join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcomes(names: &[(&str, &str)]) -> TestOutcomes {
        let mut outcomes = TestOutcomes::default();
        for (classname, name) in names {
            outcomes.add(&TestCase {
                classname: classname.to_string(),
                name: name.to_string(),
                ..TestCase::default()
            });
        }
        outcomes
    }

    #[test]
    fn contexts_find_their_tests() {
        let outcomes = outcomes(&[
            ("tests.t.K", "test_m[a|b]"),
            ("tests.t.K", "test_m[a-b]"),
            ("tests.t", "test_f[x/y.py::z|run]"),
            ("tests.u", "test_f"),
        ]);
        for (context, expected) in [
            ("tests/t.py::K::test_m[a|b]|run", &[0][..]),
            ("linux|tests/t.py::K::test_m[a-b]|setup", &[1]),
            ("tests/t.py::test_f[x/y.py::z|run]|teardown", &[2]),
            ("app/tests/u.py::test_f|run", &[3]),
            ("tests\\u.py::test_f|run", &[3]),
            ("tests/u.py::test_f@db|run", &[3]),
            ("t.K.test_m", &[0, 1]),
            ("tests/v.py::test_f|run", &[]),
            ("", &[]),
        ] {
            assert_eq!(outcomes.of_context(context), expected, "{context}");
        }
    }

    #[test]
    fn files_find_the_tests_that_they_are_named_after() {
        let outcomes = outcomes(&[
            ("calc", "tests::add"),
            ("calc", "tests::slow_add"),
            ("example.com/a", "TestSum"),
            ("example.com/b", "TestSum"),
            ("shop.CartTest", "total"),
        ]);
        for (path, expected) in [
            ("cov/tests::add.lcov", Some(0)),
            ("cov/add.info", Some(0)),
            ("cov/coverage-tests__slow_add.lcov", Some(1)),
            ("cov/slow_add/lcov.info", Some(1)),
            ("cov/b/TestSum.out", Some(3)),
            ("cov/TestSum.out", None),
            ("cov/CartTest#total.cobertura.xml", Some(4)),
            ("cov/fast_add.lcov", None),
            ("coverage.xml", None),
        ] {
            assert_eq!(outcomes.of_file(path), expected, "{path}");
        }
    }
}
