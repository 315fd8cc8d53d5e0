//! Lengths of time, such as a policy's `minAge`.

use std::fmt;
use std::str::FromStr;

const SECONDS_PER_MINUTE: u64 = 60;
const SECONDS_PER_HOUR: u64 = 60 * SECONDS_PER_MINUTE;
const SECONDS_PER_DAY: u64 = 24 * SECONDS_PER_HOUR;

/// The units that a duration prints in, from the largest, each with its length in seconds.
const UNITS: [(&str, u64); 3] = [
    ("d", SECONDS_PER_DAY),
    ("h", SECONDS_PER_HOUR),
    ("m", SECONDS_PER_MINUTE),
];

/// Ten years. This limit keeps every sum of a time and a duration in range.
const LONGEST: std::time::Duration = std::time::Duration::from_secs(3650 * SECONDS_PER_DAY);

/// A length of time, as the config writes it: `90s`, `5m`, `12h`, `3d`, `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(std::time::Duration);

parsed_from_text!(Duration, "A duration, such as `90s`, `5m`, `12h` or `3d`.");
serialized_as_text!(Duration);

/// Why text is not a [`Duration`].
#[derive(Debug, thiserror::Error)]
pub enum DurationError {
    #[error("{text:?} is not a duration; write it as `90s`, `5m`, `12h` or `3d`")]
    Syntax {
        text: String,
        /// `None` if humantime reads the text, but as months.
        source: Option<humantime::DurationError>,
    },
    #[error("{text:?} is longer than ten years; shorten it")]
    TooLong { text: String },
}

impl Duration {
    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    /// The same length of time, as the standard library's type.
    pub fn get(self) -> std::time::Duration {
        self.0
    }
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let duration = humantime::parse_duration(text).map_err(|source| DurationError::Syntax {
            text: text.into(),
            source: Some(source),
        })?;
        if duration > LONGEST {
            return Err(DurationError::TooLong { text: text.into() });
        }
        // humantime reads `5M` as five months, which nobody who types it means.
        if text.contains('M') {
            return Err(DurationError::Syntax {
                text: text.into(),
                source: None,
            });
        }
        Ok(Self(duration))
    }
}

/// Prints in the largest unit that divides the duration, as `90m`, or else in several, as `1m 30s`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        if seconds > 0 && self.0.subsec_nanos() == 0 {
            for (unit, unit_seconds) in UNITS {
                if seconds.is_multiple_of(unit_seconds) {
                    return write!(f, "{}{unit}", seconds / unit_seconds);
                }
            }
        }
        humantime::format_duration(self.0).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_plain_unit() {
        for (text, seconds, shown) in [
            ("90s", 90, "1m 30s"),
            ("1h30m", 5400, "90m"),
            ("3d", 259_200, "3d"),
        ] {
            let duration: Duration = text.parse().unwrap();
            assert_eq!(duration.get().as_secs(), seconds);
            assert_eq!(duration.to_string(), shown);
        }
        for text in ["5", "5M", "-1s", "", "soon", "99999d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
