//! Values as people write them, the same in flags and in `bisect.toml`.

use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

/// A probability, written `0.95` or `95%`.
pub fn chance(text: &str) -> Result<f64, String> {
    let percentage = text.trim().strip_suffix('%');
    let (number, scale) = percentage.map_or((text, 1.0), |rest| (rest, 100.0));
    match number.trim().parse::<f64>().map(|number| number / scale) {
        // Rounded, so that 99.9% is the same number as 0.999.
        Ok(value) if (0.0..=1.0).contains(&value) => Ok((value * 1e12).round() / 1e12),
        _ => Err(format!(
            "`{text}` is not a probability: write 0 to 1, as 0.95, or a percentage, as 95%"
        )),
    }
}

/// A length of time, written `90s`, `1h 30m`, or as a number of seconds.
pub fn span(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
    let duration = match text.trim().parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text.trim()).ok(),
    };
    let duration = duration.filter(|time| !time.is_zero() && *time <= LONGEST);
    duration.ok_or_else(|| {
        format!("`{text}` is not a time above zero and under ten years: write 90s, 10m or 1h 30m")
    })
}

/// A cost, counted in runs of the probe.
pub fn cost(text: &str) -> Result<f64, String> {
    let cost = text.trim().parse().ok();
    cost.filter(|cost| (0.0..=1e9).contains(cost))
        .ok_or_else(|| format!("`{text}` is not a number of runs from 0 to 1000000000"))
}

/// `NAME=VALUE`. Flags, `bisect.toml` and stored searches are all read through here, so this is
/// where each value becomes a secret. The error does not repeat the text, which may be one.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => {
            crate::sys::secrets::hide(name, value);
            Ok((name.into(), value.into()))
        }
        _ => Err("write a variable as NAME=VALUE".into()),
    }
}

/// One of `names`, as the value that has that name in JSON.
pub fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// `PATHSPEC=WEIGHT`: commits that touch the paths are that many times likelier.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPrior {
    pub pathspec: String,
    pub weight: f64,
}

impl FromStr for PathPrior {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.rsplit_once('=')
            .and_then(|(pathspec, weight)| Some((pathspec, weight.trim().parse().ok()?)))
            .filter(|(pathspec, weight)| !pathspec.is_empty() && (1e-6..=1e6).contains(weight))
            .map(|(pathspec, weight)| Self { pathspec: pathspec.into(), weight })
            .ok_or_else(|| {
                format!("`{text}` is not PATHSPEC=WEIGHT with a weight from 0.000001 to 1000000, as in src/net=10")
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_are_fractions_or_percentages() {
        for text in ["0.999", "99.9%", " 99.9 % "] {
            assert_eq!(chance(text), Ok(0.999));
        }
        for text in ["95", "-0.1", "NaN", "101%", ""] {
            assert!(chance(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_have_units_or_are_seconds() {
        for text in ["90", "90s", "1m 30s", "1.5m"] {
            assert_eq!(span(text), Ok(Duration::from_secs(90)));
        }
        for text in ["0", "-1", "inf", "1e30", "soon"] {
            assert!(span(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_cost_is_finite() {
        assert_eq!(cost("2.5"), Ok(2.5));
        for text in ["NaN", "inf", "-1"] {
            assert!(cost(text).is_err(), "{text}");
        }
    }
}
