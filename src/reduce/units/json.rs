//! Where each value of a JSON text lies, so that values can be cut out and the rest left as it is.
//!
//! It reads any depth, several values in a row (JSON Lines), comments, trailing commas and `NaN`.
//! Inputs that make a program fail often have bad escapes or control characters in their strings.
//! Libraries refuse those, so strings are only passed over here.

use std::ops::Range;

use anyhow::{Result, anyhow};

use crate::engine::reduce::Selection;

#[derive(Clone, Default)]
pub struct JsonNode {
    /// A member's key with its quotes; otherwise empty, where the value starts.
    pub key: Range<usize>,
    pub value: Range<usize>,
    /// The end of the comma and blanks that follow.
    pub tail_end: usize,
    pub parent: Option<usize>,
    pub depth: usize,
    previous: Option<usize>,
    pub next: Option<usize>,
}

/// Every value in the order of the text, so a container comes before what it holds.
pub struct Outline {
    pub nodes: Vec<JsonNode>,
}

struct JsonReader<'a> {
    text: &'a [u8],
    at: usize,
}

impl JsonReader<'_> {
    /// Passes blanks and comments, and returns the byte after them.
    fn peek(&mut self) -> Option<u8> {
        loop {
            let rest = &self.text[self.at..];
            self.at += match rest {
                [b' ' | b'\t' | b'\n' | b'\r' | 0x1A | 0, ..] => 1,
                [b'/', b'/', ..] => rest
                    .iter()
                    .position(|b| b"\r\n".contains(b))
                    .unwrap_or(rest.len()),
                [b'/', b'*', body @ ..] => match body.windows(2).position(|end| end == b"*/") {
                    Some(length) => length + 4,
                    None => return Some(b'/'),
                },
                _ => return rest.first().copied(),
            };
        }
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn string(&mut self) -> Result<()> {
        let mut end = self.at + 1;
        loop {
            match self.text.get(end) {
                Some(b'"') => break,
                Some(b'\\') => end += 2,
                Some(b'\n') | None => return Err(self.expected("the string to end on its line")),
                Some(_) => end += 1,
            }
        }
        self.at = end + 1;
        Ok(())
    }

    /// Passes a member's key and its colon. Outside an object the key is empty.
    fn key(&mut self, in_object: bool) -> Result<Range<usize>> {
        let first = self.peek();
        let mut key = self.at..self.at;
        if in_object {
            if first != Some(b'"') {
                return Err(self.expected("a key in double quotes"));
            }
            self.string()?;
            key.end = self.at;
            if !self.take(b':') {
                return Err(self.expected("`:`"));
            }
        }
        Ok(key)
    }

    fn word(&mut self) -> Result<()> {
        let rest = &self.text[self.at..];
        if rest.starts_with(b"```") {
            return Err(self.expected("JSON, without the Markdown fence around it"));
        }
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = String::from_utf8_lossy(&rest[..rest.iter().take_while(in_word).count()]);
        if !matches!(&*word, "true" | "false" | "null") && word.parse::<f64>().is_err() {
            return Err(self.expected("a value"));
        }
        self.at += word.len();
        Ok(())
    }

    /// Quotes nothing of the text, which may be secret.
    fn expected(&self, what: &str) -> anyhow::Error {
        let lines = self.text[..self.at].split(|&byte| byte == b'\n');
        let column = lines.clone().next_back().map_or(0, <[u8]>::len) + 1;
        let ended = if self.at == self.text.len() {
            ", but the file ends"
        } else {
            ""
        };
        anyhow!(
            "line {}, column {column}: expected {what}{ended}",
            lines.count()
        )
    }
}

/// Gives each value to `visit` once it has ended, with its number in the order of the text.
pub fn walk(text: &[u8], mut visit: impl FnMut(usize, JsonNode)) -> Result<()> {
    let mut reader = JsonReader { text, at: 0 };
    let mut open: Vec<(usize, JsonNode)> = Vec::new();
    let closer = |open: &[(usize, JsonNode)]| match text[open.last()?.1.value.start] {
        b'{' => Some(b'}'),
        _ => Some(b']'),
    };
    let (mut count, mut previous, mut separated) = (0, None, true);
    loop {
        let (index, mut node) = if count > 0 && reader.peek() == closer(&open) {
            let Some(closed) = open.pop() else {
                return Ok(());
            };
            reader.at += 1;
            closed
        } else {
            if !separated && let Some(closer) = closer(&open) {
                return Err(reader.expected(&format!("`,` or `{}`", char::from(closer))));
            }
            let key = reader.key(closer(&open) == Some(b'}'))?;
            let (index, first) = (count, reader.peek());
            count += 1;
            let node = JsonNode {
                key,
                value: reader.at..reader.at,
                parent: open.last().map(|parent| parent.0),
                depth: open.len(),
                previous,
                ..JsonNode::default()
            };
            match first {
                Some(b'{' | b'[') => {
                    reader.at += 1;
                    open.push((index, node));
                    (previous, separated) = (None, true);
                    continue;
                }
                Some(b'"') => reader.string()?,
                _ => reader.word()?,
            }
            (index, node)
        };
        node.value.end = reader.at;
        separated = !open.is_empty() && reader.take(b',');
        node.tail_end = if separated { reader.at } else { node.value.end };
        node.next = (reader.peek() != closer(&open)).then_some(count);
        if node.next.is_some() || open.is_empty() {
            node.tail_end = reader.at;
        }
        previous = Some(index);
        visit(index, node);
    }
}

impl Outline {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut nodes = Vec::new();
        walk(text, |index, node| {
            nodes.resize(nodes.len().max(index + 1), JsonNode::default());
            nodes[index] = node;
        })?;
        Ok(Self { nodes })
    }

    pub fn roots(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(0), |&node| self.nodes[node].next)
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let first = self
            .nodes
            .get(parent + 1)
            .filter(|node| node.parent == Some(parent));
        std::iter::successors(first.map(|_| parent + 1), |&node| self.nodes[node].next)
    }

    /// The bytes to cut so that the `dropped` nodes are gone and the rest is still JSON.
    pub fn bytes_of(&self, dropped: &Selection) -> Selection {
        let mut cuts = Vec::new();
        for node in dropped.iter().map(|index| &self.nodes[index]) {
            cuts.push(node.key.start..node.tail_end);
            if node.next.is_none() && node.parent.is_some() {
                let mut earlier = std::iter::successors(node.previous, |&n| self.nodes[n].previous);
                if let Some(last) = earlier.find(|&other| !dropped.contains(other)) {
                    cuts.push(self.nodes[last].value.end..self.nodes[last].tail_end);
                }
            }
        }
        cuts.into_iter().collect()
    }
}

/// One value of a text, for reading.
#[derive(Clone, Copy)]
pub struct JsonValue<'a> {
    pub text: &'a str,
    pub outline: &'a Outline,
    pub index: usize,
}

impl<'a> JsonValue<'a> {
    pub fn node(self) -> &'a JsonNode {
        &self.outline.nodes[self.index]
    }

    pub fn raw(self) -> &'a str {
        &self.text[self.node().value.clone()]
    }

    pub fn is_object(self) -> bool {
        self.raw().starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.raw().starts_with('[')
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.outline
            .children(self.index)
            .map(move |index| Self { index, ..self })
    }

    pub fn key(self) -> std::borrow::Cow<'a, str> {
        unquote(&self.text[self.node().key.clone()])
    }

    /// The last member of this name, unless it is null.
    pub fn get(self, name: &str) -> Option<Self> {
        let named = self.children().filter(|child| child.key() == name);
        named.last().filter(|child| child.raw() != "null")
    }

    /// A string's content; any other value as it is written.
    pub fn string(self) -> String {
        unquote(self.raw()).into_owned()
    }

    pub fn line(self) -> usize {
        self.text[..self.node().value.start].split('\n').count()
    }
}

fn unquote(raw: &str) -> std::borrow::Cow<'_, str> {
    let Some(content) = raw
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return raw.into();
    };
    let escaped = content
        .contains('\\')
        .then(|| serde_json::from_str::<String>(raw).ok());
    escaped.flatten().map_or(content.into(), Into::into)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn without(text: &str, dropped: &[usize]) -> String {
        let cut = Outline::parse(text.as_bytes())
            .unwrap()
            .bytes_of(&dropped.iter().copied().collect());
        String::from_utf8(
            Selection::all(text.len())
                .without(&cut)
                .gather(text.as_bytes()),
        )
        .unwrap()
    }

    #[test]
    fn what_stays_is_written_as_it_was() {
        assert_eq!(without("[1.50, 2, 1e3]", &[2]), "[1.50, 1e3]");
        assert_eq!(
            without("{\n \"a\": 1,\n \"b\": [2]\n}", &[2]),
            "{\n \"a\": 1\n}"
        );
        assert_eq!(without("[/* a */ NaN, 2,]", &[1, 2]), "[/* a */ ]");
        assert_eq!(without("{}\r\n[]\r\n1\r\n", &[0, 2]), "[]\r\n");
    }

    #[test]
    fn errors_give_the_place() {
        for (text, expected) in [
            ("[1\n 2]", "line 2, column 2: expected `,` or `]`"),
            (
                "{\"a\":",
                "line 1, column 6: expected a value, but the file ends",
            ),
            (
                "{'a':1}",
                "line 1, column 2: expected a key in double quotes",
            ),
        ] {
            assert_eq!(
                Outline::parse(text.as_bytes()).err().unwrap().to_string(),
                expected
            );
        }
    }

    #[test]
    fn depth_is_no_limit() {
        let text = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_eq!(without(&text, &[2]), "[[]]");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn any_values_can_go(dropped in proptest::collection::vec(1..11usize, 0..8)) {
            let text = r#"{"a" : [1 , {"b":"\"]", "c":[]}, null], "d":{"e":1,"f":2} ,"g":0}"#;
            prop_assert!(serde_json::from_str::<serde_json::Value>(&without(text, &dropped)).is_ok());
        }

        #[test]
        fn all_json_is_read_and_nothing_panics(text in r#"[\[\]{}",:1\\/* é]{0,10}"#) {
            let valid = serde_json::from_str::<serde_json::Value>(&text).is_ok();
            prop_assert!(Outline::parse(text.as_bytes()).is_ok() || !valid);
        }
    }
}
