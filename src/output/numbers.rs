//! Shares and times as people read them.

/// A share as a percentage. It reads 0% or 100% only if it is exactly that.
pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    match percent {
        ..=0.0 => "0%".into(),
        100.0.. => "100%".into(),
        ..0.1 => "<0.1%".into(),
        0.95..99.0 => format!("{percent:.0}%"),
        ..=99.9 => format!("{percent:.1}%").replace(".0%", "%"),
        _ => ">99.9%".into(),
    }
}

/// A share that the user chose, with all of its digits: "97.5%".
pub fn exact_percent(share: f64) -> String {
    format!("{}%", (share * 1e10).round() / 1e8)
}

/// "0.4s", "12s", "3m 05s", "2h 10m".
pub fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        0..10 => format!("{:.1}s", seconds.max(0.0)),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// A measurement with three digits that count: "410 ms", "1.29 MiB", "12400 ops". `s` and `B` are
/// scaled, and any other unit is left as it is.
pub fn quantity(value: f64, unit: &str) -> String {
    scaled(value, unit, 3)
}

/// Two measurements, with as many digits as it takes to tell them apart.
pub fn quantities(values: [f64; 2], unit: &str) -> [String; 2] {
    let shown = |digits| values.map(|value| scaled(value, unit, digits));
    let apart = (3..12).map(shown).find(|[one, other]| one != other);
    apart.unwrap_or_else(|| shown(3))
}

fn scaled(value: f64, unit: &str, digits: i32) -> String {
    const KIB: f64 = 1024.0;
    let scales: &[(f64, &str)] = match unit {
        "s" => &[(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")],
        "B" => &[
            (1.0, "B"),
            (KIB, "KiB"),
            (KIB * KIB, "MiB"),
            (KIB * KIB * KIB, "GiB"),
        ],
        _ => &[],
    };
    let fitting = scales.iter().rfind(|(size, _)| value.abs() >= *size);
    let (size, unit) = fitting.copied().unwrap_or((1.0, unit));
    // Only a count is whole by nature: "10 KiB" beside "10.0 KiB" would read as two sizes.
    let number = if size == 1.0 && unit != "s" || value == 0.0 {
        significant(value, digits)
    } else {
        rounded(value / size, digits)
    };
    format!("{number} {unit}").trim_end().to_owned()
}

/// `value` with this many digits that count, or all those of its whole part.
pub fn significant(value: f64, digits: i32) -> String {
    if value.fract() == 0.0 {
        format!("{value:.0}")
    } else {
        rounded(value, digits)
    }
}

fn rounded(value: f64, digits: i32) -> String {
    let decimals = digits - 1 - value.abs().log10().floor() as i32;
    format!("{value:.*}", decimals.clamp(0, 15) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_never_rounds_to_certainty() {
        let shares = [0.0, 1e-9, 0.004, 0.0096, 0.214, 0.99, 0.9951, 0.99999, 1.0];
        let shown = [
            "0%", "<0.1%", "0.4%", "1%", "21%", "99%", "99.5%", ">99.9%", "100%",
        ];
        assert_eq!(shares.map(percent), shown);
        assert_eq!([0.975, 1.0 - 0.999].map(exact_percent), ["97.5%", "0.1%"]);
    }

    #[test]
    fn a_measurement_is_shown_in_a_unit_that_fits() {
        let measured = [
            (0.4104, "s"),
            (61.27, "s"),
            (0.0, "s"),
            (1536.0, "B"),
            (12400.4, "ops"),
            (-0.5, ""),
        ];
        let shown = ["410 ms", "61.3 s", "0 s", "1.50 KiB", "12400 ops", "-0.500"];
        assert_eq!(measured.map(|(value, unit)| quantity(value, unit)), shown);
        let close = quantities([1536.0, 1538.0], "B");
        assert_eq!(close, ["1.500 KiB", "1.502 KiB"]);
    }

    #[test]
    fn durations_have_two_units_at_most() {
        let shown = ["0.4s", "12s", "1m 00s", "2h 10m"];
        assert_eq!([0.42, 12.2, 59.7, 7830.0].map(duration), shown);
    }
}
