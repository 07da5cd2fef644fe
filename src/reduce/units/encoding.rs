//! Text as UTF-8, and back to exactly the bytes that it was saved as.

const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Utf8 {
        bom: bool,
    },
    Utf16 {
        big_endian: bool,
    },
    /// Any other bytes, each read as one character.
    Latin1,
}

impl Encoding {
    /// The text leaves out a byte order mark.
    pub fn decode(bytes: Vec<u8>) -> (Self, String) {
        let bytes = match String::from_utf8(bytes) {
            Ok(mut text) => {
                let bom = text.starts_with(BOM);
                text.drain(..if bom { BOM.len() } else { 0 });
                return (Self::Utf8 { bom }, text);
            }
            Err(error) => error.into_bytes(),
        };
        if let [mark @ [0xFF, 0xFE] | mark @ [0xFE, 0xFF], pairs @ ..] = bytes.as_chunks().0
            && bytes.len().is_multiple_of(2)
        {
            let big_endian = mark[0] == 0xFE;
            let unit = if big_endian {
                u16::from_be_bytes
            } else {
                u16::from_le_bytes
            };
            if let Ok(text) = char::decode_utf16(pairs.iter().copied().map(unit)).collect() {
                return (Self::Utf16 { big_endian }, text);
            }
        }
        (Self::Latin1, bytes.into_iter().map(char::from).collect())
    }

    /// Only UTF-8 may be cut inside a character.
    pub fn encode(self, text: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Utf8 { bom: false } => text,
            Self::Utf8 { bom: true } => [BOM.as_bytes(), &text].concat(),
            Self::Utf16 { big_endian } => {
                let bytes = if big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                };
                let text = String::from_utf8_lossy(&text);
                let units = BOM.encode_utf16().chain(text.encode_utf16());
                units.flat_map(bytes).collect()
            }
            Self::Latin1 => {
                let decoded = String::from_utf8_lossy(&text);
                let bytes: Result<_, _> = decoded.chars().map(u8::try_from).collect();
                // Text from another file may not fit, and must not be lost.
                bytes.unwrap_or(text)
            }
        }
    }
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
}
