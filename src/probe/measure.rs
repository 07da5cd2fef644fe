//! The number that a run gives: a size, a match in its output, or one benchmark of several.

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex, RegexBuilder};

use super::reasons;
use super::written::Location;
use crate::engine::search::Measurement;
use crate::formats::benchmarks::Benchmark;
use crate::formats::quantity;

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
    let text: String = number.as_str().chars().take(60).collect();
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
    let fitting = |fits: &dyn Fn(&str) -> bool| -> Vec<&Benchmark> {
        benchmarks.iter().filter(|one| fits(&one.name)).collect()
    };
    let mut chosen = fitting(&|full| id.or(name).is_none_or(|name| name == full));
    if let Some(name) = name.filter(|_| chosen.is_empty() && id.is_none()) {
        let name = without_affixes(name);
        chosen = fitting(&|full| tails(full).any(|tail| without_affixes(tail) == name));
    }
    let names =
        |some: &[&Benchmark], separator| listed(some.iter().map(|one| &*one.name), separator);
    Ok(match (&chosen[..], name) {
        ([one], _) if one.value.is_finite() => Ok(one),
        ([one], _) => Err(format!("the benchmark {} gave {}", one.name, one.value)),
        ([], Some(name)) if !benchmarks.is_empty() => {
            let on_offer = names(&fitting(&|_| true), ", ");
            Err(reasons::absent(&format!(
                "benchmark {name} (it has {on_offer})"
            )))
        }
        ([], _) => Err(reasons::absent("benchmark")),
        (several, _) => bail!(
            "there are {} benchmarks to choose from. Give --metric-name one of:\n  {}\n",
            several.len(),
            names(several, "\n  ")
        ),
    })
}

/// A name, and what follows each of its separators.
fn tails(name: &str) -> impl Iterator<Item = &str> {
    let head = name.split(['[', ' ']).next().unwrap_or_default();
    let starts = head.match_indices([':', '.', '/']).map(|(at, _)| at + 1);
    [0].into_iter().chain(starts).map(|start| &name[start..])
}

/// Without what the tools ask for or add: `test_`, `BM_`, `Benchmark`, and go's count of cores.
fn without_affixes(name: &str) -> String {
    let name = match name.rsplit_once('-') {
        Some((head, cores)) if head.starts_with("Benchmark") && cores.parse::<u32>().is_ok() => {
            head
        }
        _ => name,
    };
    let name = name.trim().to_lowercase();
    let prefixes = ["test_", "bench_", "bm_", "benchmark_", "benchmark"];
    let bare = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
    bare.unwrap_or(&name).into()
}

fn listed<'a>(choices: impl ExactSizeIterator<Item = &'a str>, separator: &str) -> String {
    let more = (choices.len() > CHOICES_SHOWN).then(|| "and more".to_owned());
    let shown = choices
        .take(CHOICES_SHOWN)
        .map(|choice| choice.chars().take(200).collect());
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
    fn a_benchmark_is_chosen_by_its_name_and_never_by_a_part_of_it() {
        let names = [
            "t.py::test_parse",
            "t.py::test_load_big",
            "BenchmarkSum-8",
            "a/x",
            "b/x",
        ];
        let all = names.map(|name| Benchmark {
            name: name.into(),
            value: 1.0,
            unit: "s".into(),
        });
        let chosen = |name, id| choose(&all, Some(name), id).unwrap().map(|one| &*one.name);
        assert_eq!(chosen("parse", None), Ok(names[0]));
        assert_eq!(chosen("BenchmarkSum", None), Ok(names[2]));
        assert_eq!(chosen("x", Some("b/x")), Ok("b/x"));
        assert!(chosen("load", None).unwrap_err().contains(names[1]));
        assert!(chosen("parse", Some("u.py::test_parse")).is_err());
        for name in [None, Some("x")] {
            let error = choose(&all, name, None).err().unwrap().to_string();
            assert!(error.contains("\n  a/x\n  b/x"), "{error}");
        }
    }
}
