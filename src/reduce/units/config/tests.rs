use super::*;
use crate::engine::reduce::Selection;

fn config(syntax: Syntax, good: &[u8], bad: &[u8]) -> ConfigDiff {
    let read = |bytes: &[u8]| {
        SettingsFile::read(bytes.into(), syntax)
            .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(bytes)))
    };
    ConfigDiff::new(read(good), read(bad))
}

fn keys(config: &ConfigDiff) -> Vec<&str> {
    config
        .differences
        .iter()
        .map(|difference| difference.key.as_str())
        .collect()
}

/// Every candidate must be readable, and differ from the good file in its own keys and no other.
fn check(syntax: Syntax, good: &str, bad: &str, expected: &[&str]) -> ConfigDiff {
    assert_eq!(Syntax::guess(good.as_bytes()), syntax);
    let whole = config(syntax, good.as_bytes(), bad.as_bytes());
    assert_eq!(keys(&whole), expected);
    for mask in 0..1u32 << expected.len() {
        let kept: Selection = (0..expected.len())
            .filter(|unit| mask >> unit & 1 == 1)
            .collect();
        let candidate = whole.render(&kept);
        let shown = String::from_utf8_lossy(&candidate);
        assert_eq!(
            keys(&config(syntax, good.as_bytes(), &candidate)),
            kept.gather(expected),
            "{shown}"
        );
        assert_eq!(
            config(syntax, &candidate, bad.as_bytes()).differences.len(),
            expected.len() - kept.len(),
            "{shown}"
        );
    }
    whole
}

fn text(config: &ConfigDiff, kept: &[usize]) -> String {
    String::from_utf8(config.render(&kept.iter().copied().collect())).unwrap()
}

#[test]
fn env_files() {
    let good =
        "\u{feff}# note\r\nexport A=1 # one\r\nSAME='x y'\r\nKEY=\"l1\r\nl2\"\r\nGONE=\r\nclick>=8";
    let bad = "A=2\nSAME=\"x y\"\nKEY=\"l1\nl3\"\nclick==9\nNEW=a#b\n";
    let whole = check(
        Syntax::Env,
        good,
        bad,
        &["A", "KEY", "GONE", "click", "NEW"],
    );
    assert_eq!(text(&whole, &[]), format!("{good}\r\n"));
    let variables = whole.variables(&[1, 2, 4].into_iter().collect());
    let variables: Vec<_> = variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    assert_eq!(
        variables,
        ["A=1", "SAME=x y", "KEY=l1\nl3", "click=>=8", "NEW=a#b"]
    );
}

#[test]
fn ini_files() {
    let good = "; note\n[db]\nhost = a\nlist =\n  one\n  two\n\n[old]\nx: 1\ny: 2\n";
    let bad = "top=1\n[db]\nhost=a\nlist =\n  one\nflag\n[new]\nz = 3\n";
    let whole = check(
        Syntax::Ini,
        good,
        bad,
        &["top", "db.list", "db.flag", "old.x", "old.y", "new.z"],
    );
    assert_eq!(text(&whole, &[]), good);
}

#[test]
fn json_files() {
    let good = "{\n  // note\n  \"a\": 1,\n  \"s\": [{\"p\": 1.50}, {\"p\": 2}],\n  \"l\": [1],\n  \"old\": {\"x\": 1, \"y\": {}}\n}\n";
    let bad = r#"{"new":{"z":null},"l":[1,2],"s":[{"p":1.50},{"p":3}],"a":"1"}"#;
    let whole = check(
        Syntax::Json,
        good,
        bad,
        &["a", "s[1].p", "l", "old.x", "old.y", "new.z"],
    );
    assert_eq!(text(&whole, &[]), good);
}

#[test]
fn toml_files() {
    let good = "a = 1 # note\nd.e = 1\n[dep]\nserde = { version = \"1\" }\n[[s]]\np = 1\n[[s]]\np = 2\n[old.in]\nx = 1\n[t]\n";
    let bad = "a = 2\nd = {}\nt = 1\n[dep.serde]\nversion = '1'\nmore.deep = 2\n[[s]]\np = 1\n[s.sub]\nq = 1\n[[s]]\np = 3\n[[n.list]]\nk = 1\n";
    let expected = [
        "a",
        "d.e",
        "dep.serde.more.deep",
        "s[0].sub.q",
        "s[1].p",
        "old.in.x",
        "t",
        "n.list",
    ];
    let whole = check(Syntax::Toml, good, bad, &expected);
    assert_eq!(text(&whole, &[0]), good.replace("a = 1", "a = 2"));
}

#[test]
fn yaml_files() {
    let good = "base: &b {tls: no, mode: 010}\nuse: *b\ns:\n- name: 'it''s'\n  p: !Ref x\n- [a]\ntext: |\n  one\n  two\nempty:\n";
    let bad = "base: {tls: 'no', mode: 010}\nuse: {tls: no, mode: 010}\ns:\n- {name: it's, p: !Ref y}\n- [a]\ntext: one\nnew: {k: []}\n";
    let whole = check(
        Syntax::Yaml,
        good,
        bad,
        &["base.tls", "s[0].p", "text", "empty", "new.k"],
    );
    let written = "base:\n  tls: no\n  mode: 010\nuse:\n  tls: no\n  mode: 010\ns:\n  - name: 'it''s'\n    p: !Ref x\n  - - a\ntext: \"one\\ntwo\\n\"\nempty:\n";
    assert_eq!(text(&whole, &[]), written);
    check(
        Syntax::Yaml,
        "---\na: 1\n---\nb: 1\n",
        "a: 1\n---\nb: 2\n",
        &["[1].b"],
    );
}

#[test]
fn a_repeated_key_is_compared_by_its_last_value() {
    check(Syntax::Env, "A=1\nA=2\n", "A=1\nA=3\n", &["A"]);
}

#[test]
fn bad_files_are_refused_without_quoting_them() {
    let doubling = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let doubling: String = ["a0: &a0 hunter2\n".into()]
        .into_iter()
        .chain(doubling)
        .collect();
    for (syntax, text, expected) in [
        (Syntax::Env, "A=1\nB=\"hunter2\n".to_owned(), "line 2"),
        (Syntax::Toml, "a = 1\nb = hunter2\n".into(), "line 2"),
        (Syntax::Json, "{\n\"a\": hunter2}".into(), "line 2"),
        (Syntax::Yaml, "a: 1\nb: hunter2: c\n".into(), "line 2"),
        (
            Syntax::Json,
            "[".repeat(9999) + &"]".repeat(9999),
            "limit of 64 levels",
        ),
        (Syntax::Yaml, "- ".repeat(9999), "limit of 64 levels"),
        (Syntax::Yaml, doubling, "aliases expand past the limit"),
    ] {
        let error = SettingsFile::read(text.into(), syntax)
            .err()
            .unwrap()
            .to_string();
        assert!(
            error.contains(expected) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn items_with_names_are_matched_by_them() {
    let list = |open: &str, item: &str, items: &[(&str, u32)]| -> String {
        let item = |(name, version): &(&str, u32)| {
            item.replace("NAME", name)
                .replace('N', &version.to_string())
        };
        open.to_owned() + &items.iter().map(item).collect::<String>()
    };
    let expected = ["p[name=a]", "p[name=b].v", "p[name=b #2]", "p[name=c]"];
    for (syntax, open, item) in [
        (Syntax::Toml, "", "[[p]]\nname = 'NAME'\nv = N\n"),
        (Syntax::Yaml, "p:\n", "- {name: NAME, v: N}\n"),
    ] {
        let good = list(open, item, &[("a", 1), ("b", 1), ("b", 5), ("d", 1)]);
        check(
            syntax,
            &good,
            &list(open, item, &[("b", 2), ("d", 1), ("c", 1)]),
            &expected,
        );
        let reordered = list(open, item, &[("d", 1), ("b", 1), ("b", 5), ("a", 1)]);
        check(syntax, &good, &reordered, &["p"]);
    }
}
