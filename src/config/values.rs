//! Values as people write them, the same in flags and in `bisect.toml`.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A probability, written `0.95` or `95%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Chance(pub f64);

impl FromStr for Chance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, scale) = text
            .trim()
            .strip_suffix('%')
            .map_or((text, 1.0), |rest| (rest, 100.0));
        match number.trim().parse::<f64>().map(|number| number / scale) {
            // Rounded, so that 99.9% is the same number as 0.999.
            Ok(value) if (0.0..=1.0).contains(&value) => Ok(Self((value * 1e12).round() / 1e12)),
            _ => Err(format!(
                "`{text}` is not a probability: write 0 to 1, as 0.95, or a percentage, as 95%"
            )),
        }
    }
}

/// A length of time, written `90s`, `1h 30m`, or as a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        let duration = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(text.trim()).ok(),
        };
        duration.filter(|time| !time.is_zero() && *time <= LONGEST).map(Self).ok_or_else(|| {
            format!("`{text}` is not a time above zero and under ten years: write 90s, 10m or 1h 30m")
        })
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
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

impl Serialize for PathPrior {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}={}", self.pathspec, self.weight))
    }
}

/// Reads a string or a number through the type's `FromStr`.
struct Written<T>(&'static str, std::marker::PhantomData<T>);

impl<T: FromStr<Err = String>> Visitor<'_> for Written<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! deserialize_as_written {
    ($($name:ty: $expected:literal),*) => {$(
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Written($expected, std::marker::PhantomData))
            }
        }
    )*};
}

deserialize_as_written!(
    Chance: "a probability, such as 0.95 or \"95%\"",
    Span: "a time, such as \"90s\"",
    PathPrior: "\"PATHSPEC=WEIGHT\""
);

/// Reads a repeatable option, which may be written without brackets when it has one value.
pub fn one_or_many<'de, D, T>(deserializer: D) -> Result<Option<Vec<T>>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct List<T>(std::marker::PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string, or a list of strings")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            T::deserialize(de::value::StrDeserializer::new(text)).map(|one| vec![one])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
        }
    }

    deserializer
        .deserialize_any(List(std::marker::PhantomData))
        .map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probabilities_are_fractions_or_percentages() {
        for text in ["0.999", "99.9%", " 99.9 % "] {
            assert_eq!(text.parse(), Ok(Chance(0.999)));
        }
        for text in ["95", "-0.1", "NaN", "101%", ""] {
            assert!(text.parse::<Chance>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_have_units_or_are_seconds() {
        for text in ["90", "90s", "1m 30s", "1.5m"] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_secs(90))));
        }
        for text in ["0", "-1", "inf", "1e30", "soon"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
