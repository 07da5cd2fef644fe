//! The number that a run gives: a size, a match in its output, or one benchmark of several.

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex, RegexBuilder, regex};

use super::reasons;
use super::written::Location;
use crate::engine::search::Measurement;
use crate::formats::benchmarks::Benchmark;
use crate::formats::quantity;
use crate::sys::secrets::mask;

/// How many choices a message lists.
const CHOICES_SHOWN: usize = 20;

/// A number, or why this run has none.
pub type Measured = Result<Measurement, String>;

/// `^` and `$` match at each line, as for `--match`.
pub fn number_pattern(pattern: &str) -> Result<Regex> {
    let built = RegexBuilder::new(pattern)
        .multi_line(true)
        .crlf(true)
        .build();
    let pattern = built.context("--metric-regex is not a regular expression")?;
    ensure!(
        pattern.captures_len() > 1,
        "--metric-regex needs parentheses around the number, as in 'took ([0-9.]+)'"
    );
    Ok(pattern)
}

/// The total size of the files.
pub fn size(location: &Location) -> Measured {
    let files = location.files();
    if files.is_empty() {
        return Err(format!("there is no file {} to measure", location.name));
    }
    Ok(Measurement {
        value: files.values().map(|file| file.len() as f64).sum(),
        unit: "B".into(),
    })
}

/// Matches on lines that read alike are samples from one process, and give one value: their
/// median. Fails if the lines differ, since they then report different things.
pub fn matched(pattern: &Regex, output: &str) -> Result<Measured> {
    let mut lines: Vec<(Vec<&str>, &str)> = Vec::new();
    let mut samples = Vec::new();
    for groups in pattern.captures_iter(output) {
        // A pattern such as `(.*)` also matches each blank line.
        let number = groups.iter().skip(1).flatten().next();
        let Some(number) = number.filter(|number| !number.is_empty()) else {
            continue;
        };
        let start = output[..number.start()].rfind(['\n', '\r']);
        let start = start.map_or(0, |at| at + 1);
        let label = label(&output[start..number.start()]);
        if lines.iter().all(|(known, _)| *known != label) {
            lines.push((label, output[start..].lines().next().unwrap_or_default()));
        }
        samples.push(sample(&groups, number, output));
        if lines.len() > CHOICES_SHOWN {
            break;
        }
    }
    if lines.len() > 1 {
        let lines = listed(lines.iter().map(|(_, line)| line.trim()), "\n  ");
        bail!("--metric-regex matches different numbers. Make it match just one of:\n  {lines}\n");
    }
    let samples: Result<Vec<Measurement>, String> = samples.into_iter().collect();
    Ok(samples.and_then(|mut samples| {
        samples.sort_by(|a, b| a.value.total_cmp(&b.value));
        let middle = samples.get(samples.len() / 2).cloned();
        let middle = middle.ok_or("--metric-regex matches nothing in the output")?;
        match samples.iter().find(|other| other.unit != middle.unit) {
            Some(other) => Err(format!(
                "--metric-regex matches numbers in {:?} and in {:?}",
                middle.unit, other.unit
            )),
            None => Ok(middle),
        }
    }))
}

/// The words before a number, less those that count or date the samples.
fn label(before: &str) -> Vec<&str> {
    let is_name = |word: &&str| {
        word.trim_start_matches(['[', '('])
            .starts_with(char::is_alphabetic)
    };
    let words = before.split_whitespace().filter(is_name);
    words
        .filter(|word| quantity::leading_unit(word).is_none())
        .collect()
}

/// The unit is in the number's group, in the next group, or right after the number.
fn sample(groups: &Captures, number: regex::Match, output: &str) -> Measured {
    let second = groups.iter().skip(1).flatten().nth(1);
    let units = [
        quantity::leading_unit(&output[number.end()..]),
        second
            .map(|group| group.as_str())
            .filter(|unit| !unit.contains(char::is_numeric)),
    ];
    let with_unit = |unit| quantity::parse(&format!("{} {unit}", number.as_str()));
    let bare = quantity::parse(number.as_str().trim_end_matches(['.', ',']));
    let measured = match bare {
        Some(measured) if !measured.unit.is_empty() => Some(measured),
        bare => units.into_iter().flatten().find_map(with_unit).or(bare),
    };
    let text: String = mask(number.as_str()).chars().take(60).collect();
    measured.ok_or(format!(
        "--metric-regex matches {text:?}, which is no finite number"
    ))
}

/// The benchmark that `name` stands for, or the only one. `id` is the full name that `name` has
/// stood for before. Fails if there is a choice to make.
pub fn choose<'a>(
    benchmarks: &'a [Benchmark],
    name: Option<&str>,
    id: Option<&str>,
) -> Result<Result<&'a Benchmark, String>> {
    let mut chosen: Vec<&Benchmark> = benchmarks.iter().collect();
    if let Some(wanted) = id.or(name) {
        chosen.retain(|one| one.names().any(|it| it == wanted));
    }
    if let (Some(name), None, []) = (name, id, &chosen[..]) {
        chosen.extend(benchmarks.iter().filter(|one| is_short_for(name, one)));
    }
    Ok(match (&chosen[..], name) {
        ([one], _) if one.value.is_finite() => Ok(one),
        ([one], _) => Err(format!(
            "the benchmark {} failed, or gave no number",
            one.name
        )),
        ([], Some(name)) if !benchmarks.is_empty() => {
            let on_offer = listed(benchmarks.iter().map(|one| &*one.name), ", ");
            Err(reasons::absent(&format!(
                "benchmark {name} (it has {on_offer})"
            )))
        }
        ([], _) => Err(reasons::absent("benchmark")),
        (several, _) => bail!(
            "there are {} benchmarks to choose from. Give --metric-name one of:\n  {}\n",
            several.len(),
            listed(several.iter().map(|one| &*one.name), "\n  ")
        ),
    })
}

/// Whether `typed` is one of a benchmark's names, less its file, package or prefix.
fn is_short_for(typed: &str, benchmark: &Benchmark) -> bool {
    // Go's count of cores may be another machine's. After a `/`, a number may be part of the name.
    let typed = regex!(r"^(Benchmark[^/]*)-\d+$").replace(typed.trim(), "$1");
    let typed = without_prefix(&typed);
    let mut tails = benchmark.names().flat_map(|name| tails(name));
    tails.any(|tail| without_prefix(tail) == typed)
}

/// A name, and what follows each of its separators.
fn tails(name: &str) -> impl Iterator<Item = &str> {
    let head = name.split(['[', ' ']).next().unwrap_or_default();
    let starts = head.match_indices([':', '.', '/']).map(|(at, _)| at + 1);
    [0].into_iter().chain(starts).map(|start| &name[start..])
}

/// In lower case, and without what the tools ask for: `test_`, `BM_`, `Benchmark`.
fn without_prefix(name: &str) -> String {
    let prefix = regex!(r"^(test_|bench_|bm_|benchmark_?)");
    prefix.replace(&name.trim().to_lowercase(), "").into()
}

fn listed<'a>(choices: impl ExactSizeIterator<Item = &'a str>, separator: &str) -> String {
    let more = (choices.len() > CHOICES_SHOWN).then(|| "and more".to_owned());
    let shown = choices
        .take(CHOICES_SHOWN)
        .map(|choice| mask(choice).chars().take(200).collect());
    shown.chain(more).collect::<Vec<String>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(pattern: &str, output: &str) -> Result<Measured> {
        matched(&number_pattern(pattern)?, output)
    }

    #[test]
    fn the_unit_is_found_wherever_the_pattern_leaves_it() {
        for pattern in [
            r"took ([\d.]+)",
            r"took (.*)$",
            r"took (\S+) (\w+)",
            r"([\d.]+) .s",
        ] {
            let seconds = |output| found(pattern, output).unwrap().unwrap().value;
            assert_eq!(seconds("it took 1.5 ms\r\n"), 0.0015, "{pattern}");
            assert!(seconds("it took 980 µs\n") < 0.001, "{pattern}");
        }
    }

    #[test]
    fn samples_give_their_median_and_different_lines_an_error() {
        let samples = "round 1: 9 ms\nround 2: 900 us\nround 3: 2 ms\n";
        assert_eq!(found(r": (\d+)", samples).unwrap().unwrap().value, 0.002);
        let error = found(r": (\d+)", "parse_10: 9 ms\nparse_20: 2 ms\n").unwrap_err();
        assert!(
            error
                .to_string()
                .contains("\n  parse_10: 9 ms\n  parse_20: 2 ms")
        );
    }

    #[test]
    fn a_missing_number_is_never_zero() {
        for (output, reason) in [("", "matches nothing"), ("took NaN", "no finite number")] {
            let said = found(r"took (\S+)", output).unwrap().unwrap_err();
            assert!(said.contains(reason), "{said}");
        }
    }

    #[test]
    fn a_benchmark_answers_to_each_name_that_its_tool_prints() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/benchmarks");
        let (small, sort) = (Some("BenchmarkSort/size-10"), Some("test_sort"));
        for (file, typed, expected) in [
            ("go-two-cores.txt", "BenchmarkSort/size-10-2", small),
            ("go-two-cores.txt", "Sort/size-10", small),
            ("go-two-cores.txt", "BenchmarkSort/size-5000", None),
            ("go-one-core.txt", "Sort/size-10", small),
            ("go-one-core.txt", "BenchmarkSort/size", None),
            ("go-both.txt", "BenchmarkSort/size-10", small),
            ("pytest-benchmark.json", "test_a.py::test_sort", sort),
            ("pytest-benchmark.json", "test_b.py::test_sort", None),
            ("hyperfine-parameters.json", "n=0.02", Some("load/n=0.02")),
            ("hyperfine-failure.json", "false", None),
        ] {
            let text = std::fs::read_to_string(format!("{folder}/{file}")).unwrap();
            let all = crate::formats::benchmarks::read(&text).unwrap();
            let chosen = choose(&all, Some(typed), None).unwrap();
            assert_eq!(chosen.ok().map(|one| &*one.name), expected, "{typed}");
        }
    }

    #[test]
    fn a_benchmark_is_chosen_by_its_name_and_never_by_a_part_of_it() {
        let names = [
            "t.py::test_parse",
            "t.py::test_load_big",
            "BenchmarkSum",
            "a/x",
            "b/x",
        ];
        let all = names.map(|name| Benchmark::new(name, Some(1.0), "s"));
        let chosen = |name, id| choose(&all, Some(name), id).unwrap().map(|one| &*one.name);
        assert_eq!(chosen("parse", None), Ok(names[0]));
        assert_eq!(chosen("BenchmarkSum-8", None), Ok(names[2]));
        assert_eq!(chosen("x", Some("b/x")), Ok("b/x"));
        assert!(chosen("load", None).unwrap_err().contains(names[1]));
        assert!(chosen("parse", Some("u.py::test_parse")).is_err());
        for name in [None, Some("x")] {
            let error = choose(&all, name, None).err().unwrap().to_string();
            assert!(error.contains("\n  a/x\n  b/x"), "{error}");
        }
    }
}
