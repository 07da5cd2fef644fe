use proptest::prelude::*;
use regex::bytes::Regex;

use super::json_level::JsonLevel;
use super::positions::Positions;
use super::{By, Files};
use crate::engine::reduce::Selection;
use crate::engine::reduce::tests::{reduce, trusting};
use crate::engine::search::Outcome;
use crate::reduce::units::json::Outline;
use crate::sys::files::FileCopy;

fn copy(path: &str, bytes: impl Into<Vec<u8>>) -> FileCopy {
    FileCopy {
        path: path.into(),
        bytes: bytes.into(),
        executable: false,
    }
}

/// Reduces to what holds every one of `needles`, and returns each file's bytes.
fn reduced(files: Vec<FileCopy>, plan: &[By], keep: &[&str], needles: &[&[u8]]) -> Vec<Vec<u8>> {
    let keep: Vec<Regex> = keep
        .iter()
        .map(|pattern| Regex::new(pattern).unwrap())
        .collect();
    let bytes = |files: &Files, kept: &Selection| -> Vec<Vec<u8>> {
        files
            .render(kept)
            .into_iter()
            .map(|file| file.bytes)
            .collect()
    };
    let result = reduce(
        Files::new(files, plan, &keep).unwrap(),
        &trusting(),
        1,
        |files, kept| {
            let all = bytes(files, kept).concat();
            Outcome::from_failed(
                needles
                    .iter()
                    .all(|needle| all.windows(needle.len()).any(|w| w == *needle)),
            )
        },
    );
    let best = result.minimizer.best().unwrap();
    bytes(result.minimizer.units(&best), &best.kept)
}

fn text(text: &str, plan: &[By], keep: &[&str], needle: &str) -> String {
    let mut files = reduced(vec![copy("f", text)], plan, keep, &[needle.as_bytes()]);
    String::from_utf8(files.remove(0)).unwrap()
}

#[test]
fn each_unit_leaves_its_own_smallest_text() {
    let input = "\u{feff}id,note\r\n1,\"a\r\nbé cd\"\r\n2,e";
    assert_eq!(
        text(input, &[By::Csv], &[], "é"),
        "\u{feff}id,note\r\n1,\"a\r\nbé cd\"\r\n"
    );
    assert_eq!(text(input, &[By::Line], &[], "é"), "\u{feff}bé cd\"\r\n");
    assert_eq!(text(input, &[By::Line, By::Token], &[], "é"), "\u{feff}bé ");
    assert_eq!(
        text(input, &[By::Csv, By::Char], &[], "é"),
        "\u{feff}id,note\r\né"
    );
    assert_eq!(
        reduced(vec![copy("f", input)], &[By::Byte], &[], &[b"\xA9"]),
        [b"\xA9"]
    );
}

#[test]
fn utf16_is_cut_at_its_own_line_breaks() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let files = vec![copy("f", utf16("\u{feff}a\r\n\u{10a}x\r\nc\r\n"))];
    assert_eq!(
        reduced(files, &[By::Line], &[], &[b"x\0"]),
        [utf16("\u{feff}\u{10a}x\r\n")]
    );
}

#[test]
fn what_keep_protects_stays_through_finer_cuts() {
    assert_eq!(
        text("a\n# one\nbxb\n", &[By::Line, By::Char], &["#"], "x"),
        "# one\nx"
    );
    assert_eq!(text("a\n# one\nbxb\n", &[By::Char], &["#"], "x"), "#x");
    assert_eq!(
        text(r#"{"a":{"v":[1],"b":2},"c":"x"}"#, &[By::Json], &["v"], "x"),
        r#"{"a":{"v":[]},"c":"x"}"#
    );
}

#[test]
fn json_loses_values_at_every_depth() {
    let input = r#"{"a": [1, {"b": [2, 3.50], "c": 4}], "d": {"e": 5}}"#;
    assert_eq!(
        text(input, &[By::Json], &[], "3.5"),
        r#"{"a": [{"b": [3.50]}]}"#
    );
    assert_eq!(text("[1]\n[2, 3]\n[4]\n", &[By::Json], &[], "3"), "[3]\n");
    let deep = |inner: &str| format!("{}{inner}{}", "[".repeat(40), "]".repeat(40));
    assert_eq!(text(&deep("1,2,3"), &[By::Json], &[], "2"), deep("2"));
}

#[test]
fn a_folder_loses_files_and_then_lines() {
    let files = vec![
        copy("a", "1\nx\n"),
        copy("b", "2\n"),
        copy("c", ""),
        copy("d/lock", "3\n4\n"),
        copy("e", "y\n5\n"),
    ];
    let left = reduced(files, &[By::File, By::Line], &["lock$"], &[b"x", b"y"]);
    assert_eq!(left, [&b"x\n"[..], b"3\n4\n", b"y\n"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
    #[test]
    fn positions_agree_with_a_plain_set(members in proptest::collection::btree_set(0..200usize, 0..90)) {
        let positions: Positions = members.iter().rev().copied().collect();
        for at in 0..270 {
            prop_assert_eq!(positions.get(at), members.iter().nth(at).copied());
            prop_assert_eq!(positions.count_below(at), members.range(..at).count());
        }
    }

    #[test]
    fn one_level_of_json_is_cut_as_the_whole_outline_is(depth in 0..4usize, mask: u16) {
        let text = br#"{"a" : [1 , {"b":"]", "c":[],}, null ], "d":{"e":1,"f":2} ,"g":0} [[3,4,],[5]] 6 "#;
        let outline = Outline::parse(text).unwrap();
        let nodes = (0..outline.nodes.len()).filter(|&node| outline.nodes[node].depth == depth);
        let nodes: Selection = nodes.collect();
        let dropped: Selection = (0..nodes.len()).filter(|rank| mask >> rank & 1 == 1).collect();
        let (level, _) = JsonLevel::read(text, depth, &Selection::default()).unwrap();
        prop_assert_eq!(level.bytes_of(&dropped), outline.bytes_of(&nodes.pick(&dropped)));
    }
}
