//! Reading `--history` into a search.

use anyhow::Result;

use super::stored::Entry;
use crate::config::Settings;
use crate::formats::history;
use crate::repo::Repo;
use crate::text::count;

/// Each number costs the search as much as a run of its own, so a longer series is thinned out.
const MOST_VALUES: usize = 300;

/// The usable results, and a warning about the others.
pub fn read(repo: &Repo, settings: &Settings) -> Result<(Option<Entry>, Option<String>)> {
    let Some(path) = &settings.knowledge.history else {
        return Ok(Default::default());
    };
    let (mut results, mut values, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    let wanted = if let Some(metric) = settings.probe.measuring.metric() {
        let rows = history::read_values(path, &metric.name())?.into_iter();
        let rows = rows.map(|(revision, measured)| (revision, measured.value));
        values = resolve(repo, rows, &mut unknown)?;
        let stride = values.len().div_ceil(MOST_VALUES).max(1);
        values = values.into_iter().step_by(stride).collect();
        "number"
    } else {
        let rows = history::read(path)?.into_iter();
        let rows = rows.filter_map(|(revision, outcome)| Some((revision, outcome.failed()?)));
        results = resolve(repo, rows, &mut unknown)?;
        "pass or failure"
    };
    if results.is_empty() && values.is_empty() && unknown.is_empty() {
        let warning = format!("--history: {} holds no {wanted}", path.display());
        return Ok((None, Some(warning)));
    }
    let warning = unknown.first().map(|first| {
        let left_out = count(unknown.len(), "result");
        format!("--history: left out {left_out} for unknown commits, such as {first}")
    });
    Ok((Some(Entry::History { results, values }), warning))
}

/// The rows of known commits, by id. The revisions of the others are added to `unknown`.
fn resolve<T>(
    repo: &Repo,
    rows: impl Iterator<Item = (String, T)>,
    unknown: &mut Vec<String>,
) -> Result<Vec<(String, T)>> {
    let (revisions, results): (Vec<String>, Vec<T>) = rows.unzip();
    let ids = repo.resolve_all(&revisions)?.into_iter();
    let mut known = Vec::new();
    for ((id, revision), result) in ids.zip(revisions).zip(results) {
        match id {
            Some(id) => known.push((id, result)),
            None => unknown.push(revision),
        }
    }
    Ok(known)
}
