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

/// With no requirement, it selects everything.
#[derive(Debug, Clone, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug, Clone)]
struct Requirement {
    key: String,
    /// `None` stands for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn read(selector: Node) -> Self {
        let equal = |(key, value)| Requirement {
            key,
            values: Some(vec![value]),
            is_negated: false,
        };
        let expression = |expression: Node| {
            let operator = expression.text_at(&["operator"])?;
            let values = expression
                .get("values")
                .into_iter()
                .flat_map(Node::items)
                .filter_map(Node::text);
            Some(Requirement {
                key: expression.text_at(&["key"])?.into(),
                values: matches!(operator, "In" | "NotIn")
                    .then(|| values.map(String::from).collect()),
                is_negated: matches!(operator, "NotIn" | "DoesNotExist"),
            })
        };
        let expressions = selector
            .get("matchExpressions")
            .into_iter()
            .flat_map(Node::items)
            .filter_map(expression);
        Self(
            read(selector.get("matchLabels"))
                .into_iter()
                .map(equal)
                .chain(expressions)
                .collect(),
        )
    }

    /// Reads `a=b,c!=d,e,!f`. One with `in` or `notin` is taken to select everything.
    pub fn parse(text: &str) -> Self {
        let requirement = |term: &str| {
            let (key, value) = term
                .split_once('=')
                .map_or((term, None), |(key, value)| (key, Some(value)));
            Requirement {
                key: key.trim_matches([' ', '!']).into(),
                values: value.map(|value| vec![value.trim_matches([' ', '=']).into()]),
                is_negated: key.contains('!'),
            }
        };
        let terms = text
            .split(',')
            .filter(|term| !text.contains('(') && !term.trim().is_empty());
        Self(terms.map(requirement).collect())
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.0.iter().all(
            |Requirement {
                 key,
                 values,
                 is_negated,
             }| {
                let holds = labels
                    .get(key)
                    .is_some_and(|value| values.as_ref().is_none_or(|all| all.contains(value)));
                holds != *is_negated
            },
        )
    }
}
