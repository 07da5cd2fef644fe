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
    let (mut results, mut values) = (Vec::new(), Vec::new());
    let (rows, unknown) = if let Some(metric) = settings.probe.measuring.metric() {
        let rows = history::read_values(path, &metric.name())?;
        let unknown = resolve(
            repo,
            rows.iter().map(|(revision, it)| (revision, it.value)),
            &mut values,
        )?;
        let stride = values.len().div_ceil(MOST_VALUES).max(1);
        values = values.into_iter().step_by(stride).collect();
        (rows.len(), unknown)
    } else {
        let rows = history::read(path)?;
        let testable = rows
            .iter()
            .filter_map(|(revision, outcome)| Some((revision, outcome.failed()?)));
        (rows.len(), resolve(repo, testable, &mut results)?)
    };
    if rows == 0 {
        let wanted = settings
            .probe
            .measuring
            .metric()
            .map_or("pass or failure", |_| "number");
        return Ok((
            None,
            Some(format!("--history: {} holds no {wanted}", path.display())),
        ));
    }
    let warning = unknown.first().map(|first| {
        format!(
            "--history: left out {} for unknown commits, such as {first}",
            count(unknown.len(), "result")
        )
    });
    Ok((Some(Entry::History { results, values }), warning))
}

/// Adds the rows of known commits to `known`, by id. Returns the revisions of the others.
fn resolve<'a, T>(
    repo: &Repo,
    rows: impl Iterator<Item = (&'a String, T)>,
    known: &mut Vec<(String, T)>,
) -> Result<Vec<String>> {
    let (revisions, results): (Vec<String>, Vec<T>) = rows
        .map(|(revision, result)| (revision.clone(), result))
        .unzip();
    let mut unknown = Vec::new();
    for ((id, revision), result) in repo
        .resolve_all(&revisions)?
        .into_iter()
        .zip(revisions)
        .zip(results)
    {
        match id {
            Some(id) => known.push((id, result)),
            None => unknown.push(revision),
        }
    }
    Ok(unknown)
}
