//! Starting and resuming the searches that have no range of commits: `run --over` and `deps`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::deps::{self, DepsArgs, Packages};
use super::list;
use crate::bisect::parts::Parts;
use crate::bisect::project::Place;
use crate::bisect::question::Question;
use crate::config::Options;
use crate::journal::SearchDir;
use crate::output::Context;
use crate::workers::probe_setup::ProbeSetup;

/// What is searched, as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Subject {
    Lines(Vec<String>),
    Packages(Packages),
}

pub fn over(context: &mut Context, place: &Place, flags: &Options) -> Result<u8> {
    let (lines, options, setup) = list::read(place, flags)?;
    setup.warnings().iter().for_each(|it| context.ui.warn(it));
    let question = Question::ask(context, place, options, &setup, &Subject::Lines(lines))?;
    answer(context, question)
}

pub fn deps(context: &mut Context, args: &DepsArgs) -> Result<u8> {
    let place = Place::find(context, &args.flags())?;
    let (packages, options, setup) = deps::prepare(context, &place, args)?;
    let question = Question::ask(
        context,
        &place,
        options,
        &setup,
        &Subject::Packages(packages),
    )?;
    answer(context, question)
}

pub fn resume(context: &mut Context, place: &Place, dir: SearchDir, flags: &Options) -> Result<u8> {
    answer(context, Question::resume(place, dir, flags)?)
}

fn answer(context: &mut Context, question: Question) -> Result<u8> {
    let (dir, options, budget) = (
        question.dir(),
        question.options(),
        question.settings().budget,
    );
    let subject = question.subject()?;
    let repo = match &subject {
        Subject::Lines(_) => None,
        Subject::Packages(packages) => Some(packages.repo()?),
    };
    let mut parts = Parts::new(context, dir, options, ProbeSetup::load(dir)?, repo, budget);
    // A release that breaks a test nearly always breaks it every time.
    parts.seems_steady = matches!(subject, Subject::Packages(_));
    let result = match subject {
        Subject::Lines(lines) => list::search(&mut parts, lines),
        Subject::Packages(packages) => deps::search(&mut parts, &packages.repo()?, &packages),
    };
    let cost = parts.cost();
    let result = result.map(|mut report| {
        report.further_runs = cost.runs - report.runs;
        (report.runs, report.builds, report.seconds) = (cost.runs, cost.builds, cost.seconds);
        report
    });
    question.answer(context, result)
}
