//! Sites that share an image and a fate, as the rows of one page.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::daemon::status::OUTCOMES;
use crate::image::Name;
use crate::report::json::{Document, Problem, Site};

const ROWS_A_PAGE: usize = 100;
const MOST_PLACES: usize = 50;
const MOST_PROBLEMS: usize = 50;
const MOST_WORDS: usize = 16;

/// The page's query.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Filter {
    /// Words that must all occur somewhere in a site, in any case.
    q: String,
    outcome: String,
    page: usize,
}

#[derive(Serialize)]
pub struct Listing<'a> {
    /// By outcome: how many sites there are, and how many of them the words match.
    totals: BTreeMap<&'static str, usize>,
    matches: Vec<(&'static str, usize)>,
    problems: Vec<&'a Problem<'a>>,
    more_problems: usize,
    rows: Vec<Row<'a>>,
    row_count: usize,
    first_row: usize,
    page: usize,
    pages: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    /// Names the row from one refresh to the next.
    key: String,
    name: Option<&'a str>,
    site: &'a Site<'a>,
    places: Vec<Place<'a>>,
    count: usize,
}

#[derive(Serialize)]
struct Place<'a> {
    repository: Option<&'a str>,
    path: &'a str,
    line: u32,
}

impl<'a> Listing<'a> {
    pub fn new(report: &'a Document<'a>, filter: &Filter) -> Self {
        let words: Vec<String> = filter
            .q
            .split_whitespace()
            .take(MOST_WORDS)
            .map(str::to_lowercase)
            .collect();
        let matches = |text: &dyn Fn() -> String| {
            let text = if words.is_empty() {
                String::new()
            } else {
                text().to_lowercase()
            };
            words.iter().all(|word| text.contains(word))
        };
        let sites: Vec<&Site> = report
            .sites
            .iter()
            .filter(|site| matches(&|| searched(site)))
            .collect();
        let mut groups: BTreeMap<_, Vec<&Site>> = BTreeMap::new();
        for site in sites
            .iter()
            .filter(|site| filter.outcome.is_empty() || filter.outcome == site.outcome.word())
        {
            let rank = OUTCOMES.iter().position(|outcome| *outcome == site.outcome);
            let (name, pull) = (
                site.image.map(Name::familiar),
                site.pull_request.map(|pull| &pull.url),
            );
            groups
                .entry((
                    rank,
                    name,
                    site.text,
                    site.tag,
                    site.digest,
                    site.to,
                    site.reason,
                    pull,
                ))
                .or_default()
                .push(site);
        }
        let (row_count, pages) = (groups.len(), groups.len().div_ceil(ROWS_A_PAGE).max(1));
        let page = filter.page.clamp(1, pages);
        let skipped = (page - 1) * ROWS_A_PAGE;

        let mut problems: Vec<&Problem> = report.problems.iter().collect();
        problems.retain(|problem| {
            matches(&|| {
                [problem.repository, problem.path, Some(&problem.message)]
                    .map(Option::unwrap_or_default)
                    .join(" ")
            })
        });
        problems.sort_by_key(|problem| problem.path.is_some());
        let more_problems = problems.drain(MOST_PROBLEMS.min(problems.len())..).count();
        let total = |outcome| {
            report
                .sites
                .iter()
                .filter(|site| site.outcome == outcome)
                .count()
        };
        let matching = |outcome| sites.iter().filter(|site| site.outcome == outcome).count();
        Self {
            totals: OUTCOMES
                .map(|outcome| (outcome.word(), total(outcome)))
                .into(),
            matches: OUTCOMES
                .map(|outcome| (outcome.word(), matching(outcome)))
                .into(),
            problems,
            more_problems,
            rows: groups
                .values()
                .skip(skipped)
                .take(ROWS_A_PAGE)
                .filter_map(|sites| Row::new(sites))
                .collect(),
            row_count,
            first_row: skipped + 1,
            page,
            pages,
        }
    }
}

impl<'a> Row<'a> {
    fn new(sites: &[&'a Site<'a>]) -> Option<Self> {
        let site = *sites.first()?;
        let places = sites.iter().map(|site| Place {
            repository: site.repository,
            path: site.path,
            line: site.line,
        });
        Some(Self {
            key: format!(
                "{}/{}:{}",
                site.repository.unwrap_or_default(),
                site.path,
                site.line
            ),
            name: site.image.map(Name::familiar),
            site,
            places: places.take(MOST_PLACES).collect(),
            count: sites.len(),
        })
    }
}

fn searched(site: &Site) -> String {
    let image = site
        .image
        .map(Name::as_str)
        .or(site.text)
        .unwrap_or_default();
    let (tag, digest) = (
        site.tag.map_or("", |tag| tag.as_str()),
        site.digest.map_or("", |digest| digest.as_str()),
    );
    let to = site.to.map(ToString::to_string).unwrap_or_default();
    let (repository, workload) = (
        site.repository.unwrap_or_default(),
        site.workload.unwrap_or_default(),
    );
    let (path, line, outcome, reason) = (site.path, site.line, site.outcome.word(), site.reason);
    format!("{image}:{tag}@{digest} {to} {repository} {path}:{line} {workload} {outcome} {reason}")
}
