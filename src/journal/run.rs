//! A finished run, and the form in which it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::search::{FailedCase, Measurement, Observation, Outcome, Reach};

/// A finished trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredRun<Subject>", into = "StoredRun<Subject>")]
#[serde(bound(serialize = "Subject: Clone + Serialize"))]
pub struct Run<Subject> {
    pub run: u64,
    pub subject: Subject,
    pub observation: Observation,
}

/// Every field here is a released format. A new one needs a default.
#[derive(Serialize, Deserialize)]
struct StoredRun<Subject> {
    run: u64,
    subject: Subject,
    #[serde(flatten)]
    seen: Seen,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Seen {
    outcomes: Vec<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<f64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    unit: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failed_cases: Vec<FailedCase>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    broken_parts: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    reach: Reach,
    #[serde(skip_serializing_if = "is_default")]
    clean: bool,
    #[serde(skip_serializing_if = "is_default")]
    selected: bool,
    #[serde(skip_serializing_if = "is_default")]
    way: usize,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    test_ids: BTreeMap<String, String>,
    worker: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
    build: u64,
    probe_starts: u32,
    checkouts: u32,
    started: f64,
    checkout_seconds: f64,
    build_seconds: f64,
    probe_seconds: f64,
    #[serde(skip_serializing_if = "is_default")]
    silence: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl<Subject> From<Run<Subject>> for StoredRun<Subject> {
    fn from(run: Run<Subject>) -> Self {
        let it = run.observation;
        let seen = Seen {
            outcomes: it.outcomes,
            value: it.measurement.as_ref().map(|measured| measured.value),
            unit: it.measurement.unwrap_or_default().unit,
            conditions: it.conditions,
            failed_cases: it.failed_cases,
            broken_parts: it.broken_parts,
            reach: it.reach,
            clean: it.clean,
            selected: it.selected,
            way: it.way,
            test_ids: it.test_ids,
            worker: it.worker,
            machine: it.machine,
            build: it.build,
            probe_starts: it.probe_starts,
            checkouts: it.checkouts,
            started: it.started,
            checkout_seconds: it.checkout_seconds,
            build_seconds: it.build_seconds,
            probe_seconds: it.probe_seconds,
            silence: it.silence,
            status: it.status,
            log: it.log,
            warnings: it.warnings,
        };
        Self {
            run: run.run,
            subject: run.subject,
            seen,
        }
    }
}

impl<Subject> From<StoredRun<Subject>> for Run<Subject> {
    fn from(stored: StoredRun<Subject>) -> Self {
        let it = stored.seen;
        let unit = it.unit;
        let observation = Observation {
            outcomes: it.outcomes,
            measurement: it.value.map(|value| Measurement { value, unit }),
            tests: Vec::new(),
            conditions: it.conditions,
            failed_cases: it.failed_cases,
            broken_parts: it.broken_parts,
            reach: it.reach,
            clean: it.clean,
            selected: it.selected,
            way: it.way,
            test_ids: it.test_ids,
            worker: it.worker,
            machine: it.machine,
            build: it.build,
            probe_starts: it.probe_starts,
            checkouts: it.checkouts,
            started: it.started,
            checkout_seconds: it.checkout_seconds,
            build_seconds: it.build_seconds,
            probe_seconds: it.probe_seconds,
            silence: it.silence,
            status: it.status,
            log: it.log,
            warnings: it.warnings,
        };
        Self {
            run: stored.run,
            subject: stored.subject,
            observation,
        }
    }
}
