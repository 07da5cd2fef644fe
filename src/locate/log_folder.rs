//! Reading a folder of logs, whose names say which runs failed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, ensure};

use super::inputs::{cannot_read, files_under};
use super::logs::Logs;
use crate::sys::paths::to_text;
use crate::sys::{process, secrets};
use crate::text::{count, decode};

/// Of a longer log, the start and the end are read.
const LONGEST_LOG: u64 = 64 << 20;

/// The first bytes of a file that gzip has compressed.
const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// The words in a path that say how a run ended.
const FAILING: [&str; 7] = [
    "fail", "fails", "failed", "failing", "failure", "failures", "bad",
];
const PASSING: [&str; 7] = [
    "pass", "passes", "passed", "passing", "success", "ok", "good",
];

/// `protect` may refuse a log before it is read.
pub fn read_folder(
    folder: &Path,
    protect: impl Fn(&Path) -> Result<()>,
    signal: &AtomicUsize,
) -> Result<Logs> {
    let mut runs: BTreeMap<(bool, PathBuf), Vec<PathBuf>> = BTreeMap::new();
    let mut unlabelled = Vec::new();
    for file in files_under(folder)? {
        match run_of(file.strip_prefix(folder)?) {
            Some(run) => runs.entry(run).or_default().push(file),
            None => unlabelled.push(file),
        }
    }
    for (failed, outcome) in [(true, "failing"), (false, "passing")] {
        ensure!(
            runs.keys().any(|run| run.0 == failed),
            "{0} holds no log of a {outcome} run. Put a file or a folder for each run in \
             {0}/pass and {0}/fail, or have `pass` or `fail` in its name, as in run-3.fail.log",
            folder.display()
        );
    }
    let mut logs = Logs::default();
    for ((failed, _), paths) in runs {
        ensure!(signal.load(Ordering::Relaxed) == 0, "interrupted");
        let mut files = Vec::new();
        for path in paths {
            protect(&path)?;
            let name = to_text(&path);
            let text = read_log(&path).with_context(|| cannot_read(&path))?;
            if path.metadata()?.len() > LONGEST_LOG {
                let kept = LONGEST_LOG >> 21;
                logs.warn(format!("read only the first and last {kept} MiB of {name}"));
            }
            files.push((name, secrets::mask(&text).into_owned()));
        }
        logs.add_run(failed, &files);
    }
    if let Some(first) = unlabelled.first() {
        logs.warn(format!(
            "left out {} with neither `pass` nor `fail` in the path, such as {}",
            count(unlabelled.len(), "file"),
            first.display()
        ));
    }
    Ok(logs)
}

fn read_log(path: &Path) -> Result<String> {
    let mut start = [0; 2];
    if File::open(path)?.read_exact(&mut start).is_err() || start != GZIP_MARK {
        return Ok(read_ends(path, LONGEST_LOG)?);
    }
    let gzip = duct::cmd!("gzip", "-d").stdin_path(path).stderr_null();
    let mut bytes = Vec::new();
    process::reader(&gzip)
        .and_then(|output| output.take(LONGEST_LOG + 1).read_to_end(&mut bytes))
        .context("it is compressed, and gzip is missing or cannot unpack it")?;
    ensure!(
        bytes.len() as u64 <= LONGEST_LOG,
        "it holds over {} MiB; unpack it first",
        LONGEST_LOG >> 20
    );
    Ok(decode(&bytes).into_owned())
}

/// Whether the run that a file belongs to failed, and that run's own file or folder.
fn run_of(path: &Path) -> Option<(bool, PathBuf)> {
    let names: Vec<String> = path
        .iter()
        .map(|name| name.to_string_lossy().to_lowercase())
        .collect();
    let outcome = |word: &str| {
        (FAILING.contains(&word) || PASSING.contains(&word)).then(|| FAILING.contains(&word))
    };
    let (depth, failed) = names.iter().enumerate().find_map(|(depth, name)| {
        // The last word decides in a name such as test_bad_input.pass.log.
        Some((
            depth,
            name.rsplit(|c: char| !c.is_alphabetic())
                .find_map(outcome)?,
        ))
    })?;
    // `failing-runs` holds runs, and `run-3-failed` is one.
    let holds_runs = !names[depth].contains(|c: char| c.is_ascii_digit());
    Some((
        failed,
        path.iter()
            .take(depth + 1 + usize::from(holds_runs))
            .collect(),
    ))
}

/// A file's text, without its middle if it is longer than `limit` bytes.
pub fn read_ends(path: &Path, limit: u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > limit {
        file.by_ref().take(limit / 2).read_to_end(&mut bytes)?;
        bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0));
        file.seek(SeekFrom::End(-((limit / 2) as i64)))?;
        let mut tail = Vec::new();
        file.take(limit / 2).read_to_end(&mut tail)?;
        bytes.extend(tail.into_iter().skip_while(|&byte| byte != b'\n'));
    } else {
        file.take(limit).read_to_end(&mut bytes)?;
    }
    Ok(decode(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_say_which_run_a_file_is_of_and_how_it_ended() {
        for (path, expected) in [
            ("fail/1.log", Some((true, "fail/1.log"))),
            ("passing-runs/7/app.log", Some((false, "passing-runs/7"))),
            ("run-3-FAILED/trace.json", Some((true, "run-3-FAILED"))),
            (
                "pass/test_bad_input.log",
                Some((false, "pass/test_bad_input.log")),
            ),
            ("bad_input.pass.log", Some((false, "bad_input.pass.log"))),
            ("fail01.txt", Some((true, "fail01.txt"))),
            ("password.log", None),
        ] {
            let expected = expected.map(|(failed, run)| (failed, PathBuf::from(run)));
            assert_eq!(run_of(Path::new(path)), expected);
        }
    }

    #[test]
    fn a_long_log_keeps_whole_lines_at_both_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "one\ntwo\nthree\nfour\nfive\n").unwrap();
        assert_eq!(read_ends(file.path(), 14).unwrap(), "one\nfive\n");
    }
}
