//! Searches as `git bisect` sees them: `log`, `replay`, and the marks of an adopted session.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::by_hand::{begin_by_hand, go_on};
use super::project::{IDENTITY, Project};
use super::report::{Mark, Report, TestedCommit};
use super::status::last_report;
use super::stored::{Entry, Said, Word};
use crate::config::Options;
use crate::output::{Context, escape};
use crate::repo::Repo;
use crate::repo::bisect_log::{self, Label, Log, Terms};

const LARGEST_LOG: u64 = 64 << 20;

fn fix_terms() -> Terms {
    Terms::new("broken", "fixed")
}

/// Tested commits, each with its label if it has earned one. git keeps only the last bad mark, so
/// the newest come first.
fn labelled(report: &Report) -> impl Iterator<Item = (Option<Label>, &TestedCommit)> {
    report.commits.iter().rev().map(|commit| match commit.mark {
        Mark::Good => (Some(Label::Old), commit),
        Mark::Bad => (Some(Label::New), commit),
        Mark::Skip => (Some(Label::Skip), commit),
        Mark::Undecided => (None, commit),
    })
}

pub fn record_in_bisect(repo: &Repo, report: &Report) -> Result<()> {
    let marks: Vec<_> = labelled(report)
        .filter_map(|(label, commit)| Some((label?, commit.id.clone())))
        .collect();
    repo.record_in_bisect(
        &marks,
        report.culprit.as_ref().map(|culprit| culprit.id.as_str()),
    )
}

pub fn log(context: &mut Context, flags: &Options) -> Result<u8> {
    use bisect_log::LogCommand::{Comment, Mark};

    let project = Project::find(context, flags)?;
    let stored = project.read_current()?;
    let (report, options) = (last_report(&project, &stored)?, &stored.settings);
    let usual = if report.range.fix {
        fix_terms()
    } else {
        Terms::default()
    };
    let terms = stored.begin.terms.clone().unwrap_or(usual);
    let mut entries = vec![Mark(Label::New, report.range.new.clone())];
    entries.extend(
        report
            .range
            .old
            .iter()
            .map(|id| Mark(Label::Old, id.clone())),
    );
    for (label, commit) in labelled(&report) {
        let word = label.map_or("undecided", |label| terms.word(label));
        entries.push(Comment(format!(
            "{word}: [{}] {} ({})",
            commit.id,
            commit.subject,
            commit.tally()
        )));
        let mark = label.map(|label| Mark(label, commit.id.clone()));
        entries.extend(mark.filter(|mark| !entries[..=report.range.old.len()].contains(mark)));
    }
    if let Some(culprit) = &report.culprit {
        entries.push(Comment(format!(
            "first {} commit: [{}] {}",
            terms.new, culprit.id, culprit.subject
        )));
    }
    let log = Log {
        terms,
        // The marks of --descend go on inside a merge.
        first_parent: (options.range.first_parent || options.range.descend)
            && report.merges.is_empty(),
        no_checkout: options.checkouts.no_checkout,
        pathspecs: options.range.path.clone(),
        entries,
    };
    context
        .ui
        .print(&escape::terminal(&bisect_log::write(&log)));
    Ok(0)
}

pub fn replay(context: &mut Context, flags: &Options, file: &Path) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let repo = &project.repo;
    let log = bisect_log::parse(&crate::sys::files::read_at_most(file, LARGEST_LOG)?)
        .with_context(|| file.display().to_string())?;
    let mut said = Vec::new();
    for entry in &log.entries {
        if let bisect_log::LogCommand::Mark(label, revision) = entry {
            let word = match label {
                Label::Old => Word::Good,
                Label::New => Word::Bad,
                Label::Skip => Word::Skip,
            };
            said.push(Said::new(word, repo.list(revision)?));
        }
    }
    let marked = |word| {
        said.iter()
            .filter(move |said| said.word == word)
            .flat_map(|said| said.commits.iter().cloned())
    };
    let mut bad = marked(Word::Bad)
        .next()
        .with_context(|| format!("{} marks no commit as {}", file.display(), log.terms.new))?;
    for later in marked(Word::Bad) {
        if !repo.is_ancestor(&later, &bad)? {
            bad = later;
        }
    }
    // Marks inside the range stay marks, which can be undone.
    let mut good = Vec::new();
    for id in marked(Word::Good) {
        if good.is_empty() || !repo.is_ancestor(&id, &bad)? {
            good.push(id);
        }
    }
    let pathspecs = log
        .pathspecs
        .iter()
        .map(|path| repo.pathspec_from_top(path));
    let from_log = Options::default()
        .with("good", good)
        .with("bad", [bad])
        .with("find", (log.terms == fix_terms()).then_some("fix"))
        .with("path", pathspecs)
        .with("first-parent", [log.first_parent])
        .with(
            "no-checkout",
            [log.no_checkout || project.settings.checkouts.no_checkout],
        );
    let options = from_log.or(project.options.clone().without(IDENTITY));
    let mut begin = project.begin(context, options)?;
    begin.terms = Some(log.terms);
    let (mut stored, session, _lock) =
        begin_by_hand(&project, begin, said.into_iter().map(Entry::Said).collect())?;
    go_on(context, &project, &mut stored, session)
}
