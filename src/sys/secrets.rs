//! Keeping secrets out of all that we show.
//!
//! A secret is a value of `env`, the value of an inherited variable with a name such as
//! `API_TOKEN`, or the credentials in a URL. [`hide`] learns each value of `env` as it is parsed.
//! `output::escape` passes every text through [`mask`], so no command has to think of it.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::OsString;
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use regex::bytes::{Regex, regex};

/// A value of this length is masked wherever it stands. A shorter word, such as `true` or `test`,
/// is in ordinary text too, and cannot be told from it.
const UNMISTAKABLE: usize = 6;

/// From this length on, a value that is no plain word, such as a PIN, is masked where it stands
/// alone. A shorter one, such as `1`, is masked only after its variable's name.
const DISTINCT: usize = 4;

/// Only this many characters of a line are looked for, which bounds the size of its pattern.
const LONGEST: usize = 4096;

/// The secrets of this process.
static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(|| RwLock::new(Secrets::of(&[])));

fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, no output shows this value of `env`.
pub fn hide(name: &str, value: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    known.add(name, value);
}

/// `text` with `${NAME}` for each value of `env`, and `***` for each credential.
pub fn mask(text: &str) -> Cow<'_, str> {
    match mask_bytes(text.as_bytes()) {
        Cow::Borrowed(_) => Cow::Borrowed(text),
        Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned().into(),
    }
}

/// [`mask`], for output that need not be UTF-8.
pub fn mask_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    known().mask_bytes(bytes)
}

/// A command for the user to paste. Each secret in it is read from the user's shell, as
/// `"${NAME?}"`, so the command runs with the right value or says which one it lacks.
pub fn shell_command(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let known = known();
    let words = words.into_iter().map(|word| known.quote(word.as_ref()));
    words.collect::<Vec<_>>().join(" ")
}

/// Values to mask.
#[derive(Default)]
pub struct Secrets(Vec<Secret>);

/// A variable's value, or a part of it.
struct Secret {
    name: String,
    text: String,
    /// Whether `text` is the whole value, so that a shell can supply it by `name`.
    is_whole: bool,
    /// Its first group matches `text`, also where that is escaped.
    pattern: Regex,
}

/// Where a secret stands in a text. The credentials of a URL may belong to no variable.
type Place<'a> = (Range<usize>, Option<&'a Secret>);

impl Secrets {
    /// Only the credentials among this process's variables and `added`.
    pub fn of(added: &[(String, Option<OsString>)]) -> Self {
        let inherited = std::env::vars_os().map(|(name, value)| (name, Some(value)));
        let added = added
            .iter()
            .map(|(name, value)| (name.into(), value.clone()));
        let mut secrets = Self::default();
        for (name, value) in inherited.chain(added) {
            let value = value.unwrap_or_default();
            secrets.add_credentials(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    fn add_credentials(&mut self, name: &str, value: &str) {
        // A variable such as GOOGLE_APPLICATION_CREDENTIALS or PWD only says where a file is.
        let path = Path::new(value);
        if is_secret_name(name) && !(path.is_absolute() && path.exists()) {
            self.add(name, value);
        } else {
            self.add_parts(name, password_in_url(value));
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        self.insert(name, value, true);
        let lines = value.lines().map(str::trim).filter(|line| *line != value);
        self.add_parts(name, lines.chain(password_in_url(value)));
    }

    fn add_parts<'a>(&mut self, name: &str, parts: impl IntoIterator<Item = &'a str>) {
        for part in parts.into_iter().filter(|part| part.len() >= UNMISTAKABLE) {
            self.insert(name, part, false);
        }
    }

    fn insert(&mut self, name: &str, text: &str, is_whole: bool) {
        let is_known = self
            .0
            .iter()
            .any(|secret| secret.name == name && secret.text == text);
        if is_known || text.trim().is_empty() {
            return;
        }
        let is_word = text.chars().all(char::is_alphabetic);
        let label = if text.len() >= UNMISTAKABLE || text.len() >= DISTINCT && !is_word {
            String::new()
        } else {
            format!(r#"{}["']?(?:=|: )["']?"#, regex::escape(name))
        };
        let spellings: String = text.chars().take(LONGEST).map(spellings_of).collect();
        let mut pattern = regex::bytes::RegexBuilder::new(&format!("{label}({spellings})"));
        let pattern = pattern.size_limit(usize::MAX).build();
        self.0.push(Secret {
            name: name.into(),
            text: text.into(),
            is_whole,
            pattern: pattern.expect("escaped text is a valid pattern"),
        });
    }

    /// The places of all secrets, in order. Those that overlap are joined into one.
    fn places(&self, bytes: &[u8]) -> Vec<Place<'_>> {
        let mut found: Vec<Place> = Vec::new();
        for secret in &self.0 {
            let ranges = first_groups(&secret.pattern, bytes);
            let ranges = ranges.filter(|range| !secret.is_inside_word(bytes, range));
            found.extend(ranges.map(|range| (range, Some(secret))));
        }
        // In other schemes a lone name is no secret, as in ssh://git@host.
        let any_user = regex!(r#"https?://([^\s/"<>]+)@"#);
        let password = regex!(r#"://[^\s/"<>:]*:([^\s/"<>]+)@"#);
        for pattern in [any_user, password] {
            found.extend(first_groups(pattern, bytes).map(|range| (range, None)));
        }
        // A command that reads its credentials from the shell holds none.
        found.retain(|(range, secret)| secret.is_some() || !is_reference(&bytes[range.clone()]));
        found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let mut places: Vec<Place> = Vec::new();
        for (range, secret) in found {
            match places.last_mut() {
                Some((last, _)) if range.end <= last.end => {}
                Some(last) if range.start < last.0.end => *last = (last.0.start..range.end, None),
                _ => places.push((range, secret)),
            }
        }
        places
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let places = self.places(bytes);
        if places.is_empty() {
            return Cow::Borrowed(bytes);
        }
        let (mut masked, mut done) = (Vec::new(), 0);
        for (range, secret) in places {
            masked.extend(&bytes[done..range.start]);
            match secret {
                Some(secret) if secret.is_whole && !is_secret_name(&secret.name) => {
                    masked.extend(format!("${{{}}}", secret.name).bytes());
                }
                _ => masked.extend(b"***"),
            }
            done = range.end;
        }
        masked.extend(&bytes[done..]);
        masked.into()
    }

    /// One word of [`shell_command`].
    fn quote(&self, word: &str) -> String {
        let (mut quoted, mut done) = (String::new(), 0);
        for (range, secret) in self.places(word.as_bytes()) {
            if done < range.start {
                quoted += &quote_on_one_line(&word[done..range.start]);
            }
            done = range.end;
            let name = match secret {
                Some(secret) if secret.is_supplied_by_shell(&word[range]) => &secret.name,
                _ => "HIDDEN_VALUE",
            };
            quoted += &format!("\"${{{name}?}}\"");
        }
        if done < word.len() || word.is_empty() {
            quoted += &quote_on_one_line(&word[done..]);
        }
        quoted
    }
}

impl Secret {
    /// A number may be the middle of a commit's id, and a short value the start of any word.
    fn is_inside_word(&self, bytes: &[u8], range: &Range<usize>) -> bool {
        let before = bytes[..range.start].last();
        let mut neighbours = before.into_iter().chain(bytes.get(range.end));
        if self.text.len() < UNMISTAKABLE {
            return neighbours.any(u8::is_ascii_alphanumeric);
        }
        // No id holds a longer value by chance.
        let may_be_in_id = self.text.len() < 2 * UNMISTAKABLE;
        may_be_in_id
            && self.text.bytes().all(|byte| byte.is_ascii_hexdigit())
            && neighbours.any(u8::is_ascii_hexdigit)
    }

    fn is_supplied_by_shell(&self, written: &str) -> bool {
        self.is_whole && self.text == written && is_shell_name(&self.name)
    }
}

fn first_groups(pattern: &Regex, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    pattern
        .captures_iter(bytes)
        .filter_map(|groups| Some(groups.get(1)?.range()))
}

/// Whether the credentials of a URL end in a variable, as `me:$TOKEN` does.
fn is_reference(credentials: &[u8]) -> bool {
    regex!(r"(^|:)\$([A-Z_][A-Z0-9_]*|\{\w+\??\})$").is_match(credentials)
}

/// A pattern for a character as it is, and as shells, JSON, URLs and markup escape it.
fn spellings_of(character: char) -> String {
    let plain = regex::escape(&character.to_string());
    if character.is_ascii_alphanumeric() {
        return plain;
    }
    let (mut bytes, mut units) = ([0; 4], [0; 2]);
    let bytes = character.encode_utf8(&mut bytes).bytes();
    let in_url: String = bytes.map(|byte| format!("%{byte:02x}")).collect();
    let units = character.encode_utf16(&mut units).iter();
    let in_json: String = units.map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let special = match character {
        '\'' => r#"'\\+''|'"'"'|&#?\w{2,4};|"#,
        '"' | '<' | '>' | '&' => r"&#?\w{2,4};|",
        ' ' => r"\+|",
        '\t' | '\n' | '\r' => r"\\+[tnr]|",
        _ => "",
    };
    format!(r"(?:{special}(?i:{in_url}|{in_json})|\\*{plain})")
}

/// Quotes a word without line breaks or tabs, which reports and terminals do not keep as they are.
fn quote_on_one_line(word: &str) -> String {
    if !word.contains(['\n', '\r', '\t']) {
        return shell_words::quote(word).into();
    }
    let escaped = word.replace('\\', r"\\").replace('\n', r"\n");
    let escaped = escaped.replace('\r', r"\r").replace('\t', r"\t");
    format!("\"$(printf %b {})\"", shell_words::quote(&escaped))
}

/// Whether a shell can have a variable of this name.
pub fn is_shell_name(name: &str) -> bool {
    regex!(r"^[A-Za-z_][A-Za-z0-9_]*$").is_match(name.as_bytes())
}

/// Whether a variable of this name looks as if it holds a credential.
fn is_secret_name(name: &str) -> bool {
    let anywhere = regex!(
        r"(TOKEN|SECRETS?|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?|WEBHOOK)([^A-Z]|$)|(API|ACCESS|PRIVATE)_KEY"
    );
    let last_word =
        regex!(r"(^|[^A-Z])((API)?KEY|PASS|PWD|PAT|AUTH|AUTHORIZATION|COOKIE|JWT)[^A-Z]*$");
    let name = name.to_ascii_uppercase();
    // It holds the name of one of git's settings.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    anywhere.is_match(name.as_bytes()) || last_word.is_match(name.as_bytes())
}

/// The password of `scheme://user:password@host`.
fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    impl Secrets {
        fn mask(&self, text: &str) -> String {
            String::from_utf8(self.mask_bytes(text.as_bytes()).into()).unwrap()
        }
    }

    fn with_env(value: &str) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add("V", value);
        secrets
    }

    #[test]
    fn of_inherited_variables_only_credentials_are_masked() {
        let folder = env!("CARGO_MANIFEST_DIR");
        for (name, value, masked) in [
            ("GITHUB_TOKEN", "a.b+c123", "***"),
            ("PGPASSWORD", "hunter2", "***"),
            ("npm_config__authToken", "abcdef", "***"),
            ("AWS_SECRET_ACCESS_KEY", "/abc/def", "***"),
            ("DEPLOY_KEY_2", "first line\r\nsecond line", "***"),
            ("DATABASE_URL", "pg://u:p@ss12@h/d", "pg://u:***@h/d"),
            ("MAX_TOKENS", "1000000", "1000000"),
            ("USE_TOKEN", "false", "false"),
            ("KEYBOARD", "dvorak", "dvorak"),
            ("GIT_AUTHOR_NAME", "Ann Lee", "Ann Lee"),
            ("PWD", folder, folder),
        ] {
            let mut secrets = Secrets::default();
            secrets.add_credentials(name, value);
            assert_eq!(secrets.mask(value), masked, "{name}");
        }
    }

    #[test]
    fn a_value_is_masked_where_it_can_be_told_from_other_text() {
        for (value, text, masked) in [
            ("hunter2", "-phunter2", "-p${V}"),
            ("1", "1 of 12, V=1, V=12", "1 of 12, V=${V}, V=12"),
            ("test", "test V: test", "test V: ${V}"),
            ("4711", "pin 4711 at a4711f", "pin ${V} at a4711f"),
            ("123456", "123456 at 9123456ab", "${V} at 9123456ab"),
            ("one line\nanother", "2: another", "2: ***"),
            (
                "a<b é/c",
                "a&lt;b \\u00e9\\/c a%3Cb+%C3%A9%2fc",
                "${V} ${V}",
            ),
            (
                "",
                "https://t0k@h/@a ssh://git@h",
                "https://***@h/@a ssh://git@h",
            ),
            ("", "https://me:$TOKEN@h", "https://me:$TOKEN@h"),
        ] {
            assert_eq!(with_env(value).mask(text), masked);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40,
            rng_seed: RngSeed::Fixed(1),
            ..Default::default()
        })]

        #[test]
        fn escaping_reveals_no_value(middle in "[ -~é\t]{0,8}") {
            let value = format!("QQQ{middle}ZZZ");
            let secrets = with_env(&value);
            let json = serde_json::to_string(&value).unwrap();
            for text in [&json, &format!("{json:?}"), &*shell_words::quote(&value)] {
                prop_assert!(!secrets.mask(text).contains("QQQ"), "{text}");
            }
        }

        #[test]
        #[cfg(unix)]
        fn a_shell_gives_a_quoted_word_its_value_back(start in "[ -~\n]{0,5}a", middle in "[ -~]{0,8}") {
            let value = format!("QQQ{middle}ZZZ");
            let word = format!("{start}{value}'");
            let quoted = with_env(&value).quote(&word);
            prop_assert!(!quoted.contains("QQQ"), "{quoted}");
            let echo = duct::cmd!("sh", "-c", format!("printf %s {quoted}"));
            prop_assert_eq!(echo.env("V", &value).read().unwrap(), word);
        }
    }
}
