//! Makes the Applications of an ApplicationSet, from its template and its generators' parameters.

use std::sync::Arc;

use serde_json::Value;

use super::generators::{Choice, Generators, Item, MAX_APPLICATIONS};
use super::template::{Budget, Filler, Style};
use crate::survey::Tree;
use crate::survey::deployment::{UnknownChart, in_tree, merge_values};
use crate::text::count_values;

/// One Application of a set.
pub struct Generated {
    pub application: Value,
    pub choices: Vec<Choice>,
    /// What has been laid over the set's template: its generator's own, and `templatePatch`.
    pub patch: Value,
    /// True if lines of its sources are left out, because they cannot be filled in.
    pub is_partial: bool,
    /// Why its sources may be quite different from those in `application`.
    pub unknown: Option<UnknownChart>,
}

#[derive(Debug, thiserror::Error)]
#[error("its ApplicationSet no longer generates this Application; check the generators")]
pub struct NotGenerated;

/// Every Application of the set. If there are too many, one with an unknown chart stands for the
/// rest.
pub fn applications(tree: &dyn Tree, set: &Value) -> Vec<Generated> {
    let budget = Budget::default();
    let generators = Generators {
        tree,
        style: style(set),
        budget: &budget,
        only: None,
    };
    let mut applications = Vec::new();
    for item in generators.items_of_set(set) {
        let generated = generate(set, item, &budget);
        if budget.is_spent() || applications.len() == MAX_APPLICATIONS {
            budget.spend_all();
            break;
        }
        applications.push(generated);
    }
    if budget.is_spent() {
        let clause = format!(
            "its ApplicationSet makes more than {MAX_APPLICATIONS} Applications, or too much text"
        );
        applications.push(Generated {
            unknown: Some(UnknownChart(clause)),
            ..generate(set, Item::open(), &Budget::default())
        });
    }
    applications
}

/// The one Application to which these choices lead. No other files than theirs are read.
pub fn application_for(
    tree: &dyn Tree,
    set: &Value,
    choices: &[Choice],
) -> Result<Value, NotGenerated> {
    let budget = Budget::default();
    let generators = Generators {
        tree,
        style: style(set),
        budget: &budget,
        only: Some(choices),
    };
    let item = if choices.is_empty() {
        Item::open()
    } else {
        let mut items = generators.items_of_set(set).into_iter();
        let chosen = items.find(|item| item.choices == choices);
        chosen.ok_or(NotGenerated)?
    };
    Ok(generate(set, item, &Budget::default()).application)
}

fn style(set: &Value) -> Style {
    if set["spec"]["goTemplate"] == true {
        Style::Go
    } else {
        Style::Plain
    }
}

fn generate(set: &Value, item: Item, budget: &Budget) -> Generated {
    let filler = || Filler::new(style(set), &item.parameters, item.is_open, budget);
    let template = &set["spec"]["template"];
    let mut application = filler().fill_value(template);
    let mut sources_filler = filler();
    sources_filler.fill_value(&template["spec"]["source"]);
    sources_filler.fill_value(&template["spec"]["sources"]);

    let mut patch = filler().fill_value(generator_template(set, &item));
    remove_empty_fields(&mut patch);
    let mut unknown = None;
    if let Some(text) = set["spec"]["templatePatch"].as_str() {
        match template_patch(text, filler()) {
            Some(Value::Null) => {}
            Some(own_patch) => merge_values(&mut patch, &own_patch),
            None if text.contains("source") => {
                let clause = "tagpin cannot fill in its ApplicationSet's `templatePatch`";
                unknown = Some(UnknownChart(clause.into()));
            }
            None => {}
        }
    }
    if patch.is_object() {
        budget.spend(count_values(&patch));
        merge_values(&mut application, &patch);
    }
    Generated {
        is_partial: sources_filler.has_left_out,
        application,
        choices: item.choices,
        patch,
        unknown,
    }
}

/// The `template` of the set's generator that made this item. It is null if that has none.
fn generator_template<'s>(set: &'s Value, item: &Item) -> &'s Value {
    let Some(Choice::Index(index)) = item.choices.first() else {
        return &Value::Null;
    };
    let generator = set["spec"]["generators"][index].as_object();
    let mut kinds = generator.into_iter().flat_map(|entries| entries.values());
    let template = kinds.find_map(|settings| settings.get("template"));
    template.unwrap_or(&Value::Null)
}

/// A generator's template must spell out some fields, and leaves them empty to keep the set's.
fn remove_empty_fields(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, field| !field.is_null() && *field != "");
        entries.values_mut().for_each(remove_empty_fields);
    }
}

/// The patch, filled in and parsed. `None` if some of its lines cannot be.
fn template_patch(text: &str, mut filler: Filler) -> Option<Value> {
    let filled = filler.fill_text(text);
    if filler.has_left_out {
        return None;
    }
    let documents = in_tree::values_in_text(&Arc::default(), &filled).ok()?;
    match documents.into_iter().next() {
        None => Some(Value::Null),
        Some(patch) => patch.is_object().then_some(patch),
    }
}
