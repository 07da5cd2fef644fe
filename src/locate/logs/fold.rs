//! Folding away what differs between any two runs: ids, times, numbers and temporary paths.

use regex::{Captures, Regex, regex};

use crate::text::without_colours;

use crate::locate::source_text::excerpt;

const TIME: &str = "<time>";
const ID: &str = "<id>";
const NUMBER: &str = "<n>";

fn volatile() -> &'static Regex {
    regex!(
        r#"(?x-u)
        (?<time>
            (?: \d{4}[-/]\d\d[-/]\d\d[T\ ]
              | (?: (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\ )? (?:\d\d?[\ /])?
                (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [\ /]+\d+,?[\ :] )?
            \d\d?:\d\d:\d\d (?:[.,]\d+)? (?:Z|[+-]\d\d:?\d\d)?
          | \d{4}-\d\d-\d\d\b )
        | (?<temporary> (?:/private)? (?:/tmp|/var/tmp|/var/folders) / [\w.@+/-]+ )
        | (?<id> [0-9a-fA-F]{8} (?:-[0-9a-fA-F]{4}){3} -[0-9a-fA-F]{12} | \b0x[0-9a-fA-F]+ )
        | (?<duration> \b\d+(?:\.\d+)? \ ? (?:ns|us|(?u:[µμ])s|ms|s)\b )
        | (?<number> (?:\B-)? \b\d+ (?:[.,]\d+)* (?:e[-+]?\d+)? \b )
        | (?<word> [A-Za-z0-9]*\d[A-Za-z0-9]* | \b[a-f]{6,}\b )
        "#
    )
}

/// The text with a placeholder for each volatile part, and single spaces.
pub fn fold(text: &str) -> String {
    let text = without_colours(text);
    let folded = volatile().replace_all(&text, |found: &Captures| {
        let is = |group| found.name(group).is_some();
        match &found[0] {
            _ if is("time") || is("duration") => TIME.to_owned(),
            _ if is("id") => ID.to_owned(),
            _ if is("number") => NUMBER.to_owned(),
            path if is("temporary") => temporary(path),
            word => fold_word(word),
        }
    });
    excerpt(&folded.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The name of a file says more than the folder that it happens to lie in.
fn temporary(path: &str) -> String {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    let is_nested = !folder.ends_with("/tmp");
    if is_nested && name.contains('.') && !name.trim_start_matches('.').starts_with("tmp") {
        format!("<tmp>/{}", fold(name))
    } else {
        "<tmp>".to_owned()
    }
}

/// `worker3` keeps its letters; `9f86d081` and `01ARZ3NDEK` are ids.
fn fold_word(word: &str) -> String {
    let pieces: Vec<&[u8]> = word
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit())
        .collect();
    let is_hex = word.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex && word.len() >= 4 || pieces.len() > 3 || pieces.len() == 3 && word.len() >= 8 {
        return ID.to_owned();
    }
    let folded = pieces.iter().map(|piece| match piece[0] {
        b'0'..=b'9' => NUMBER.into(),
        _ => String::from_utf8_lossy(piece),
    });
    folded.collect()
}

/// What two texts are compared by. An id is all digits now and then, and is still the same id.
pub fn identity(folded: &str) -> String {
    folded.replace(ID, NUMBER)
}

/// Whether nothing but placeholders and punctuation is left.
pub fn says_nothing(folded: &str) -> bool {
    let rest = identity(folded).replace(NUMBER, "").replace(TIME, "");
    !rest.chars().any(char::is_alphanumeric)
}

/// Whether a field of this name holds an id or a time, whatever its value looks like.
pub fn is_volatile_key(key: &str) -> bool {
    let key_pattern = regex!(
        r"(?x)
            (?i: (^|[._@-]) (id|uuid|guid|pid|tid|ts|time|timestamp|date|at|seed|duration|elapsed
                             |latency|ms|us|ns|secs|seconds|traceparent|busy|idle) $ )
            | [a-z](Id|ID|At|Time|Ms)$"
    );
    key_pattern.is_match(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_between_any_two_runs_is_folded() {
        for (text, expected) in [
            ("2026-01-02T03:04:05.678Z  INFO ready", "<time> INFO ready"),
            ("Jan  2 03:04:05 host up", "<time> host up"),
            ("took 1.5ms, then 20 µs", "took <time>, then <time>"),
            ("job 123e4567-e89b-12d3-a456-426614174000", "job <id>"),
            (
                "at 0x7ffe req-9f86d081 01ARZ3NDEKTSV4",
                "at <id> req-<id> <id>",
            ),
            ("worker3 got -12 of 1,024.5", "worker<n> got <n> of <n>"),
            ("from 10.0.0.7:8080", "from <n>:<n>"),
            (
                "in /tmp/tmpab_x and /tmp/x/app.py",
                "in <tmp> and <tmp>/app.py",
            ),
            ("\x1b[31mred\x1b[0m", "red"),
            ("café is bad", "café is bad"),
        ] {
            assert_eq!(fold(text), expected);
        }
    }

    #[test]
    fn any_hexadecimal_id_folds_alike() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let line = format!("request {:08x} done", random.u32(..));
            assert_eq!(identity(&fold(&line)), "request <n> done", "{line}");
        }
    }
}
