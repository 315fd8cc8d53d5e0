//! Renders both versions of a chart for each deployment, and has `decide::upgrade` compare them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Upgrade;
use super::check::{self, Objection, Side};
use crate::decide::PlanEntry;
use crate::decide::upgrade::{ObjectChanges, ReleaseChanges, TwoRuns, dropped_keys};
use crate::outside::helm::ChartDefaults;
use crate::pass::render::Renderer;
use crate::pass::render::error::RenderError;
use crate::scan::paths::{folder, joined};
use crate::survey::deployment::{ChartSource, Deployer, RemoteChart, in_tree, merge_values};
use crate::survey::{Files, Survey};

/// What the upgrade and its `companions` change in each deployment.
pub async fn of(
    upgrade: &Upgrade,
    companions: &[&PlanEntry],
    survey: &Survey,
    renderer: &Renderer,
    files: &Files,
) -> Result<Vec<ReleaseChanges>, Objection> {
    let files_after = upgrade
        .files_after(files, companions)
        .map_err(|error| Objection::held(error.to_string()))?;
    let [old_defaults, new_defaults] = defaults(upgrade, renderer).await;
    let app_version = |defaults: &Option<Arc<ChartDefaults>>| {
        defaults
            .as_ref()
            .map(|defaults| defaults.app_version.clone())
            .unwrap_or_default()
    };
    let mut all = Vec::new();
    for (position, upgraded) in &upgrade.upgraded {
        let deployment = &survey.deployments()[*position];
        let new = match two_runs(renderer, (upgraded, &files_after)).await {
            Ok(new) => new,
            Err(_) if deployment.deployer == Deployer::Unknown => continue,
            Err(error) => return Err(Objection::of_error(deployment, error)),
        };
        let old = two_runs(renderer, (deployment, files)).await.ok();
        let release = deployment.recipe.release(files).unwrap_or_default();
        let dropped_keys = match (&old_defaults, &new_defaults) {
            (Some(old), Some(new)) => dropped_in(
                upgrade,
                release.given_values(),
                files,
                [&old.values, &new.values],
            ),
            _ => Vec::new(),
        };
        all.push(ReleaseChanges {
            release: Arc::clone(&deployment.name),
            old_app_version: app_version(&old_defaults),
            new_app_version: app_version(&new_defaults),
            sources: new_defaults
                .as_ref()
                .map(|defaults| defaults.sources.clone())
                .unwrap_or_default(),
            dropped_keys,
            unread_values: deployment.gaps.iter().map(ToString::to_string).collect(),
            caveat: deployment.caveat,
            objects: old.map(|old| ObjectChanges::between(&old, &new, &release.namespace)),
        });
    }
    Ok(all)
}

async fn two_runs(renderer: &Renderer, side: Side<'_>) -> Result<TwoRuns, RenderError> {
    Ok([
        check::render(renderer, side, 0).await?,
        check::render(renderer, side, 1).await?,
    ])
}

/// Those of the old version and of the new one, as far as they can be had.
async fn defaults(upgrade: &Upgrade, renderer: &Renderer) -> [Option<Arc<ChartDefaults>>; 2] {
    let Some(image) = upgrade.entry.image() else {
        return [None, None];
    };
    let mut old = RemoteChart::named(image.name(), &image.tag_or_latest());
    old.digest = image.digest().cloned();
    let mut new = RemoteChart::named(image.name(), &upgrade.pin.tag);
    new.digest = upgrade
        .entry
        .site
        .holds_digest()
        .then(|| upgrade.pin.digest.clone());
    [
        defaults_of(old, renderer).await,
        defaults_of(new, renderer).await,
    ]
}

async fn defaults_of(chart: RemoteChart, renderer: &Renderer) -> Option<Arc<ChartDefaults>> {
    let source = ChartSource::Remote(chart);
    let chart = renderer
        .helm
        .chart(&source, &Files::default(), renderer.stale_before)
        .await
        .ok()?;
    renderer.helm.defaults(&chart).await.ok()
}

/// The dropped keys among the `given` values of a deployment, by the old defaults and the new.
fn dropped_in(
    upgrade: &Upgrade,
    given: Value,
    files: &Files,
    defaults: [&Value; 2],
) -> Vec<String> {
    let [old, new] = defaults;

    let site = &upgrade.entry.site;
    let Some(dependency) = site
        .chart_version()
        .and_then(|version| version.dependency.as_ref())
    else {
        return dropped_keys(&given, old, new);
    };
    // To a subchart, the values of the chart around it are given too.
    let own_file = joined(folder(&site.path), "values.yaml").into();
    let mut values = json!({});
    for layer in in_tree::values_in_file(files, &own_file)
        .unwrap_or_default()
        .iter()
        .chain([&given])
    {
        merge_values(&mut values, layer);
    }
    let key = &*dependency.values_key;
    let dropped = dropped_keys(&values[key], old, new);
    dropped.iter().map(|path| format!("{key}.{path}")).collect()
}
