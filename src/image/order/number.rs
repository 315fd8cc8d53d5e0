//! Numbers of any length, compared exactly.

/// A whole number. Its length comes first, so the derived order is the numeric one.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number {
    length: usize,
    /// Without leading zeros, so zero has none.
    digits: Box<str>,
}

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.trim_start_matches('0');
        is_digits(text).then(|| Self {
            length: digits.len(),
            digits: digits.into(),
        })
    }

    pub fn is_zero(&self) -> bool {
        self.length == 0
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn digits(&self) -> &str {
        &self.digits
    }

    /// Whether it has at least `length` digits and is more than ten times `other`.
    pub fn dwarfs(&self, other: &Self, length: usize) -> bool {
        self.length >= length && self.length > other.length && {
            let tenfold = other.digits.bytes().chain([b'0']);
            self.length > other.length + 1 || self.digits.bytes().gt(tenfold)
        }
    }
}

/// A number with an optional fraction. An exponent is not read, since `12e3456` is far more likely a commit hash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal {
    whole: Number,
    /// Without trailing zeros.
    fraction: Box<str>,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let whole = Number::parse(whole).filter(|_| is_digits(fraction))?;
        Some(Self {
            whole,
            fraction: fraction.trim_end_matches('0').into(),
        })
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The runs of digits in `text`.
pub fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|run| !run.is_empty())
}
