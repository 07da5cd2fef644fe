//! Cutting text into words that compare alike however they are spelled.
//!
//! `parseHeaders`, `parse_header` and "parsing headers" all give the words `pars`, `header` and the
//! pair of them. A name of more than two parts is also a word as a whole.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ops::Range;

/// A hash of a word in its plain form.
pub type Word = u64;

pub type ByWord<T> = HashMap<Word, T, BuildHasherDefault<AsItIs>>;

/// A word is a hash already. To hash it again would be most of the work on a large range.
#[derive(Default)]
pub struct AsItIs(Word);

impl Hasher for AsItIs {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = hash(bytes);
    }

    fn write_u64(&mut self, word: Word) {
        self.0 = word;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Longer lines are minified code or data.
const LONGEST_LINE: usize = 500;

/// Hands each word of `text` to `take`, with its spelling there.
pub fn each_word(text: &str, mut take: impl FnMut(Word, &str)) {
    for line in text.lines() {
        let mut previous: Option<(Word, usize)> = None;
        // The name so far, where it starts, and how many parts it has.
        let (mut name, mut name_start, mut length) = (0, 0, 0);
        let mut parts = parts(line)
            .take_while(|part| part.end <= LONGEST_LINE)
            .peekable();
        while let Some(part) = parts.next() {
            let word = hash(stem(&line.as_bytes()[part.clone()]));
            if part.len() > 1 {
                take(word, &line[part.clone()]);
            }
            if let Some((before, start)) = previous {
                take(joined(before, word), &line[start..part.end]);
            }
            previous = Some((word, part.start));
            (name, name_start, length) = match length {
                0 => (word, part.start, 1),
                _ => (joined(name, word), name_start, length + 1),
            };
            let gap = parts.peek().map(|next| &line[part.end..next.start]);
            if !matches!(gap, Some("" | "_" | "__" | "-")) {
                if length > 2 {
                    take(name, &line[name_start..part.end]);
                }
                length = 0;
            }
        }
    }
}

/// The runs of letters and digits, cut where a capital starts a new word. Numbers are left out.
fn parts(line: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = line.as_bytes();
    let is_inside = |at: usize| {
        bytes
            .get(at)
            .is_some_and(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
    };
    let mut at = 0;
    let parts = std::iter::from_fn(move || {
        let start = (at..bytes.len()).find(|&at| is_inside(at))?;
        at = (start + 1..).find(|&at| !is_inside(at) || starts_word(bytes, at))?;
        Some(start..at)
    });
    parts.filter(|part| !bytes[part.start].is_ascii_digit())
}

/// True at the `H` of `parseHeader` and of `HTTPHeader`.
fn starts_word(bytes: &[u8], at: usize) -> bool {
    let is_before_small = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    bytes[at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || is_before_small)
}

/// Takes off one of the commonest endings of English.
fn stem(part: &[u8]) -> &[u8] {
    const SHORTEST_STEM: usize = 3;
    let length = match part {
        [.., b's', b's'] => 0,
        [.., b'i', b'n', b'g'] => 3,
        [.., b'e', b'd' | b's'] => 2,
        [.., b's' | b'e'] => 1,
        _ => 0,
    };
    &part[..(part.len() - length).max(SHORTEST_STEM).min(part.len())]
}

/// FNV-1a, which needs no copy of the word in lower case.
fn hash(part: &[u8]) -> Word {
    part.iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ Word::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3)
    })
}

fn joined(first: Word, second: Word) -> Word {
    (first.rotate_left(23) ^ second).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::proptest;

    use super::*;

    fn words(text: &str) -> BTreeSet<Word> {
        let mut words = BTreeSet::new();
        each_word(text, |word, _| _ = words.insert(word));
        words
    }

    #[test]
    fn a_name_is_the_same_in_every_style() {
        let plain = words("parse_http_header");
        assert_eq!(plain.len(), 6);
        for spelling in ["parseHTTPHeaders", "--parse-http-header", "ParseHttpHeader"] {
            assert_eq!(words(spelling), plain, "{spelling}");
        }
        assert!(words("parsing http headers").is_subset(&plain));
        assert_ne!(words("header_http_parse"), plain);
    }

    proptest! {
        #[test]
        fn a_spelling_is_a_piece_of_the_text_that_gives_its_word(text in "[a-cA-Cé_ 1.\n-]{0,40}") {
            each_word(&text, |word, spelling| {
                assert!(text.contains(spelling));
                assert!(words(spelling).contains(&word), "{spelling:?}");
            });
        }
    }
}
