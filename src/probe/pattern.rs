//! A regular expression that is compiled only for a text that could match it.
//!
//! There are hundreds for the output of runners and tools, and a search needs a few of them.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Captures, Match, Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};
use serde::Deserialize;

/// In it, `^` and `$` match at each line.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    source: Cow<'static, str>,
    #[serde(skip)]
    parsed: OnceLock<Hir>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source: Cow::Borrowed(source),
            parsed: OnceLock::new(),
            compiled: OnceLock::new(),
        }
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.may_be_in(text) && self.regex().is_match(text)
    }

    pub fn matches<'a>(&self, text: &'a str) -> impl Iterator<Item = Match<'a>> {
        let all = self.may_be_in(text).then(|| self.regex().find_iter(text));
        all.into_iter().flatten()
    }

    pub fn captures<'a>(&self, text: &'a str) -> impl Iterator<Item = Captures<'a>> {
        let all = self
            .may_be_in(text)
            .then(|| self.regex().captures_iter(text));
        all.into_iter().flatten()
    }

    /// Whether `text` has the literal words that any match would have.
    pub fn may_be_in(&self, text: &str) -> bool {
        let parse = || regex_syntax::parse(&self.source).expect("a valid pattern");
        has_literals(self.parsed.get_or_init(parse), text)
    }

    pub fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            let mut builder = RegexBuilder::new(&self.source);
            let built = builder.multi_line(true).build();
            built.expect("a valid pattern")
        })
    }
}

fn has_literals(pattern: &Hir, text: &str) -> bool {
    match pattern.kind() {
        HirKind::Literal(bytes) => text.contains(&*String::from_utf8_lossy(&bytes.0)),
        HirKind::Concat(parts) => parts.iter().all(|it| has_literals(it, text)),
        HirKind::Alternation(choices) => choices.iter().any(|it| has_literals(it, text)),
        HirKind::Capture(group) => has_literals(&group.sub, text),
        HirKind::Repetition(repeated) => repeated.min == 0 || has_literals(&repeated.sub, text),
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn nothing_is_compiled_for_a_text_without_the_words() {
        let pattern = Pattern::new(r"^\d+ (failed|errors?)( twice)? in ");
        assert!(!pattern.is_in("3 passed in 1s"));
        assert!(pattern.compiled.get().is_none());
        assert!(pattern.is_in("50%\n1 error in 1s"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_match_is_missed(source in r"(a|bé|\(ab\|é\)[?*+]?|\[ab\]|\||\$){1,4}", text in "[abé\n]{0,6}") {
            let pattern = Pattern { source: source.into(), ..Pattern::new("") };
            prop_assert_eq!(pattern.is_in(&text), pattern.regex().is_match(&text));
        }
    }
}
