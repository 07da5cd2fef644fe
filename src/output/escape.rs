//! Keeping other people's text as text: in terminals, CI logs, Markdown, HTML and XML.
//!
//! Any format may be printed into a CI log, so none lets a line act as a workflow command.
//! All output passes through [`printable`] or [`json`], which also mask secrets.

use regex::{Captures, regex};

use crate::sys::secrets;
use crate::text::without_colours;

/// The fields of JSON that hold only our own words and times. Programs branch on them, so they stay
/// as they are even if a value of `env` happens to be the same.
const OWN_WORDS: [&str; 11] = [
    "date",
    "direction",
    "event",
    "kind",
    "mark",
    "outcome",
    "started",
    "step",
    "time",
    "toss",
    "verdict",
];

/// The fields of JSON that hold the ids of commits, which stay as they are for the same reason.
const IDS: [&str; 7] = [
    "commit", "culprit", "culprits", "id", "new", "old", "parents",
];

/// Whether `character` can move the cursor, reorder text, or make XML invalid.
pub fn is_hazard(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// Masks secrets, drops colour codes, ends every line with `\n`, and spells out other control characters.
pub fn printable(text: &str) -> String {
    let text = secrets::mask(&without_colours(text)).replace("\r\n", "\n");
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\r' => shown.push('\n'),
            _ if is_hazard(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// [`printable`], with a space for each line break and tab.
pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// For a terminal or a CI log. Apply it to whole lines: a command depends on where a line starts.
pub fn terminal(text: &str) -> String {
    defuse(&printable(text), r"$1\[", r"$1\::")
}

/// For the content and the quoted attributes of XML and HTML.
pub fn xml(text: &str) -> String {
    let escaped = printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;");
    defuse(&escaped, "$1&#91;", "$1&#58;:")
}

/// For serialized JSON. Apart from masking secrets, it leaves the value as it is.
pub fn json(serialized: &str) -> String {
    let mut escaped = String::with_capacity(serialized.len());
    for character in mask_strings(serialized).chars() {
        if is_hazard(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    defuse_brackets(&escaped, r"$1\u005b")
}

/// Masks inside the strings of JSON alone, so that its keys and numbers stay whole.
fn mask_strings(serialized: &str) -> String {
    let mut field = String::new();
    let strings = regex!(r#"("(?:[^"\\]|\\.)*")(:?)"#);
    let masked = strings.replace_all(serialized, |found: &Captures| {
        let text: String = serde_json::from_str(&found[1]).unwrap_or_default();
        let is_id = IDS.contains(&&*field) && regex!("^[0-9a-f]{40,64}$").is_match(&text);
        if !found[2].is_empty() {
            field = text;
        } else if !is_id && !OWN_WORDS.contains(&&*field) {
            return serde_json::Value::from(secrets::mask(&text)).to_string();
        }
        found[0].to_owned()
    });
    masked.into()
}

/// `::` starts a workflow command after any blank or invisible characters.
fn defuse(text: &str, bracket: &str, colons: &str) -> String {
    let text = defuse_brackets(text, bracket);
    let command = regex!(r"(?m)^([^\n!-~\p{L}\p{N}]*)::");
    command.replace_all(&text, colons).into()
}

/// `##[`, `##vso[` and `##teamcity[` start a workflow command anywhere in a line.
fn defuse_brackets(text: &str, bracket: &str) -> String {
    let command = regex!(r"(##[a-zA-Z]*)\[");
    command.replace_all(text, bracket).into()
}

/// For a paragraph, a heading or a table cell of Markdown. It mentions nobody.
pub fn markdown(text: &str) -> String {
    let line = one_line(text);
    let characters: Vec<char> = line.trim().chars().collect();
    let digits = characters.iter().take_while(|c| c.is_ascii_digit()).count();
    let in_word = |place: usize| characters.get(place).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (place, &character) in characters.iter().enumerate() {
        let follows_word = place > 0 && in_word(place - 1);
        let starts_block = match character {
            '#' | '-' | '+' | '=' => place == 0,
            '.' | ')' => place == digits && digits > 0 && !in_word(place + 1),
            _ => false,
        };
        match character {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '@' if !follows_word => escaped += "@&#8203;",
            '_' if follows_word && in_word(place + 1) => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => {
                escaped.extend(['\\', character]);
            }
            _ if starts_block => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    terminal(&escaped)
}

/// A preformatted block of Markdown that `text` cannot close. It ends with a line break.
pub fn markdown_block(text: &str, language: &str) -> String {
    let text = printable(text);
    let text = text.trim_end();
    if text.contains("```") || text.contains('<') || terminal(text) != text {
        format!("<pre>\n{}\n</pre>\n", xml(text))
    } else {
        format!("```{language}\n{text}\n```\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "Fix std::mem in tests/a_b.py::test_c (#12), café 日本";
        for escape in [terminal, xml, markdown] {
            assert_eq!(escape(text), text);
        }
    }

    #[test]
    fn colours_are_dropped_and_other_controls_are_spelled_out() {
        assert_eq!(terminal("\x1b[1;31mred\x1b[0m\x1b[K\r\n"), "red\n");
        assert_eq!(
            terminal("\x1b]0;t\x07a\n\x07\u{202e}"),
            "a\n\\u{7}\\u{202e}"
        );
    }

    #[test]
    fn workflow_commands_are_defused() {
        assert_eq!(
            terminal("a\r \u{200b}::error::x"),
            "a\n \u{200b}\\::error::x"
        );
        assert_eq!(
            terminal(":\x1b[m:a ##[b] ##vso[c]"),
            r"\::a ##\[b] ##vso\[c]"
        );
        assert_eq!(xml("::a ##[b]"), "&#58;:a ##&#91;b]");
    }

    #[test]
    fn markdown_keeps_markup_as_text() {
        assert_eq!(
            markdown("# <b> [a](b) | *c* @d\n`e`"),
            r"\# &lt;b&gt; \[a\](b) \| \*c\* @&#8203;d \`e\`"
        );
        assert_eq!(markdown("1. a"), r"1\. a");
        assert_eq!(markdown_block("a\n", "sh"), "```sh\na\n```\n");
        assert_eq!(
            markdown_block("```</pre>", ""),
            "<pre>\n```&lt;/pre&gt;\n</pre>\n"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_format_lets_text_act(text in "(::|:|##|#|\\[|\x1b|\x1b\\[m|\r|\n| |\u{85}|\u{9b}|a|\\\\|`){0,12}") {
            let serialized = json(&serde_json::to_string(&text).unwrap());
            prop_assert_eq!(&serde_json::from_str::<String>(&serialized).unwrap(), &text);
            let block = markdown_block(&text, "");
            for shown in [terminal(&text), xml(&text), markdown(&text), block, serialized] {
                prop_assert!(!shown.contains(is_hazard) && !shown.contains("##["), "{shown:?}");
                prop_assert!(!shown.lines().any(|line| line.trim().starts_with("::")), "{shown:?}");
            }
        }
    }
}
