//! Says whether `helm` and `kustomize` are on PATH, if a repository needs them.

use super::finding::{Finding, Topic};
use super::repository::ExaminedRepository;
use crate::outside::helm::{Error, Program, is_on_path};
use crate::survey::deployment::{Deployer, Deployment};
use crate::survey::{Survey, Tree};

/// A program that a repository needs, and the first deployment that it is needed for.
pub struct Need {
    program: Program,
    /// A clause such as "to render HelmRelease shop/web".
    purpose: String,
}

/// One finding for each program that is needed.
pub fn examine(repositories: &[ExaminedRepository<'_>]) -> Vec<Finding> {
    [Program::Helm, Program::Kustomize]
        .into_iter()
        .filter_map(|program| finding_for(program, repositories))
        .collect()
}

fn finding_for(program: Program, repositories: &[ExaminedRepository<'_>]) -> Option<Finding> {
    let reason = repositories.iter().find_map(|examined| {
        let needs = &examined.contents.as_ref()?.needs;
        let need = needs.iter().find(|need| need.program == program)?;
        let repository = &examined.repository.name;
        Some(format!("{repository} needs it {}", need.purpose))
    })?;
    let name = program.to_string();
    if is_on_path(program) {
        let message = format!("it is on PATH; {reason}");
        return Some(Finding::ok(Topic::Program, &name, message));
    }
    let message = format!("{reason}, but {}", Error::NotInstalled { program });
    Some(Finding::failed(Topic::Program, &name, message))
}

/// What one repository needs for the deployments that are in scope, and whose chart is known.
pub fn needs(survey: &Survey, tree: &dyn Tree) -> Vec<Need> {
    let positions = survey.deployments_in_scope.iter();
    let in_scope = positions.filter_map(|position| survey.deployments().get(*position));
    let rendered: Vec<&Deployment> = in_scope.filter(|one| is_rendered(survey, one)).collect();

    let mut needs = Vec::new();
    if let Some(first) = rendered.first() {
        needs.push(Need {
            program: Program::Helm,
            purpose: format!("to render {}", first.name),
        });
    }
    let purpose_of_kustomize = |deployment: &&Deployment| {
        let name = &deployment.name;
        // Only Flux has post-renderers, which is where a default image's pin may go.
        if deployment.deployer == Deployer::Flux && survey.may_pin_defaults(deployment) {
            return Some(format!("to pin the default images of {name}"));
        }
        has_post_renderers(deployment, tree).then(|| format!("for the post-renderers of {name}"))
    };
    if let Some(purpose) = rendered.iter().find_map(purpose_of_kustomize) {
        needs.push(Need {
            program: Program::Kustomize,
            purpose,
        });
    }
    needs
}

fn is_rendered(survey: &Survey, deployment: &Deployment) -> bool {
    if deployment.chart.is_err() {
        return false;
    }
    survey.settings_of_deployment(deployment).renders() || survey.may_pin_defaults(deployment)
}

fn has_post_renderers(deployment: &Deployment, tree: &dyn Tree) -> bool {
    let release = deployment.recipe.release(tree);
    release.is_ok_and(|release| !release.post_renderers.is_empty())
}
