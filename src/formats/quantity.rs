//! Numbers with units, as tools print them: `1.2 ms`, `12,400 ops/s`, `0m3.5s`, `4KiB`.

use regex::regex;

use crate::engine::search::Measurement;

const TIMES: [(&str, f64); 7] = [
    ("ps", 1e-12),
    ("ns nsec nanos nanosecond", 1e-9),
    ("us µs μs usec micros microsecond", 1e-6),
    ("ms msec millis millisecond", 1e-3),
    ("s sec second", 1.0),
    ("m min minute", 60.0),
    ("h hr hour", 3600.0),
];

const PREFIXES: [(&str, f64); 10] = [
    ("", 1.0),
    ("Ki", 1024.0),
    ("Mi", 1_048_576.0),
    ("Gi", 1_073_741_824.0),
    ("Ti", 1_099_511_627_776.0),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
];

/// What can be counted with a prefix, as in `Melem/s`.
const COUNTED: &str = "op req elem item iter bit bps hz flop";

/// All of `text` as a finite number with an optional unit. Times are given in `s` and sizes in `B`.
pub fn parse(text: &str) -> Option<Measurement> {
    let (value, rest) = split(text.trim())?;
    let rest = rest.trim_start();
    let measured = if let Some(smaller) = rest.strip_prefix(':') {
        // `h:mm:ss` or `m:ss`.
        let mut parts = smaller.split(':').map(|part| part.parse::<f64>().ok());
        let seconds = parts.try_fold(value, |sum, part| Some(sum * 60.0 + part?))?;
        in_unit(seconds, "s")
    } else if let Some(digit) = rest.find(|c: char| c.is_ascii_digit()) {
        // `1m 2.5s`.
        let larger = seconds_in(rest[..digit].trim())?;
        let smaller = parse(&rest[digit..]).filter(|smaller| smaller.unit == "s")?;
        in_unit(value * larger + smaller.value, "s")
    } else {
        // `3.2k req/s` has its prefix on the number.
        let (scale, unit) = match rest.split_once(' ') {
            Some((prefix, unit)) => (PREFIXES.iter().find(|p| p.0 == prefix)?.1, unit.trim()),
            None => (1.0, rest),
        };
        let is_word = |c: char| c.is_alphabetic() || "/%_-".contains(c);
        unit.chars().all(is_word).then_some(())?;
        let (size, unit) = known_unit(unit).unwrap_or_else(|| (1.0, unit.into()));
        in_unit(value * scale * size, &unit)
    };
    measured.value.is_finite().then_some(measured)
}

/// The unit that `text` starts with, if it is one that is converted.
pub fn leading_unit(text: &str) -> Option<&str> {
    let text = text.trim_start_matches([' ', '\t', '\u{a0}']);
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '/');
    let word = &text[..end.unwrap_or(text.len())];
    (!word.is_empty() && known_unit(word).is_some()).then_some(word)
}

fn in_unit(value: f64, unit: &str) -> Measurement {
    let unit = unit.into();
    Measurement { value, unit }
}

/// The number that `text` starts with, and the rest.
fn split(text: &str) -> Option<(f64, &str)> {
    // Digits may be grouped in any style.
    let number =
        regex!(r"^[-+]?(?:[0-9]+(?:[,.'_\u{a0}\u{202f}][0-9]+)*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?");
    let written = number.find(text)?.as_str();
    let digits = written.replace(['\'', '_', '\u{a0}', '\u{202f}'], "");
    let marks: Vec<(usize, &str)> = digits.match_indices([',', '.']).collect();
    let point = marks.last().filter(|&&(at, mark)| {
        let is_repeated = marks.iter().filter(|other| other.1 == mark).count() > 1;
        // `1,234` groups thousands, while `1,25` and `0,125` have a decimal comma.
        let groups = mark == "," && marks.len() == 1 && digits.len() - at == 4;
        !is_repeated && (!groups || digits.trim_start_matches(['-', '+']).starts_with('0'))
    });
    let (whole, fraction) = digits.split_at(point.map_or(digits.len(), |point| point.0));
    // Groups have three digits, or two as in India. Others make a version or a list.
    let mut groups = whole.split([',', '.']).skip(1);
    groups
        .all(|group| matches!(group.len(), 2 | 3))
        .then_some(())?;
    let plain = whole.replace([',', '.'], "") + &fraction.replace(',', ".");
    Some((plain.parse().ok()?, &text[written.len()..]))
}

fn is_one_of(word: &str, known: &str) -> bool {
    let word = word.to_lowercase();
    let singular = word.strip_suffix('s');
    let mut known = known.split(' ');
    known.any(|known| known == word || known.len() > 1 && Some(known) == singular)
}

fn seconds_in(word: &str) -> Option<f64> {
    // `M` is a million, and no minute.
    let time = TIMES
        .iter()
        .find(|time| word != "M" && is_one_of(word, time.0));
    time.map(|time| time.1)
}

/// How many of which base unit `word` stands for.
pub fn known_unit(word: &str) -> Option<(f64, String)> {
    if let Some((amount, per)) = word.split_once('/') {
        let known = known_unit(amount);
        return match seconds_in(per) {
            Some(seconds) => {
                let (size, unit) = known.unwrap_or_else(|| (1.0, amount.into()));
                Some((size / seconds, format!("{unit}/s")))
            }
            // `ns/op` is a time.
            None => known,
        };
    }
    if let Some(seconds) = seconds_in(word) {
        return Some((seconds, "s".into()));
    }
    let lower_case = [("kib", "KiB"), ("mib", "MiB"), ("mb", "MB"), ("gb", "GB")];
    let word = lower_case
        .iter()
        .find(|it| it.0 == word)
        .map_or(word, |it| it.1);
    PREFIXES
        .iter()
        .find_map(|&(prefix, size)| match word.strip_prefix(prefix)? {
            "" => Some((size, String::new())),
            unit if is_one_of(unit, "b byte") => Some((size, "B".into())),
            unit => is_one_of(unit, COUNTED).then(|| (size, unit.into())),
        })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_spelling_comes_out_in_the_base_unit() {
        for (text, value, unit) in [
            ("1.2 ms", 0.0012, "s"),
            ("980µs", 0.00098, "s"),
            ("1,234 ns/iter", 1.234e-6, "s"),
            ("1,25 Seconds", 1.25, "s"),
            ("0,125s", 0.125, "s"),
            ("1m2.5s", 62.5, "s"),
            ("1h 2min 3s", 3723.0, "s"),
            ("1:02.50", 62.5, "s"),
            ("4KiB", 4096.0, "B"),
            ("2.5 MB", 2.5e6, "B"),
            ("64 bytes", 64.0, "B"),
            ("1.5 GiB/s", 1.5 * 1_073_741_824.0, "B/s"),
            ("3.2k req/sec", 3200.0, "req/s"),
            ("2 Melem/s", 2e6, "elem/s"),
            ("5 ops/ms", 5000.0, "ops/s"),
            ("7M", 7e6, ""),
            ("1,234,567.5", 1_234_567.5, ""),
            ("1.234.567,5", 1_234_567.5, ""),
            (" -1e-3 ", -0.001, ""),
            ("12 rows", 12.0, "rows"),
            ("5 %", 5.0, "%"),
        ] {
            let read = parse(text).expect(text);
            assert!((read.value / value - 1.0).abs() < 1e-12, "{text}: {read:?}");
            assert_eq!(read.unit, unit, "{text}");
        }
    }

    #[test]
    fn what_is_no_finite_number_is_refused() {
        for text in [
            "",
            "ms",
            "NaN",
            "inf",
            "1e999",
            "1.2.3",
            "3 of 4",
            "1:inf",
            "2 big rows",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_printed_number_reads_back(value in prop::num::f64::NORMAL) {
            prop_assert_eq!(parse(&format!("{value}")), Some(in_unit(value, "")));
            prop_assert_eq!(parse(&format!("{value:e} s")), Some(in_unit(value, "s")));
        }

        #[test]
        fn any_text_gives_a_finite_number_or_none(text in "[-0-9.,:e mµsKiB/]{0,12}") {
            prop_assert!(parse(&text).is_none_or(|read| read.value.is_finite()));
        }
    }
}
