//! Numbers of any length, compared exactly. A tag can hold more digits than any integer type.

/// A whole number. Its length comes first, so the derived order is the numeric one. The default is
/// zero.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number {
    length: usize,
    /// The digits without leading zeros, so zero has none.
    digits: Box<str>,
}

impl Number {
    /// `None` unless `text` is one or more digits.
    pub fn parse(text: &str) -> Option<Self> {
        if !is_digits(text) {
            return None;
        }
        let digits = text.trim_start_matches('0');
        Some(Self {
            length: digits.len(),
            digits: digits.into(),
        })
    }

    pub fn is_zero(&self) -> bool {
        self.length == 0
    }

    /// The number of digits, not counting leading zeros.
    pub fn length(&self) -> usize {
        self.length
    }

    pub fn digits(&self) -> &str {
        &self.digits
    }

    /// Whether this number has at least `min_digits` digits and is more than ten times `other`.
    pub fn is_far_above(&self, other: &Self, min_digits: usize) -> bool {
        if self.length < min_digits || self.length <= other.length {
            return false;
        }
        if self.length > other.length + 1 {
            return true;
        }
        // Ten times `other` has as many digits as this number, so the digits compare as text.
        let tenfold = other.digits.bytes().chain([b'0']);
        self.digits.bytes().gt(tenfold)
    }
}

/// A number with an optional fraction, as a policy's `numerical` reads a tag. An exponent is not
/// read, since `12e3456` is far more likely a commit hash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal {
    whole: Number,
    /// The digits after the point, without trailing zeros, so that they compare as text.
    fraction: Box<str>,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        if !is_digits(fraction) {
            return None;
        }
        Some(Self {
            whole: Number::parse(whole)?,
            fraction: fraction.trim_end_matches('0').into(),
        })
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The runs of digits in `text`: `v1.20-r3` has `1`, `20` and `3`.
pub fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|run| !run.is_empty())
}
