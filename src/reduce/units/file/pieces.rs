//! Where lines, CSV rows, tokens and characters begin.

use super::positions::Positions;

/// The separators that need no evidence from the header.
const USUAL_SEPARATORS: &[u8] = b",;\t|";

/// So many rows show how wide a row usually is, even below a long title.
const SAMPLED_ROWS: usize = 30;

/// The header's separator shows within so many bytes.
const LONGEST_HEADER: usize = 1 << 16;

/// The length of the line break at the start of `rest`.
fn line_break(rest: &[u8]) -> Option<usize> {
    match rest {
        [b'\r', b'\n', ..] => Some(2),
        [b'\r' | b'\n', ..] => Some(1),
        _ => None,
    }
}

pub fn lines(text: &[u8]) -> Positions {
    let end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    (0..text.len())
        .filter(|&at| at == 0 || text[at - 1] == end)
        .collect()
}

pub fn characters(text: &[u8]) -> Positions {
    (0..text.len())
        .filter(|&at| at == 0 || text[at] & 0xC0 != 0x80)
        .collect()
}

/// A token is a word or one other character, with the blanks after it, so that words stay apart.
pub fn tokens(text: &[u8]) -> Positions {
    let first = text.len() - text.trim_ascii_start().len();
    let starts = (first + 1..text.len()).filter(|&at| {
        !(text[at].is_ascii_whitespace() || is_in_word(text[at]) && is_in_word(text[at - 1]))
    });
    (0..text.len().min(1)).chain(starts).collect()
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Where each row begins, and how many rows the header and any title or comment above it take.
pub fn rows(text: &[u8]) -> (Positions, usize) {
    let separators = separators(text);
    // Each of the first rows: how many fields it fills, and the text from its start on.
    let (mut starts, mut sample) = (Positions::default(), Vec::new());
    let mut at = 0;
    while at < text.len() {
        starts.insert(at);
        let row = &text[at..];
        let (mut field_start, mut filled) = (true, 0);
        while let Some(&byte) = text.get(at) {
            if let Some(length) = line_break(&text[at..]) {
                at += length;
                break;
            }
            let separates = separators.contains(&byte);
            let opens = field_start && !separates && byte != b' ';
            filled += usize::from(opens);
            let quoted = (opens && byte == b'"').then(|| quoted_length(&text[at..], &separators));
            at += quoted.flatten().unwrap_or(1);
            field_start = separates || (field_start && !opens);
        }
        if sample.len() < SAMPLED_ROWS {
            sample.push((filled, row));
        }
    }
    // The header is the first row that fills about as many fields as rows usually do.
    let mut widths: Vec<usize> = sample.iter().map(|row| row.0).filter(|&n| n > 0).collect();
    widths.sort_unstable();
    let usual = widths.get(widths.len() / 2).copied().unwrap_or(0);
    let header = sample.iter().position(|&(width, row)| {
        let remark = row.starts_with(b"sep=") || (row.starts_with(b"#") && width != usual);
        2 * width > usual && !remark
    });
    let head = header.unwrap_or(0) + 1;
    (starts, head.min(sample.len()))
}

/// The usual separators, and the signs of a header that has none of those.
fn separators(text: &[u8]) -> Vec<u8> {
    let sample = &text[..text.len().min(LONGEST_HEADER)];
    let mut lines = sample.split(|byte| b"\r\n".contains(byte));
    let header = lines.find(|line| !line.is_empty()).unwrap_or_default();
    let mut separators = USUAL_SEPARATORS.to_vec();
    if let Some([declared]) = header.strip_prefix(b"sep=") {
        separators.push(*declared);
    } else if !header.iter().any(|byte| USUAL_SEPARATORS.contains(byte)) {
        let signs = header
            .iter()
            .filter(|byte| !byte.is_ascii_alphanumeric() && **byte != b'"');
        separators.extend(signs.collect::<std::collections::BTreeSet<_>>());
    }
    separators
}

/// The length of the quoted field that `rest` starts with. A quote that is never closed at the end
/// of a field is an ordinary character, so that one stray quote does not swallow the file.
fn quoted_length(rest: &[u8], separators: &[u8]) -> Option<usize> {
    let ends_field = |after: &[u8]| {
        let next = after
            .iter()
            .find(|&&byte| byte != b' ' || separators.contains(&byte));
        next.is_none_or(|byte| separators.contains(byte) || b"\r\n".contains(byte))
    };
    let mut at = 1;
    loop {
        at += rest[at..].iter().position(|&byte| byte == b'"')? + 1;
        match rest.get(at) {
            Some(b'"') => at += 1,
            _ if ends_field(&rest[at..]) => return Some(at),
            _ if rest[at - 2] == b'\\' => {}
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut<'a>(text: &'a str, starts: &Positions) -> Vec<&'a str> {
        let start = |piece| starts.get(piece).unwrap_or(text.len());
        let pieces = (0..starts.len()).map(|piece| &text[start(piece)..start(piece + 1)]);
        pieces.collect()
    }

    #[test]
    fn quoted_line_breaks_stay_in_their_row_with_any_separator() {
        for separator in [",", ";", "\t", "|", ":", "~", " ", ", ", "\x1f", "¦"] {
            for end in ["\n", "\r\n", "\r"] {
                let expected = ["a,b\n", "1,\"x\n\"\"y\"\"\n\"\n", "2,5\"\n", "\"\n\",3"];
                let expected = expected.map(|row| row.replace(',', separator).replace('\n', end));
                let text = expected.concat();
                let (starts, head) = rows(text.as_bytes());
                assert_eq!(
                    (cut(&text, &starts), head),
                    (expected.iter().map(String::as_str).collect(), 1)
                );
            }
        }
    }

    #[test]
    fn rows_and_fields_may_break_lines_differently() {
        let expected = ["a,b\r", "1,\"x\ny\"\r", "2,z\r"];
        let text = expected.concat();
        assert_eq!(cut(&text, &rows(text.as_bytes()).0), expected);
    }

    #[test]
    fn a_stray_quote_swallows_nothing() {
        assert_eq!(rows(b"a,b\n1,\"x\n2,\"y\"\n3,\"z\n4,w\n").0.len(), 5);
    }

    #[test]
    fn rows_above_the_header_belong_to_it() {
        for (above, head) in [
            ("", 1),
            ("sep=;\n", 2),
            ("Stock;;\n;;\n", 3),
            ("\n# a; b\n", 3),
        ] {
            let text = format!("{above}a;b;c\n1;2;3\n4;;6\n7;8;9\n");
            assert_eq!(rows(text.as_bytes()).1, head, "{text}");
        }
    }

    #[test]
    fn tokens_take_the_blanks_after_them() {
        let text = " if (né_1)\n  x";
        assert_eq!(
            cut(text, &tokens(text.as_bytes())),
            [" if ", "(", "né_1", ")\n  ", "x"]
        );
    }
}
