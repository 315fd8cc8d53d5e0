use std::fmt;
use std::str::FromStr;

/// A length of time, as the config writes it: `90s`, `5m`, `12h`, `3d`, `1h30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(std::time::Duration);

parsed_from_text!(Duration, "A duration, such as `90s`, `5m`, `12h` or `3d`.");
serialized_as_text!(Duration);

/// Keeps every sum of a time and a duration in range.
const LONGEST: std::time::Duration = std::time::Duration::from_secs(3650 * 24 * 3600);

impl Duration {
    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }

    pub fn get(self) -> std::time::Duration {
        self.0
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // humantime reads `5M` as five months, which nobody who types it means.
        match humantime::parse_duration(text) {
            Ok(duration) if duration > LONGEST => {
                Err(format!("{text:?} is longer than ten years; shorten it"))
            }
            Ok(duration) if !text.contains('M') => Ok(Self(duration)),
            _ => Err(format!(
                "{text:?} is not a duration; write it as `90s`, `5m`, `12h` or `3d`"
            )),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let whole = |(_, size): &(&str, u64)| {
            self.0.subsec_nanos() == 0 && seconds > 0 && seconds.is_multiple_of(*size)
        };
        match [("d", 86_400), ("h", 3600), ("m", 60)]
            .into_iter()
            .find(whole)
        {
            Some((unit, size)) => write!(f, "{}{unit}", seconds / size),
            None => humantime::format_duration(self.0).fmt(f),
        }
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
            assert_eq!(
                (duration.get().as_secs(), duration.to_string().as_str()),
                (seconds, shown)
            );
        }
        for text in ["5", "5M", "-1s", "", "soon", "99999d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
