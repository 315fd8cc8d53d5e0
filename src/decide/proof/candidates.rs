//! Lists the places where a person's image map might take its first digest.

use std::collections::HashMap;

use serde_json::Value;

use crate::scan::formats::helm::{DIGEST_KEYS, Route};
use crate::scan::split::{DigestTarget, Form, Split};

/// Many charts read one of these although their values only mention it in a comment.
pub const USUAL_DIGEST_KEYS: [&str; 2] = ["digest", "sha"];

/// The keys for a digest that a chart's values offer, by the key of their image map.
#[derive(Debug, Default)]
pub struct OfferedKeys(HashMap<u64, Vec<&'static str>>);

impl OfferedKeys {
    pub fn add_values(&mut self, values: &Value) {
        self.add_below(values, Route::default());
    }

    fn add_below(&mut self, value: &Value, route: Route) {
        let Value::Object(entries) = value else {
            return;
        };
        for key in DIGEST_KEYS
            .into_iter()
            .filter(|key| entries.contains_key(*key))
        {
            self.0.entry(route.hash).or_default().push(key);
        }
        for (key, child) in entries {
            self.add_below(child, route.under(key));
        }
    }

    /// Whether the chart's values or the map itself have this key.
    pub fn offers(&self, split: &Split, key: &str) -> bool {
        let of_chart = split.helm.as_ref().and_then(|map| self.0.get(&map.key));
        split.field(key).is_some() || of_chart.is_some_and(|keys| keys.contains(&key))
    }
}

/// The places to try, in order: the tag, the keys that are offered, and then the usual keys.
pub fn digest_targets(
    split: &Split,
    offered: &OfferedKeys,
    may_use_keys: bool,
) -> Vec<DigestTarget> {
    let mut targets = vec![DigestTarget::Tag];
    if !may_use_keys {
        return targets;
    }
    let offered_keys = DIGEST_KEYS
        .into_iter()
        .filter(|key| offered.offers(split, key));
    let other_keys = USUAL_DIGEST_KEYS
        .into_iter()
        .filter(|key| !offered.offers(split, key));
    for key in offered_keys.chain(other_keys) {
        targets.extend(forms_for(key).map(|form| DigestTarget::Key(key.into(), form)));
    }
    targets.retain(|target| split.can_take(target).is_ok());
    targets
}

/// The ways to spell a digest under this key, the likeliest first.
pub fn forms_for(key: &str) -> [Form; 3] {
    if key.to_ascii_lowercase().contains("digest") {
        [Form::Whole, Form::Hex, Form::Suffix]
    } else {
        [Form::Hex, Form::Whole, Form::Suffix]
    }
}
