use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{numbers, reduce};
use crate::support::Sandbox;

/// The tree that `out` makes of the parent.
fn applied(sandbox: &Sandbox) -> String {
    sandbox.git(&["read-tree", "HEAD^"]);
    sandbox.git(&["apply", "--cached", "../out"]);
    sandbox.git(&["write-tree"])
}

#[test]
fn twenty_changed_lines_come_down_to_the_three_that_interact() {
    for spacing in [1, 10] {
        let sandbox = Sandbox::new();
        let settings = |value: &str| -> String {
            let line = |n: usize| format!("k{n}={value}\n{}", "# note\n".repeat(spacing - 1));
            (1..=20).map(line).collect()
        };
        sandbox.write("source", settings("old"));
        sandbox.commit("before");
        sandbox.write("source", settings("new"));
        sandbox.commit("after");
        sandbox.write("source", "uncommitted");

        let probe = r#". ./built; [ "$k3$k11$k18" != newnewnew ]"#;
        let words = [
            "reduce",
            "commit",
            "HEAD",
            "--build",
            "cp source built",
            "--deterministic",
        ];
        let result =
            sandbox.culprit(&[&words[..], &["--json", "--out", "../out", "--", probe]].concat());
        let result = result.expect(0).json();
        assert_eq!(
            (&result["original"], &result["minimal"]),
            (&json!(20), &json!(3))
        );
        assert!(result["runs"].as_u64() <= Some(20), "{result}");
        assert_eq!(
            (&result["kept"][0]["file"], &result["kept"][0]["added"]),
            (&json!("source"), &json!(["k3=new"]))
        );
        let expected = [3, 11, 18].iter().fold(settings("old"), |text, n| {
            text.replace(&format!("k{n}=old"), &format!("k{n}=new"))
        });
        assert_eq!(
            sandbox.git(&["show", &format!("{}:source", applied(&sandbox))]),
            expected.trim()
        );
        assert_eq!(sandbox.read("source"), "uncommitted");
    }
}

#[test]
fn each_kind_of_change_can_be_kept_alone() {
    let sandbox = Sandbox::new();
    for name in ["gone", "script", "linked"] {
        sandbox.write(name, format!("{name}\nlines\n"));
    }
    sandbox.write("old né", numbers(30));
    sandbox.write("image", b"\0\x01");
    sandbox.write("open", "a\r\nb");
    sandbox.commit("before");
    sandbox.git(&["rm", "-q", "gone", "old né", "linked"]);
    sandbox.write("new né", numbers(30).replace("15\n", "fifteen\n"));
    sandbox.write("image", b"\0\x02bug");
    sandbox.write("open", "a\r\nb\nc");
    sandbox.write("added", "x\ny\nz\n");
    sandbox.write("empty", "");
    symlink("added", sandbox.dir.join("linked")).unwrap();
    std::fs::set_permissions(sandbox.dir.join("script"), PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.commit("after");

    for (bug, expected) in [
        ("test ! -e gone", "0\t2\tgone"),
        ("test -e 'new né'", "0\t0\told né => new né"),
        ("grep -qs fifteen ./*é", "1\t1\told né"),
        ("grep -q bug image", "-\t-\timage"),
        ("grep -qx c open", "2\t1\topen"),
        ("grep -qs y added", "1\t0\tadded"),
        ("test -e empty", "0\t0\tempty"),
        ("test -L linked", "1\t2\tlinked"),
        ("test -x script", "0\t0\tscript"),
    ] {
        let ran = reduce(
            &sandbox,
            "commit HEAD --deterministic --json --out ../out",
            &format!("! {bug}"),
        );
        assert_eq!(ran.expect(0).json()["minimal"], 1, "{bug}");
        let stat = [
            "-c",
            "core.quotePath=false",
            "diff",
            "--numstat",
            "HEAD^",
            &applied(&sandbox),
        ];
        assert_eq!(sandbox.git(&stat), expected);
        sandbox.git(&["read-tree", "HEAD"]);
    }
    reduce(
        &sandbox,
        "commit HEAD --max-runs 1 --out ../out",
        "test ! -e empty",
    )
    .expect(6);
    assert_eq!(
        applied(&sandbox),
        sandbox.git(&["rev-parse", "HEAD^{tree}"])
    );
}

#[test]
fn a_merge_is_reduced_against_its_first_parent() {
    let sandbox = Sandbox::new();
    sandbox.commit("root");
    sandbox.git(&["checkout", "-q", "-b", "side"]);
    sandbox.write("side", numbers(9));
    sandbox.commit("side");
    sandbox.git(&["checkout", "-q", "main"]);
    sandbox.write("main", "");
    sandbox.commit("main");
    sandbox.git(&["merge", "-q", "--no-edit", "side"]);
    let probe = "! { test -e main && grep -qs 5 side; }";
    reduce(&sandbox, "commit HEAD --jobs 2 --out ../out", probe)
        .expect(0)
        .says("+5");
    assert_eq!(
        sandbox.git(&["show", &format!("{}:side", applied(&sandbox))]),
        "5"
    );
}

#[test]
fn commits_that_cannot_be_reduced_are_explained() {
    let (sandbox, ids) = Sandbox::line(3, 1);
    reduce(&sandbox, "commit HEAD --out ../out", "test ! -e bug")
        .expect(5)
        .says("the parent fails without this commit");
    assert!(!sandbox.outside("out").exists());
    reduce(
        &sandbox,
        &format!("commit {} --out ../out", ids[0]),
        "exit 1",
    )
    .expect(1)
    .says("has no parent");
    sandbox.commit("nothing");
    reduce(&sandbox, "commit HEAD --out ../out", "exit 1")
        .expect(1)
        .says("changes no file");
}
