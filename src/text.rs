//! Reading text as people save it, and showing other people's text safely.

use std::borrow::Cow;

use anstream::adapter::strip_bytes;
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const BOM: &str = "\u{feff}";

/// Decodes UTF-8, or UTF-16 with a byte order mark, as PowerShell and spreadsheets write it.
/// Anything else is taken for Latin-1 as Windows has it, in which every byte is a character.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    without_mark(bytes).decode(bytes).0
}

/// As git tells: by a zero byte near the start. A log may have a stray one further on.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(8000).any(|&byte| byte == 0)
}

/// The encoding of bytes that start with no byte order mark.
fn without_mark(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    str::from_utf8(bytes).map_or(WINDOWS_1252, |_| UTF_8)
}

/// How a text was saved, so that parts of it can be saved in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    kind: &'static encoding_rs::Encoding,
    has_mark: bool,
}

impl Encoding {
    /// Leaves any bytes as they are.
    pub const BYTES: Self = Self {
        kind: UTF_8,
        has_mark: false,
    };

    /// As [`decode`], but a text that is damaged is read as Latin-1, so that no byte is lost.
    pub fn decode(bytes: Vec<u8>) -> (Self, String) {
        // An input may have hundreds of megabytes, so the usual one is not copied.
        let bytes = &match String::from_utf8(bytes) {
            Ok(text) if !text.starts_with(BOM) => return (Self::BYTES, text),
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        let (text, kind, is_damaged) = without_mark(bytes).decode(bytes);
        let has_mark = encoding_rs::Encoding::for_bom(bytes).is_some();
        if is_damaged {
            let (kind, has_mark) = (WINDOWS_1252, false);
            return (
                Self { kind, has_mark },
                kind.decode_without_bom_handling(bytes).0.into(),
            );
        }
        (Self { kind, has_mark }, text.into())
    }

    /// Only such a text may be cut inside a character.
    pub fn is_utf8(self) -> bool {
        self.kind == UTF_8
    }

    pub fn encode(self, mut text: Vec<u8>) -> Vec<u8> {
        if self.has_mark {
            text.splice(..0, BOM.bytes());
        }
        if self.is_utf8() {
            return text;
        }
        let whole = String::from_utf8_lossy(&text);
        if self.kind == UTF_16LE {
            whole.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.kind == UTF_16BE {
            whole.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else if let (bytes, _, false) = self.kind.encode(&whole) {
            bytes.into()
        } else {
            // Text from another file does not fit, and must not be lost.
            text
        }
    }
}

/// Removes the escape sequences that colour text on a terminal, or move its cursor.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    match without_colours_in(text.as_bytes()) {
        Cow::Borrowed(_) => Cow::Borrowed(text),
        Cow::Owned(plain) => String::from_utf8_lossy(&plain).into_owned().into(),
    }
}

/// [`without_colours`], for output that need not be UTF-8.
pub fn without_colours_in(output: &[u8]) -> Cow<'_, [u8]> {
    const ESCAPE: u8 = 0x1B;
    if !output.contains(&ESCAPE) {
        return Cow::Borrowed(output);
    }
    let mut plain = Vec::with_capacity(output.len());
    // Each line stands alone, so that a sequence that is never closed hides no later line.
    for line in output.split(|&byte| byte == b'\n') {
        if line.contains(&ESCAPE) {
            plain.extend(strip_bytes(line).flatten());
        } else {
            plain.extend(line);
        }
        plain.push(b'\n');
    }
    plain.pop();
    Cow::Owned(plain)
}

/// The first characters of a commit id. Any other name, such as a line of `--over`, stays whole.
pub fn short_id(id: &str) -> &str {
    let is_commit_id = matches!(id.len(), 40 | 64) && id.bytes().all(|it| it.is_ascii_hexdigit());
    if is_commit_id { &id[..9] } else { id }
}

/// "1 run", "2 runs".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// "a", "a and b", "a, b and 3 more".
pub fn listed(names: impl IntoIterator<Item: ToString>) -> String {
    let names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
    match &names[..] {
        [a, b, c] => format!("{a}, {b} and {c}"),
        [a, b, rest @ ..] if !rest.is_empty() => format!("{a}, {b} and {} more", rest.len()),
        few => few.join(" and "),
    }
}

/// The word of `known` that `word` is likeliest to be a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |other: &str| strsim::jaro_winkler(word, other);
    known
        .into_iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_bytes_come_back(mark in 0..4usize, rest in proptest::collection::vec(any::<u8>(), 0..9)) {
            let marks: [&[u8]; 4] = [b"", b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF"];
            let bytes = [marks[mark], &rest].concat();
            let (encoding, text) = Encoding::decode(bytes.clone());
            prop_assert_eq!(encoding.encode(text.into_bytes()), bytes);
        }
    }

    #[test]
    fn every_escape_sequence_goes_and_the_text_stays() {
        for coloured in [
            "\x1b[1;31mé\x1b[0m\tb\r\nc",
            "\x1b[4:3mé\x1b[K\tb\r\nc\x1b(B",
            "\x1b]8;;http://a\x1b\\é\x1b]8;;\x07\tb\r\nc",
            "é\tb\r\x1b]0;never closed\nc",
        ] {
            assert_eq!(without_colours(coloured), "é\tb\r\nc", "{coloured:?}");
        }
    }

    #[test]
    fn every_encoding_reads_alike() {
        let saved: [&[u8]; 5] = [
            b"a\xC3\xA9",
            b"\xEF\xBB\xBFa\xC3\xA9",
            b"\xFF\xFEa\0\xE9\0",
            b"\xFE\xFF\0a\0\xE9",
            b"a\xE9",
        ];
        for bytes in saved {
            assert_eq!(decode(bytes), "aé");
        }
    }
}
