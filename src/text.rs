//! Reading text as people save it, and showing other people's text safely.

use std::borrow::Cow;

use anstream::adapter::strip_bytes;

/// Decodes UTF-8, or UTF-16 with a byte order mark, as PowerShell and spreadsheets write it.
/// Anything else is taken for Latin-1, which keeps every ASCII character in its place.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest
            .chunks_exact(2)
            .map(|pair| unit([pair[0], pair[1]]))
            .collect();
        Cow::Owned(String::from_utf16_lossy(&units))
    };
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => String::from_utf8_lossy(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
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
        match line.contains(&ESCAPE) {
            true => plain.extend(strip_bytes(line).flatten()),
            false => plain.extend(line),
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

/// The word of `known` that `word` is likeliest to be a misspelling of.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let similarity = |other: &str| strsim::jaro_winkler(word, other);
    known
        .into_iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

#[cfg(test)]
mod tests {
    use super::*;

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
