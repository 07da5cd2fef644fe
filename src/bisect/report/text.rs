//! How the result opens as text. Where `git bisect` has words for a verdict, they are used unchanged.

use super::model::{Culprit, Report, Searched, Verdict};
use crate::output::escape;
use crate::output::text::Text;
use crate::output::ui::Tone;
use crate::text::short_id;

/// A longer message or diffstat would push the verdict off the screen.
const MOST_LINES: usize = 15;

pub fn opening(report: &Report) -> Text {
    let mut text = Text::default();
    let term = report.term();
    match (report.verdict, &report.culprit, report.candidates.first()) {
        _ if report.is_triage() => text.add(Tone::Strong, "", &format!("{}.", report.headline())),
        (Verdict::Found | Verdict::Ambiguous, ..) if report.searched != Searched::Commits => {
            text.add(Tone::Strong, "", &report.headline());
        }
        (_, Some(culprit), _) => {
            let line = format!("{} is the first {term} commit", culprit.id);
            text.add(Tone::Strong, "", &line);
            commit(&mut text, culprit);
        }
        (Verdict::Ambiguous, ..) => {
            let skipped = "There are only 'skip'ped commits left to test.";
            text.add(Tone::Plain, "", skipped);
            let line = format!("The first {term} commit could be any of:");
            text.add(Tone::Strong, "", &line);
            for candidate in &report.candidates {
                text.add(Tone::Commit, "", &candidate.id);
            }
            text.add(Tone::Plain, "", "We cannot bisect more!");
            if report.is_ambiguous_without_a_pass() {
                text.gap();
                text.add(Tone::Strong, "", &report.summary());
            }
        }
        (Verdict::MergeBaseBad, _, Some(base)) => {
            let (base, good) = (&base.id, report.range.old.join(" "));
            let line = format!("The merge base {base} is {term}.");
            text.add(Tone::Strong, "", &line);
            if term == "bad" {
                let line =
                    format!("This means the bug has been fixed between {base} and [{good}].");
                text.add(Tone::Plain, "", &line);
            }
        }
        _ => text.add(Tone::Strong, "", &format!("{}.", report.headline())),
    }
    text
}

/// A commit as `git show --stat` prints it, and its pull request.
fn commit(text: &mut Text, culprit: &Culprit) {
    text.add(Tone::Commit, "commit ", &culprit.id);
    if culprit.parents.len() > 1 {
        let parents: Vec<&str> = culprit.parents.iter().map(|id| short_id(id)).collect();
        text.add(Tone::Plain, "Merge:  ", &parents.join(" "));
    }
    text.add(Tone::Plain, "Author: ", &escape::one_line(&culprit.author));
    text.add(Tone::Plain, "Date:   ", &culprit.date);
    if let Some(url) = &culprit.url {
        text.add(Tone::Plain, "Link:   ", url);
    }
    for paragraph in [&culprit.subject, &culprit.body] {
        if !paragraph.trim().is_empty() {
            text.gap();
            text.add(Tone::Plain, "    ", &first_lines(paragraph.trim_end()));
        }
    }
    if !culprit.diffstat.is_empty() {
        text.gap();
        let diffstat = first_files(&culprit.diffstat, MOST_LINES);
        text.add(Tone::Diffstat, "", &diffstat);
    }
    if let Some(landing) = culprit.landing() {
        let url = landing.url.unwrap_or_default();
        text.gap();
        text.add(Tone::Strong, "", &format!("{}  {url}", landing.text));
    }
}

fn first_lines(message: &str) -> String {
    let mut lines: Vec<&str> = message.lines().collect();
    if lines.len() > MOST_LINES + 1 {
        lines.splice(MOST_LINES.., ["..."]);
    }
    lines.join("\n")
}

/// The start of a diffstat, and its last line, which has the totals.
pub fn first_files(diffstat: &str, most: usize) -> String {
    let mut lines: Vec<&str> = diffstat.lines().collect();
    if lines.len() > most + 2 {
        lines.splice(most..lines.len() - 1, [" ..."]);
    }
    lines.join("\n")
}
