//! The time as journals and traces hold it.

/// Seconds since the Unix epoch.
pub fn now() -> f64 {
    let since_epoch = std::time::UNIX_EPOCH.elapsed();
    since_epoch.unwrap_or_default().as_secs_f64()
}
