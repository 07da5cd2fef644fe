//! What a finished run stands for: the probe protocol and the predicates.

use anyhow::{Result, bail};
use regex::bytes::Regex;

use super::log::compile_pattern;
use super::ran::{End, Ran};
use super::reasons;
use super::runners::RunnerOutput;
use super::signature::{kind_of_error, signature, without_data};
use super::spec::{Input, Job, OnCrash, OnOther, OnTimeout, ProbeSpec};
use crate::engine::search::Outcome;
use crate::formats::junit::{Attempt, Failure};
use crate::sys::secrets::mask;
use crate::sys::signals;
use crate::text::without_colours_in;

pub struct Judge {
    pub spec: ProbeSpec,
    pub pattern: Option<Regex>,
}

impl Judge {
    pub fn new(spec: ProbeSpec) -> Result<Self> {
        let pattern = spec.pattern.as_deref().map(compile_pattern).transpose()?;
        Ok(Self { spec, pattern })
    }

    /// The outcome of a run whose end settles it, whatever it printed or reported before. Fails
    /// if the search must stop.
    pub fn by_end(&self, ran: &Ran, job: &Job) -> Result<Option<Outcome>> {
        let Some(status) = ran.end.status() else {
            return Ok(Some(match self.spec.on_timeout {
                OnTimeout::Skip => {
                    untestable(match self.spec.timeout.map(humantime::format_duration) {
                        Some(limit) => format!("the probe timed out after {limit}"),
                        None => "the probe hung".into(),
                    })
                }
                OnTimeout::Fail => self.failure(ran.matched, "timeout".into()),
            }));
        };
        let crash = || match ran.end {
            End::Killed { signal } => {
                let name = signals::name(signal);
                format!("the probe was killed by signal {signal} ({name})")
            }
            _ => format!("the probe exited with status {status}"),
        };
        let on_crash = if job.may_crash && signals::is_fault(status) {
            OnCrash::Fail
        } else {
            self.spec.on_crash
        };
        Ok(match (status, on_crash) {
            // The ready-made probes end their output with these words.
            (125, _) if ran.last_line() == "no test ran" => Some(untestable(reasons::none_ran(
                "the probe exited with status 125",
            ))),
            (125, _) => Some(untestable("the probe exited with status 125".into())),
            (..128, _) => None,
            // Some runners exit with 255, or with the number of checks that failed.
            (_, OnCrash::Abort)
                if !signals::is_signal(status)
                    && !self.spec.trusts_status
                    && RunnerOutput::new(&ran.output).tells_of_failure() =>
            {
                None
            }
            (_, OnCrash::Skip) => Some(untestable(crash())),
            (_, OnCrash::Fail) => Some(self.failed_run(ran, status, job.input.as_ref())),
            (_, OnCrash::Abort) => bail!(
                "{}, which aborts the search. To count that as a failure, go on with \
                 --on-crash fail; to pass over such runs, with --on-crash skip",
                crash()
            ),
        })
    }

    pub fn by_status(&self, ran: &Ran, input: Option<&Input>) -> Outcome {
        let status = ran.end.status().unwrap_or(1);
        // A candidate may hold any text, and `--match` may ask for this very message.
        if !(self.spec.trusts_status || ran.matched || input.is_some())
            && let Some(line) = RunnerOutput::new(&ran.output).no_test_ran(status)
        {
            return untestable(reasons::none_ran_by_output(line));
        }
        if self.hidden_failure(ran, input).is_some() {
            return self.failed_run(ran, status, input);
        }
        match (status, self.spec.invert) {
            (0, false) | (1.., true) => Outcome::Pass,
            // Such a script decides for itself which failure is the one.
            (0, true) => self.failure(ran.matched, "interesting".into()),
            (status, _) => self.failed_run(ran, status, input),
        }
    }

    /// The runner's summary, if it tells of a failure though the status is 0, as behind a pipe.
    pub fn hidden_failure(&self, ran: &Ran, input: Option<&Input>) -> Option<String> {
        let spec = &self.spec;
        let goes_by_status =
            spec.trusts_status || spec.invert || spec.metric.is_some() || input.is_some();
        if goes_by_status || ran.end.status() != Some(0) {
            return None;
        }
        let output = RunnerOutput::new(&ran.output);
        output.failing_summary().map(String::from)
    }

    pub fn by_attempt(&self, attempt: &Attempt, ran: &Ran) -> Outcome {
        let Attempt::Failed(Failure {
            kind,
            message,
            details,
            output,
        }) = attempt
        else {
            return Outcome::Pass;
        };
        // The run's output holds other tests' failures too, so it serves only if the report is mute.
        let matched = match &self.pattern {
            _ if message.is_empty() && details.is_empty() && output.is_empty() => ran.matched,
            Some(pattern) => {
                let text = format!("{kind}: {message}\n{message}\n{details}\n{output}");
                pattern.is_match(&without_colours_in(text.as_bytes()))
            }
            None => false,
        };
        let message = mask(message);
        let first_line = message.lines().next().unwrap_or_default();
        let signature = if !kind.is_empty() && !message.is_empty() {
            format!("{kind}: {}", without_data(first_line))
        } else {
            let mut found = [details, first_line]
                .into_iter()
                .map(|text| kind_of_error(text.as_bytes(), &[]));
            found.find(|found| !found.is_empty()).unwrap_or_default()
        };
        self.failure(matched, signature.trim_end_matches([':', ' ']).into())
    }

    fn failed_run(&self, ran: &Ran, status: i32, input: Option<&Input>) -> Outcome {
        self.failure(
            ran.matched,
            signature(status, &ran.output, input.map_or(&[], Input::files)),
        )
    }

    fn failure(&self, matched: bool, signature: String) -> Outcome {
        match self.spec.on_other {
            _ if matched || self.pattern.is_none() => Outcome::Fail { signature },
            OnOther::Pass => Outcome::Pass,
            OnOther::Skip => untestable(format!(
                "a failure that --match does not match ({signature})"
            )),
        }
    }
}

fn untestable(reason: String) -> Outcome {
    Outcome::Untestable { reason }
}
