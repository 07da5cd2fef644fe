use anyhow::Result;

use super::outcomes::Outcomes;
use super::values::read_values;
use crate::engine::search::Outcome;

fn parse(bytes: &[u8]) -> Result<Vec<(String, Outcome)>> {
    super::rows::parse(&Outcomes, bytes)
}

fn values(file: &str) -> Result<Vec<String>> {
    let saved = tempfile::NamedTempFile::new()?;
    std::fs::write(&saved, file)?;
    let rows = read_values(saved.path(), "time")?.into_iter();
    Ok(rows
        .map(|(commit, it)| format!("{commit} {} {}", it.value, it.unit))
        .collect())
}

#[test]
fn every_export_of_the_same_measurements_reads_alike() {
    for file in [
        "commit,value\nabc1234,0.5s\n1234567,2 s\n",
        "abc1234,500ms\r\n\r\nfedcba9,\r\n1234567,2s",
        "\u{feff}run;SHA;memory;Time (ms)\n1;abc1234;9;500,0\n2;1234567;9;2000\n3;abc1234;9;NaN\n",
        "commit,parse_ms\nabc1234,500\n1234567,\"2,000\"\n",
        "sha,name,value,unit\nabc1234,time,500,ms\nabc1234,other,1,B\n1234567,time,2,s\n",
        "{\"commit\":\"abc1234\",\"seconds\":0.5}\n{\"commit\":\"1234567\",\"seconds\":2}",
    ] {
        let read = values(file).unwrap_or_else(|error| panic!("{file}: {error:#}"));
        assert_eq!(read, ["abc1234 0.5 s", "1234567 2 s"], "{file}");
    }
}

#[test]
fn what_is_no_measurement_is_refused() {
    for (file, complaint) in [
        (
            "commit,outcome\nabc1234,pass\n",
            "line 2: \"pass\" is not a number",
        ),
        ("commit,a,b\nabc1234,1,2\n", "`commit,value`"),
        (
            "commit,name,value\nabc1234,a,1\nabc1234,b,2\n",
            "one of: a, b",
        ),
    ] {
        let error = format!("{:#}", values(file).unwrap_err());
        assert!(error.contains(complaint), "{file}: {error}");
    }
}

#[test]
fn every_export_of_the_same_runs_reads_alike() {
    let runs = [("abc1234", false), ("1234567", true)];
    let runs = runs.map(|(id, failed)| (id.to_owned(), Outcome::from_failed(failed)));
    for file in [
        "commit,outcome\nabc1234,pass\n1234567,fail\n",
        "ABC1234,Success\r\n\r\n1234567,FAILURE",
        "\u{feff}sep=;\nRuns of the nightly job\n;\nResult;Commit SHA\nok;abc1234\nfailed;=\"1234567\"\nTotal;2 runs\n",
        "# exported today\nabc1234\tpassed\n1234567\tfailed\nfedcba9\tcancelled\n",
        "sha,result,note\nabc1234,\x1b[32mpass\x1b[0m,\n1234567,fail,\"two\nlines\"",
        "```json\n// runs\n{\"sha\":\"abc1234\",\"ok\":true}{\"sha\":\"1234567\",\"ok\":false}\n```",
        "abc1234   pass\n1234567 fail\n",
        "| commit | outcome |\n|---|---|\n| abc1234 | pass |\n| 1234567 | fail |\n",
        "1700000000,\"a, b\",abc1234,pass\n1700000001,c,1234567,fail\n",
        "id,status,conclusion,head_sha\n1,completed,success,abc1234\n2,queued,,abc1234\n3,completed,failure,1234567\n",
        "Stand,Ergebnis\nabc1234,pass\nStand,Ergebnis\n1234567,fail\n",
        "sha,exit_code\nabc1234,0\nabc1234,125\nabc1234,137\n1234567,2\n",
        "sha,passed\nabc1234,TRUE\n1234567,0\n",
        "{\"commit\":\"abc1234\",\"outcome\":\"pass\"}\n\n{\"sha\":1234567,\"failed\":true}\n",
        r#"[{"headSha":"abc1234","conclusion":"success"},{"headSha":"1234567","conclusion":"failure"}]"#,
        r#"{"total":3,"runs":[{"commit":{"id":"abc1234"},"status":"success"},
            {"sha":"abc1234","result":null},{"sha":"1234567","state":"failed"}]}"#,
    ] {
        let read = parse(file.as_bytes()).unwrap_or_else(|error| panic!("{file}: {error:#}"));
        assert_eq!(read, runs, "{file}");
    }
}

#[test]
fn what_cannot_be_read_is_named_with_its_line() {
    for (file, complaint) in [
        ("commit,outcome\n\nabc1234,pas\n", "line 3: \"pas\" is not"),
        ("commit,outcome\nabc1234,1\n", "line 2: \"1\" could mean"),
        ("commit,outcome\n,pass\n", "line 2: the commit is missing"),
        (
            "abc1234,pass\n\"abc1234,fail\nabc1234,fail\n",
            "line 2: a quote",
        ),
        ("abc1234,pass,\"note\nabc1234,fail,x\n", "line 1: a quote"),
        ("abc1234\nfedcba9\n", "found no column"),
        (
            "outcome,date,seconds\npass,2024-01-02,3\n",
            "found no column",
        ),
        (
            "{\"commit\":\"a\",\"outcome\":\"ok\"}\n{\"commit\":\"a\"}",
            "line 2: a commit or",
        ),
        (
            "{\"commit\":\"a\",\"outcome\":\"ok\"}\n{\"commit\":",
            "at line 2",
        ),
        (&"[".repeat(100_000), "not valid JSON"),
        ("PK\x03\x04\0\0x", "not text"),
    ] {
        let error = format!("{:#}", parse(file.as_bytes()).unwrap_err());
        assert!(error.contains(complaint), "{file}: {error}");
    }
}

#[test]
fn a_history_may_be_empty() {
    for file in ["", "\n", "commit,outcome\n", "[]"] {
        assert_eq!(parse(file.as_bytes()).unwrap(), []);
    }
}
