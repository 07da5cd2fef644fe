//! The conditions that are tried, and the run that each stands for.

use anyhow::Result;

use crate::config::Settings;
use crate::engine::flaky::conditions::{
    Circumstances, Condition, ConditionSearch, Kinds, Question,
};
use crate::engine::search::Observation;
use crate::output::Context;
use crate::output::ui::Ui;
use crate::probe::{Job, Stress, core_count};
use crate::repo::Repo;
use crate::sys::machine::OneCore;
use crate::text::count;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::{
    Fingerprint, HANG, Identity, Inquiry, StoredSearch, Totals, count_hang,
};

/// The variables from which Python, Perl, minitest, GoogleTest, proptest and Bazel take a seed.
const SEED_VARIABLES: [&str; 6] = [
    "PYTHONHASHSEED",
    "PERL_HASH_SEED",
    "SEED",
    "GTEST_RANDOM_SEED",
    "PROPTEST_RNG_SEED",
    "TEST_RANDOM_SEED",
];

pub const FIXED_SEED: &str = "fixed-seed";

pub type Measuring = StoredSearch<ConditionSearch>;

pub struct ConditionInquiry {
    /// `None` for the user's tree.
    pub commit: Option<String>,
    pub question: Question,
    /// Whether a run that times out is a failure, although no option says so.
    pub counts_hangs: bool,
}

impl ConditionInquiry {
    /// Asks only which stress gives the most failures a second.
    pub fn of_stress(settings: &Settings, commit: Option<String>) -> Self {
        let has_cores = core_count() > 1 || !settings.running.launcher.is_empty();
        let mut conditions = Vec::new();
        if settings.provoking.allows(Stress::Load) {
            conditions.push(Condition::Load);
        }
        if settings.provoking.allows(Stress::OneCore) && OneCore::IS_SUPPORTED && has_cores {
            conditions.push(Condition::OneCore);
        }
        let question = Question {
            conditions,
            seed_variables: Vec::new(),
            kinds: match settings.probe.pattern {
                Some(_) => Kinds::One,
                None => Kinds::BySignature,
            },
            confidence: settings.certainty.confidence,
            min_rate: settings.certainty.min_rate,
            measures_rate: false,
            seed: 0,
        };
        Self {
            commit,
            question,
            counts_hangs: false,
        }
    }

    /// Asks for the rate, and tries every condition.
    pub fn of_all(settings: &Settings, commit: Option<String>) -> Self {
        let mut measuring = Self::of_stress(settings, commit);
        let (question, probe) = (&mut measuring.question, &settings.probe);
        question.measures_rate = true;
        question.seed_variables = settings.provoking.conditions().seed_env;
        for name in SEED_VARIABLES.map(String::from) {
            let is_fixed = probe.env.iter().any(|(fixed, _)| *fixed == name);
            if !is_fixed && !question.seed_variables.contains(&name) {
                question.seed_variables.push(name);
            }
        }
        question.conditions.push(Condition::Seeds);
        if probe.junit.is_some() && probe.test.len() != 1 {
            question.kinds = Kinds::ByTest;
        }
        measuring
    }

    /// The search, with the runs that an unfinished command has left.
    pub fn open(
        &self,
        context: &mut Context,
        settings: &Settings,
        repo: Option<&Repo>,
        setup: &ProbeSetup,
    ) -> Result<Measuring> {
        let question = self.question.clone();
        let names = Vec::from_iter(question.conditions.iter().map(name_of));
        let identity = Identity {
            repo,
            kind: "flaky",
            fingerprint: Fingerprint::default()
                .with(self.commit.as_deref().unwrap_or_default())
                .with(names.join(" "))
                .with(question.seed_variables.join(" "))
                .with(setup.fingerprint()),
            tests_own_tree: self.commit.is_none(),
        };
        StoredSearch::open(context, settings, identity, |seed| {
            ConditionSearch::new(Question { seed, ..question })
        })
    }
}

pub fn stress_of(condition: &Condition) -> Option<Stress> {
    match condition {
        Condition::Load => Some(Stress::Load),
        Condition::OneCore => Some(Stress::OneCore),
        _ => None,
    }
}

pub fn name_of(condition: &Condition) -> &'static str {
    match condition {
        Condition::None => "none",
        Condition::Load => Stress::Load.name(),
        Condition::OneCore => Stress::OneCore.name(),
        Condition::Seeds => "seeds",
        Condition::FixedSeed { .. } => FIXED_SEED,
    }
}

impl Inquiry<ConditionSearch> for ConditionInquiry {
    fn job(&mut self, _: &ConditionSearch, under: &Circumstances) -> Result<Job> {
        let all = &self.question.seed_variables[..];
        let (variables, value) = match &under.condition {
            Condition::Seeds => (all, under.seed),
            Condition::FixedSeed { variable, value } => {
                (variable.as_ref().map_or(all, std::slice::from_ref), *value)
            }
            _ => (&[][..], 0),
        };
        let mut job = Job {
            commit: self.commit.clone(),
            ..Job::default()
        };
        job.env
            .extend(variables.iter().map(|it| (it.clone(), value.to_string())));
        job.conditions.stress.extend(stress_of(&under.condition));
        Ok(job)
    }

    fn judge(
        &mut self,
        search: &ConditionSearch,
        under: &Circumstances,
        seen: &mut Observation,
    ) -> Result<()> {
        // Stress slows every run, so a timeout under it is a hang only if runs hang without it too.
        let is_telling = stress_of(&under.condition).is_none() || search.has_failed_plainly(HANG);
        if self.counts_hangs && is_telling {
            count_hang(seen);
        }
        Ok(())
    }

    fn show(
        &mut self,
        ui: &mut dyn Ui,
        search: &mut ConditionSearch,
        _: &[Circumstances],
        all: Totals,
    ) {
        let mut failed = Vec::new();
        for condition in [Condition::None].iter().chain(&self.question.conditions) {
            let tally = search.results(condition).tally;
            if tally.runs() > 0 {
                failed.push(format!(
                    "{} {}/{}",
                    name_of(condition),
                    tally.failures,
                    tally.runs()
                ));
            }
        }
        let runs = count(all.runs, "run");
        if failed.is_empty() {
            ui.activity(&format!("{runs}: measuring"));
        } else {
            ui.activity(&format!(
                "{runs}: failures by condition: {}",
                failed.join(", ")
            ));
        }
    }
}
