//! `suspects`: the commits of a range, likeliest first, with no run.

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::given::{Hints, failing_files};
use crate::bisect::plan::{self, Loaded};
use crate::bisect::project::Project;
use crate::bisect::stored::Ends;
use crate::config::{Options, Settings, flags};
use crate::engine::bisect::{Index, Scope};
use crate::output::numbers::percent;
use crate::output::{Block, Cell, Context, Document, SCHEMA, json, text};
use crate::repo::Repo;
use crate::suspects::{MOST_DIFFS, Ranking, merges};
use crate::sys::secrets::shell_command;
use crate::text::{count, short_id};

/// How far back on the mainline the range starts, if no good commit is named.
const DEFAULT_DEPTH: usize = 500;

flags!(SuspectsFlags: "good", "bad", "find", "path", "first-parent", "hint", "hint-file", "prior", "probe", "json");

#[derive(Args)]
#[command(mut_arg("good", |good| good.help("A commit from before the change (repeatable) [default: 500 commits back]")))]
pub struct SuspectsArgs {
    /// A command that shows the failure. It is only read, for the tests that it names
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    /// How many commits to list
    #[arg(short = 'n', value_name = "N", default_value = "10")]
    count: std::num::NonZeroUsize,
    /// Add to the JSON the numbers that the weights are fitted to
    #[arg(long, hide = true)]
    clues: bool,
    #[command(flatten)]
    flags: SuspectsFlags,
}

#[derive(Serialize)]
struct Guess {
    schema: u32,
    suspects: Vec<Suspect>,
    /// How many commits were ranked.
    commits: usize,
    warnings: Vec<String>,
    /// The search that would prove it.
    next: String,
}

#[derive(Serialize)]
struct Suspect {
    id: String,
    subject: String,
    chance: f64,
    reasons: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    clues: Vec<f64>,
}

pub fn suspects(context: &mut Context, args: SuspectsArgs) -> Result<u8> {
    let flags = args.flags.0.clone().with_command(&args.command);
    let project = Project::find(context, &flags)?;
    let options = project.options.clone().without(&["no-hints"]);
    let hints = Hints::read(&options.settings()?)?;
    let settings = project.begin(context, options)?.options.settings()?;
    if hints.is_empty() && settings.probe.run.is_empty() && !hints.warnings.is_empty() {
        bail!("{}", hints.warnings.join("; "));
    }
    let mut guess = guess(&project.repo, &settings, hints, &args)?;
    guess.next = next_command(&flags, &settings)?;
    if context.json {
        context.ui.print(&json::render(&guess));
    } else {
        context.ui.print_lines(&text::lines(&guess.document()));
    }
    Ok(0)
}

fn guess(repo: &Repo, settings: &Settings, hints: Hints, args: &SuspectsArgs) -> Result<Guess> {
    let mut ends = Ends::of(&settings.range);
    let mut warnings = hints.warnings.clone();
    if ends.old.is_empty() {
        let mainline = repo.first_parents(&ends.new)?.into_iter();
        ends.old
            .extend(mainline.skip(1).take(DEFAULT_DEPTH).next_back());
        warnings.extend(ends.old.iter().map(|old| {
            format!(
                "no --good was given, so the range starts after {}",
                short_id(old)
            )
        }));
    }
    let loaded = plan::load(repo, settings, &ends)?;
    warnings.extend(loaded.warnings.iter().cloned());
    let commits = &loaded.commits;

    let files = failing_files(repo, settings, commits);
    let mut hint = hints.with_command(settings, &files);
    if hints.is_empty() || !settings.probe.run.is_empty() {
        hint.add_uncommitted_tests(&files);
    }
    let hints = [hint];
    let ranking = Ranking::new(
        repo,
        commits,
        &hints,
        MOST_DIFFS,
        !settings.range.seeks_fix(),
    );
    if !ranking.has_match() {
        warnings.push("no commit shares a word with a hint, so this order goes by their size alone. Give the failing test's command after --, or its output with --hint-file".into());
    }
    if ranking.unread() > 0 {
        let unread = count(ranking.unread(), "commit");
        warnings.push(format!(
            "the changed lines of {unread} were not read: too many, or not in this clone"
        ));
    }

    let mut ranked = ranked(&loaded, ranking.chances(0));
    let total = ranked.len();
    ranked.truncate(args.count.get());
    let ids = Vec::from_iter(ranked.iter().map(|it| commits.id(it.commit as Index)));
    let reasons = ranking.reasons(0, &Vec::from_iter(ranked.iter().map(|it| it.likeliest)));
    let clues = if args.clues {
        ranking.clues(0)
    } else {
        Vec::new()
    };
    let mut suspects = Vec::new();
    for ((it, subject), mut reasons) in ranked.iter().zip(repo.subjects(&ids)?).zip(reasons) {
        if it.likeliest != it.commit {
            let inner = commits.id(it.likeliest as Index);
            for reason in &mut reasons {
                *reason = format!("merges {}: {reason}", short_id(&inner));
            }
        }
        suspects.push(Suspect {
            id: commits.id(it.commit as Index),
            subject,
            chance: it.chance,
            reasons,
            clues: clues.iter().map(|values| values[it.commit]).collect(),
        });
    }
    Ok(Guess {
        schema: SCHEMA,
        suspects,
        commits: total,
        warnings,
        next: String::new(),
    })
}

struct Ranked {
    commit: usize,
    chance: f64,
    /// The commit itself, or the likeliest of those that it stands for as a merge.
    likeliest: usize,
}

/// The commits that a search could blame, likeliest first, under `--path` and `--prior` too.
fn ranked(loaded: &Loaded, own: Vec<f64>) -> Vec<Ranked> {
    let (commits, weights) = (&loaded.commits, &loaded.plan.weights);
    let mut likeliest = Vec::from_iter(0..commits.len());
    let mut listed = Vec::from_iter(commits.indices().rev());
    let mut chances = own.clone();
    if loaded.plan.scope == Scope::Mainline {
        let merged_by = merges::merged_by(commits);
        for (commit, merge) in merged_by.iter().enumerate() {
            if let Some(merge) = merge.map(|merge| merge as usize)
                && own[likeliest[commit]] > own[likeliest[merge]]
            {
                likeliest[merge] = likeliest[commit];
            }
        }
        chances = merges::with_branches(chances, &merged_by);
        listed = commits.first_parents(commits.tip()).collect();
    }
    let listed = listed
        .into_iter()
        .filter(|&commit| commits.role(commit).in_range());
    let listed = listed.map(|commit| commit as usize);
    let listed = listed.filter(|&commit| weights.on_paths.get(commit) != Some(&false));
    let mut ranked = Vec::from_iter(listed.map(|commit| Ranked {
        commit,
        chance: chances[commit] * weights.factors.get(commit).unwrap_or(&1.0),
        likeliest: likeliest[commit],
    }));
    let total: f64 = ranked.iter().map(|it| it.chance).sum();
    ranked.iter_mut().for_each(|it| it.chance /= total);
    ranked.sort_by(|a, b| b.chance.total_cmp(&a.chance));
    ranked
}

/// The same flags for `run`, less the text of hints, which may hold secrets.
fn next_command(flags: &Options, settings: &Settings) -> Result<String> {
    let mut words = vec!["git", "culprit", "run"];
    let kept = flags.clone().without(&["hint", "run", "json"]).flags()?;
    for flag in kept.iter().filter(|flag| *flag != "--hint-file=-") {
        words.extend(flag.splitn(2, '='));
    }
    if flags.has("run") {
        words.push("--");
        words.extend(settings.probe.run.iter().map(String::as_str));
    } else if settings.probe.run.is_empty() {
        words.extend(["--", "COMMAND"]);
    }
    Ok(shell_command(words))
}

impl Guess {
    fn document(&self) -> Document {
        let commits = count(self.commits, "commit");
        let mut document = Document::new(format!("Suspects among {commits}"));
        let rows = self.suspects.iter().map(|suspect| {
            let subject = Cell {
                below: suspect.reasons.clone(),
                ..Cell::from(suspect.subject.as_str())
            };
            [
                percent(suspect.chance).into(),
                Cell::code(short_id(&suspect.id)),
                subject,
            ]
        });
        document.table(&["Chance", "Commit", "Subject"], rows, usize::MAX);
        document.warnings(&self.warnings);
        document.paragraphs(["This is a guess from what the commits share with the hints: nothing was run. To prove it:"]);
        document.add(Block::Code(self.next.clone(), "sh"));
        document
    }
}
