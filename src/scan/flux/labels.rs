//! Kubernetes labels, and selectors over them.

use std::collections::BTreeMap;

use crate::text::yaml::Node;

pub type Labels = BTreeMap<String, String>;

/// The scalar entries of a map, such as `labels` or `annotations`.
pub fn read(map: Option<Node>) -> Labels {
    let entries = map.into_iter().flat_map(Node::entries);
    entries
        .filter_map(|(key, value)| Some((key.into(), value.text()?.into())))
        .collect()
}

/// A label selector: the requirements that an object's labels must all meet. With no requirement,
/// it selects everything.
#[derive(Debug, Clone, Default)]
pub struct Selector(Vec<Requirement>);

/// That a label has one of some values or, if negated, that it does not.
#[derive(Debug, Clone)]
struct Requirement {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    /// Reads a map with `matchLabels` and `matchExpressions`.
    pub fn read(selector: Node) -> Self {
        let mut requirements = Vec::new();
        for (key, value) in read(selector.get("matchLabels")) {
            requirements.push(Requirement {
                key,
                values: Some(vec![value]),
                is_negated: false,
            });
        }
        if let Some(expressions) = selector.get("matchExpressions") {
            requirements.extend(expressions.items().filter_map(Requirement::read));
        }
        Self(requirements)
    }

    /// Reads `a=b,c!=d,e,!f`. A selector with `in (…)` or `notin (…)` is not understood, and is
    /// taken to select everything.
    pub fn parse(text: &str) -> Self {
        if text.contains('(') {
            return Self::default();
        }
        let terms = text.split(',').filter(|term| !term.trim().is_empty());
        Self(terms.map(Requirement::parse).collect())
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        let Self(requirements) = self;
        requirements
            .iter()
            .all(|requirement| requirement.is_met_by(labels))
    }
}

impl Requirement {
    /// Reads one item of `matchExpressions`. `None` if it lacks its key or its operator.
    fn read(expression: Node) -> Option<Self> {
        let key = expression.text_at(&["key"])?;
        let operator = expression.text_at(&["operator"])?;
        let values = if matches!(operator, "In" | "NotIn") {
            let items = expression.get("values").into_iter().flat_map(Node::items);
            Some(items.filter_map(Node::text).map(String::from).collect())
        } else {
            None
        };
        Some(Self {
            key: key.into(),
            values,
            is_negated: matches!(operator, "NotIn" | "DoesNotExist"),
        })
    }

    /// Reads `a=b`, `a==b`, `a!=b`, `a` or `!a`.
    fn parse(term: &str) -> Self {
        let (key, value) = match term.split_once('=') {
            Some((key, value)) => (key, Some(value.trim_matches([' ', '=']))),
            None => (term, None),
        };
        Self {
            key: key.trim_matches([' ', '!']).into(),
            values: value.map(|value| vec![value.into()]),
            is_negated: key.contains('!'),
        }
    }

    fn is_met_by(&self, labels: &Labels) -> bool {
        let has_label = match (labels.get(&self.key), &self.values) {
            (Some(value), Some(allowed)) => allowed.contains(value),
            (Some(_), None) => true,
            (None, _) => false,
        };
        has_label != self.is_negated
    }
}
