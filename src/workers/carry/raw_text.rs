//! A file of tests as text, and back, byte for byte.
//!
//! Tests of parsers hold bytes that are not UTF-8 on purpose, among text that is. No one encoding
//! fits such a file, so each of those bytes stands as a character for private use.

use std::ops::RangeInclusive;

use crate::sys::files::FileCopy;
use crate::text::is_binary;

/// The last byte of each of these is the byte that it stands for.
const STAND_INS: RangeInclusive<char> = '\u{10fe80}'..='\u{10feff}';

/// `None` for a binary file.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    if is_binary(bytes) {
        return None;
    }
    let stand_in = |byte: u8| char::from_u32(*STAND_INS.start() as u32 | u32::from(byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if STAND_INS.contains(&character) {
                text.extend(character.to_string().bytes().flat_map(stand_in));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().copied().flat_map(stand_in));
    }
    Some(text)
}

/// The file's text, which is empty if it is no text.
pub fn text_in(file: &FileCopy) -> String {
    as_text(&file.bytes).unwrap_or_default()
}

pub fn as_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        if STAND_INS.contains(&character) {
            bytes.push(character as u8);
        } else {
            bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_byte_changes(raw in prop::collection::vec(1..=255u8, 0..30), text in "[aé\u{10fe7f}-\u{10fe81}]*") {
            let bytes = [&raw, text.as_bytes()].concat();
            prop_assert_eq!(as_bytes(&as_text(&bytes).unwrap()), bytes);
        }
    }
}
