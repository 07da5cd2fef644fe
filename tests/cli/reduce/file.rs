use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{SEVEN_AND_31, numbers, reduce};
use crate::support::{Sandbox, have};

#[test]
fn a_csv_comes_down_to_its_header_and_the_two_rows_that_clash() {
    let sandbox = Sandbox::folder();
    let row = |line: usize| match line {
        1 => "isbn,title\n".into(),
        1208 => "978-0-13-110362-7,C\n".into(),
        4389 => "9780131103627,C again\n".into(),
        _ => format!("{line},Book {line}\n"),
    };
    let books: String = (1..=5000).map(row).collect();
    sandbox.write("books.csv", &books);
    sandbox.script(
        "import",
        r#"[ -s "$1" ] || exit 0
head -n 1 "$1" | grep -q isbn || { echo "KeyError: 'isbn'"; exit 1; }
twice=$(cut -d, -f1 "$1" | tr -d - | sort | uniq -d)
[ -z "$twice" ] || { echo "IntegrityError: duplicate $twice in $1 of $(wc -l <"$1") rows"; exit 1; }"#,
    );
    for options in ["--deterministic", "--by csv", "--jobs 3"] {
        let line = format!("file books.csv --out small.csv --json {options}");
        let result = reduce(&sandbox, &line, "./import {}")
            .expect(0)
            .says("IntegrityError")
            .json();
        assert_eq!(sandbox.read("small.csv"), [1, 1208, 4389].map(row).concat());
        assert_eq!(
            (&result["original"], &result["minimal"]),
            (&json!(5000), &json!(3))
        );
        assert_eq!(result["kept"], json!([1, 1208, 4389]));
        assert_eq!(
            (&result["verdict"], &result["failure_rate"]),
            (&json!("minimal"), &json!(1.0))
        );
        assert!(
            options != "--deterministic" || result["runs"].as_u64() <= Some(48),
            "{result}"
        );
    }
    assert_eq!(sandbox.read("books.csv"), books);

    let line = "file books.csv --out small.csv --deterministic --json";
    let slipped = reduce(&sandbox, &format!("{line} --any-failure"), "./import {}")
        .expect(0)
        .json();
    assert_eq!(slipped["minimal"], 1);
    let matched = reduce(
        &sandbox,
        &format!("{line} --match Integrity"),
        "./import {}",
    )
    .expect(0)
    .json();
    assert_eq!(matched["minimal"], 3);
}

#[test]
fn the_faulty_quicksort_comes_down_to_four_numbers() {
    if !have("awk") {
        return;
    }
    let sandbox = Sandbox::folder();
    sandbox.write("numbers", "4 12 9 14 3 10 17 11 8 7 4 1 6 19 5 21 2 3\n");
    sandbox.write(
        "sort.awk",
        "function sort(low, high,  i, j, pivot, t) {
           i = low; j = high; pivot = a[int((low + high) / 2)]
           while (i <= j) {
             while (a[i] < pivot) i++
             while (a[j] > pivot) j--
             if (i <= j) { t = a[i]; a[i] = a[j]; a[j] = t }
             i++; j--
           }
           if (low < j) sort(low, j)
           if (i < high) sort(i, high)
         }
         { n = split($0, a); sort(1, n); for (k = 1; k < n; k++) if (a[k] > a[k + 1]) exit 1 }",
    );
    let line = "file numbers --by token --out small --json";
    let result = reduce(&sandbox, line, "awk -f sort.awk {}")
        .expect(0)
        .json();
    assert_eq!(
        (&result["original"], &result["minimal"]),
        (&json!(18), &json!(4))
    );
    assert_eq!(sandbox.read("small").split_whitespace().count(), 4);
}

#[test]
fn a_flaky_failure_is_reduced_exactly_and_its_rate_is_given() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(40));
    let probe = format!("[ $((CULPRIT_SEED % 100)) -ge 40 ] || {SEVEN_AND_31}");
    let result = reduce(&sandbox, "file in --out out --json", &probe)
        .expect(0)
        .json();
    assert_eq!(sandbox.read("out"), "7\n31\n");
    assert!(
        (0.2..0.65).contains(&result["failure_rate"].as_f64().unwrap()),
        "{result}"
    );
}

#[test]
fn failures_without_the_bug_are_noticed() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(40));
    let probe = format!("[ $((CULPRIT_SEED % 100)) -ge 15 ] && {SEVEN_AND_31}");
    reduce(&sandbox, "file in --out out", &probe)
        .expect(0)
        .says("also fails now and then without the bug");
    assert_eq!(sandbox.read("out"), "7\n31\n");
}

#[test]
fn an_input_that_passes_and_an_empty_one_that_fails_are_said_to() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(9));
    let passed = reduce(
        &sandbox,
        "file in --out out --json --min-rate 0.5",
        "echo fine {}",
    );
    assert_eq!(
        passed
            .expect(5)
            .says("the input does not fail")
            .says("fine /")
            .json()["verdict"],
        "not-reproduced"
    );
    reduce(&sandbox, "file in --out out", "exit 125")
        .expect(5)
        .says("untestable");
    assert!(!sandbox.dir.join("out").exists());
    reduce(&sandbox, "file in --out out", "exit 1")
        .expect(0)
        .says("the empty input fails too");
    assert_eq!(sandbox.read("out"), "");
}

#[test]
fn invert_keep_ddmin_and_the_nearest_passing_input() {
    let sandbox = Sandbox::folder();
    sandbox.write("in.txt", numbers(40));
    sandbox.script(
        "interesting",
        r#"[ "${CULPRIT_INPUT##*/}" = in.txt ] && grep -x 7 "$CULPRIT_INPUT""#,
    );
    let line =
        "file in.txt --invert --keep ^[12]0$ --algorithm ddmin --passing-out passing --out out";
    reduce(&sandbox, line, "./interesting")
        .expect(0)
        .says("passing has one line less, and passes");
    assert_eq!(
        (sandbox.read("out"), sandbox.read("passing")),
        ("7\n10\n20\n".into(), "10\n20\n".into())
    );
}

#[test]
fn launched_workers_get_their_candidates() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(40));
    reduce(
        &sandbox,
        "file in --launcher env --jobs 2 --out out",
        SEVEN_AND_31,
    )
    .expect(0);
    assert_eq!(sandbox.read("out"), "7\n31\n");
}

#[test]
fn equal_candidates_run_once() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", "a".repeat(30));
    let line = "file in --by char --deterministic --algorithm ddmin --out out --json";
    let result = reduce(&sandbox, line, "wc -c <{} >>sizes; ! grep -q aaa {}")
        .expect(0)
        .json();
    assert_eq!(sandbox.read("out"), "aaa");
    let sizes = sandbox.read("sizes");
    assert_eq!(
        result["runs"],
        std::collections::BTreeSet::from_iter(sizes.lines()).len()
    );
    assert!(result["cache_hits"].as_u64() > Some(0));
}

#[test]
fn a_folder_loses_files_then_lines_and_replaces_only_its_own_result() {
    let sandbox = Sandbox::folder();
    for name in ["a", "b/c", "b/d", "e"] {
        sandbox.write(format!("tree/{name}"), numbers(9));
    }
    sandbox.script("tree/run", "exit 0");
    let probe = "! { grep -qs 4 {}/b/d && test -x {}/run; }";
    for _ in 0..2 {
        let result = reduce(&sandbox, "file tree --out small --json", probe)
            .expect(0)
            .json();
        assert_eq!(result["kept"], json!(["b/d", "run"]));
        assert_eq!(sandbox.read("small/b/d"), "4\n");
        assert_eq!(sandbox.dir.join("small").read_dir().unwrap().count(), 2);
    }
    reduce(&sandbox, "file tree --by file --out small", probe).expect(0);
    assert_eq!(sandbox.read("small/b/d"), numbers(9));
    sandbox.write("small/b/d", "mine\n");
    reduce(&sandbox, "file tree --out small", probe)
        .expect(1)
        .says("no part of the input");
    assert_eq!(sandbox.read("small/b/d"), "mine\n");
}

#[test]
fn no_output_may_touch_the_input() {
    let sandbox = Sandbox::folder();
    sandbox.write("tree/in.json", "[1]");
    std::os::unix::fs::symlink("tree/in.json", sandbox.dir.join("soft")).unwrap();
    std::fs::hard_link(sandbox.dir.join("tree/in.json"), sandbox.dir.join("hard")).unwrap();
    for line in [
        "file tree/in.json --out tree/../tree/in.json",
        "file tree/in.json --out soft",
        "file tree/in.json --out hard",
        "file tree/in.json --out out --passing-out tree/in.json",
        "file tree/in.json --out out --report tree/in.json",
        "file tree --out tree/small",
        "file tree --out .",
    ] {
        reduce(&sandbox, line, "touch ran; false")
            .expect(1)
            .says("would change the input");
    }
    assert_eq!(sandbox.read("tree/in.json"), "[1]");
    assert!(!sandbox.dir.join("ran").exists());
}

#[test]
fn a_private_input_gives_a_private_result() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(40));
    std::fs::set_permissions(sandbox.dir.join("in"), PermissionsExt::from_mode(0o700)).unwrap();
    reduce(&sandbox, "file in --out out", SEVEN_AND_31).expect(0);
    assert_eq!(
        sandbox
            .dir
            .join("out")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
}

#[test]
fn every_report_keeps_the_input_as_text() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", "a\n<script>|\x1b]0;x\x07\nb\n");
    let line = "file in --out out --report r.json --report r.md --report r.html --report r.xml";
    let ran = reduce(&sandbox, line, "! grep -q script {}")
        .expect(0)
        .says("Reduced in from 3 lines to 1");
    assert!(!ran.stdout.contains('\x1b'));
    for report in ["r.md", "r.html", "r.xml"].map(|name| sandbox.read(name)) {
        assert!(
            report.contains("&lt;script&gt;")
                && !report.contains("<script")
                && !report.contains('\x1b'),
            "{report}"
        );
    }
    assert!(sandbox.read("r.json").contains("\"verdict\": \"minimal\""));
}

#[test]
fn the_probe_and_the_reports_of_a_bisection_are_not_taken_from_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in", numbers(40));
    sandbox.write(
        "bisect.toml",
        "run = 'false'\nbuild = 'false'\nmatch = 'x'\nreport = 'r.md'\nconfidence = 0.9\n",
    );
    let result = reduce(&sandbox, "file in --out out --json", SEVEN_AND_31)
        .expect(0)
        .json();
    assert_eq!(
        (&result["kept"], &result["confidence"]),
        (&json!([7, 31]), &json!(0.9))
    );
    assert!(!sandbox.dir.join("r.md").exists());
    reduce(&sandbox, "file in --out out", "")
        .expect(1)
        .says("no probe");
}

#[test]
fn work_saved_in_the_output_folder_meanwhile_is_not_replaced() {
    let sandbox = Sandbox::folder();
    sandbox.write("in/a", numbers(40));
    sandbox.write("in/b", "");
    let probe = "[ -d out ] && echo mine >out/notes; ! grep -qsx 7 {}/a";
    reduce(&sandbox, "file in --out out", probe)
        .expect(1)
        .says("its notes is no part of the input");
    assert_eq!(sandbox.read("out/notes"), "mine\n");
}

#[cfg(unix)]
#[test]
fn the_result_of_a_folder_with_a_private_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::folder();
    sandbox.write("in/key", "secret\n");
    std::fs::set_permissions(sandbox.dir.join("in/key"), PermissionsExt::from_mode(0o600)).unwrap();
    reduce(&sandbox, "file in --out out", "! grep -qs secret {}/key").expect(0);
    let mode = sandbox
        .dir
        .join("out")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn an_input_over_the_limit_is_refused_by_its_size() {
    let sandbox = Sandbox::folder();
    sandbox.write("in/huge", "");
    let file = std::fs::File::create(sandbox.dir.join("in/huge")).unwrap();
    file.set_len(600 << 20).unwrap();
    for input in ["in", "in/huge"] {
        reduce(&sandbox, &format!("file {input} --out out"), "exit 1")
            .expect(1)
            .says(&format!("{input} is over the limit of 512 MiB"));
    }
}

/// The probe reads the peak memory of its parent, which Linux alone shows.
#[cfg(target_os = "linux")]
#[test]
fn memory_stays_within_ten_times_the_input() {
    let sandbox = Sandbox::folder();
    let probe = "awk '/VmHWM/ { print $2 * 1024 }' /proc/$PPID/status >peak; ! grep -q @ {}";
    let peak = |items: usize, by: &str| {
        sandbox.write("in", format!("[{}\"@\"]", "1,\n".repeat(items)));
        let line = format!("file in --by {by} --deterministic --max-runs 3 --fresh --out out");
        reduce(&sandbox, &line, probe).expect(6);
        sandbox.read("peak").trim().parse::<usize>().unwrap()
    };
    let base = peak(9, "line");
    for by in ["byte", "json", "line"] {
        let more = peak(200_000, by).saturating_sub(base);
        assert!(more < 10 * 600_000, "--by {by} took {more} bytes");
    }
}
