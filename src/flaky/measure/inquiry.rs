//! The conditions that are tried, and the run that each stands for.

use crate::config::Settings;
use crate::engine::flaky::conditions::{
    Circumstances, Condition, ConditionSearch, Kinds, Question,
};
use crate::flaky::session::Inquiry;
use crate::probe::{Job, Stress, core_count};
use crate::reduce::Fingerprint;
use crate::sys::machine::OneCore;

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

pub struct ConditionInquiry {
    /// `None` for the user's tree.
    pub commit: Option<String>,
    pub question: Question,
}

impl ConditionInquiry {
    /// Asks only which stress gives the most failures a second.
    pub fn of_stress(settings: &Settings, commit: Option<String>) -> Self {
        let has_cores = core_count() > 1 || !settings.running.launcher.is_empty();
        let is_possible = |stress| stress == Stress::Load || OneCore::IS_SUPPORTED && has_cores;
        let is_tried = |condition: &Condition| {
            stress_of(condition).is_some_and(|it| settings.provoking.allows(it) && is_possible(it))
        };
        let conditions = [Condition::Load, Condition::OneCore].into_iter();
        let question = Question {
            conditions: conditions.filter(is_tried).collect(),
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
        Self { commit, question }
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

    pub fn fingerprint(&self) -> Fingerprint {
        let question = &self.question;
        let names = Vec::from_iter(question.conditions.iter().map(name_of));
        Fingerprint::default()
            .with(self.commit.as_deref().unwrap_or_default())
            .with(names.join(" "))
            .with(question.seed_variables.join(" "))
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

impl Inquiry for ConditionInquiry {
    type Search = ConditionSearch;

    const FOLDER: &str = "flaky";

    fn search(&self, seed: u64) -> ConditionSearch {
        ConditionSearch::new(Question {
            seed,
            ..self.question.clone()
        })
    }

    fn job(&self, under: &Circumstances) -> Job {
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
            env: Vec::from_iter(
                variables
                    .iter()
                    .map(|name| (name.clone(), value.to_string())),
            ),
            ..Job::default()
        };
        job.conditions.stress.extend(stress_of(&under.condition));
        job
    }

    fn activity(&self, search: &ConditionSearch, _: &[Circumstances]) -> String {
        let conditions = [&Condition::None]
            .into_iter()
            .chain(&self.question.conditions);
        let tried = conditions.filter_map(|condition| {
            let tally = search.results(condition).tally;
            let (name, runs) = (name_of(condition), tally.runs());
            (runs > 0).then(|| format!("{name} {}/{runs}", tally.failures))
        });
        match Vec::from_iter(tried).join(", ") {
            tried if tried.is_empty() => "measuring".into(),
            tried => format!("failures by condition: {tried}"),
        }
    }
}
