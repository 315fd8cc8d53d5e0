//! Listing a repository's tags: all of them, or an error.

use std::collections::{BTreeSet, HashSet};

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Registries;
use super::auth::{Call, Page};
use super::error::{self, Error};
use super::host::Repository;
use crate::image::{Digest, Name, Tag};
use crate::outside::http::Response;

/// ECR refuses more.
const PAGE_SIZE: usize = 1000;
/// A server with a smaller page of its own has a round one.
const ROUND_SIZE: usize = 50;
const MOST_TAGS: usize = 1_000_000;
const LONGEST_TAG: usize = 128;
const MOST_PAGES: usize = 100_000;
const MOST_EMPTY_PAGES: usize = 100;
/// Some registries send every tag in one page.
const LARGEST_PAGE: usize = 160 << 20;
static JSON: HeaderValue = HeaderValue::from_static("application/json");

impl Registries {
    /// Every valid tag, in bytewise order, or `None` if the registry definitely has no such repository.
    pub async fn tags(&self, name: &Name) -> Result<Option<Vec<Tag>>, Error> {
        let repository = self.repository(name)?;
        let mut pager = Pager::new(Some(PAGE_SIZE));
        let mut response = repository.tag_page(&pager.page(None)).await?;
        if matches!(response.status.as_u16(), 400 | 405 | 406 | 413 | 416 | 422) {
            pager = Pager::new(None);
            response = repository.tag_page(&pager.page(None)).await?;
        }
        if response.status == StatusCode::NOT_FOUND && !error::is_web_page(&response) {
            return Ok(None);
        }
        loop {
            let (names, link) = (
                repository.names_in(&response)?,
                repository.next_page(&response, "/tags/list")?,
            );
            drop(response);
            let next = pager.advance(names, link).map_err(|why| {
                Error::Invalid(format!(
                    "{}'s list of {}'s tags {why}",
                    repository.host.name(),
                    repository.path
                ))
            })?;
            let Some(next) = next else { break };
            response = repository.tag_page(&next).await?;
        }
        if pager.may_be_cut() {
            let count = pager.names.len();
            tracing::warn!(
                "{name} lists exactly {count} tags and no further page; check that its registry lists all"
            );
        }
        Ok(Some(
            pager
                .names
                .iter()
                .filter_map(|name| name.parse().ok())
                .collect(),
        ))
    }
}

impl Repository {
    async fn tag_page(&self, page: &Page) -> Result<Response, Error> {
        let call = self.call(Method::GET, "tags", "list");
        Ok(self
            .host
            .ask(Call {
                page: Some(page),
                accept: &JSON,
                limit: LARGEST_PAGE,
                ..call
            })
            .await?
            .response)
    }

    fn names_in(&self, response: &Response) -> Result<Vec<Box<str>>, Error> {
        if response.status != StatusCode::OK || error::is_web_page(response) {
            return Err(error::unexpected(self.host.name(), response));
        }
        match serde_json::from_slice(&response.body) {
            Ok(List { name, tags }) if name.is_some() || tags.is_some() => {
                Ok(tags.unwrap_or_default())
            }
            _ => Err(Error::Invalid(format!(
                "{} sent something that is not a list of tags; check any proxy before the registry",
                self.host.name()
            ))),
        }
    }
}

#[derive(Deserialize)]
struct List {
    name: Option<String>,
    #[serde(default, deserialize_with = "names")]
    tags: Option<Vec<Box<str>>>,
}

/// Keeps no more names, and no more of a name, than shows that a limit is passed.
fn names<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Vec<Box<str>>>, D::Error> {
    struct Names;

    impl<'de> Visitor<'de> for Names {
        type Value = Vec<Box<str>>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list of tags")
        }

        /// An empty list may be written as null.
        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
            let mut names = Vec::new();
            while let Some(name) = list.next_element::<String>()? {
                if names.len() <= MOST_TAGS {
                    names.push(name[..name.ceil_char_boundary(LONGEST_TAG + 1)].into());
                }
            }
            Ok(names)
        }
    }

    field.deserialize_any(Names).map(Some)
}

/// Gathers pages, and decides whether there is another.
struct Pager {
    size: Option<usize>,
    names: BTreeSet<Box<str>>,
    /// The hashes of the links so far, since a cursor may be long.
    links: HashSet<Digest>,
    reached_by: Way,
    pages: usize,
    empty_pages: usize,
    repeated: bool,
}

/// How the page in hand was reached.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    First,
    Link,
    /// By our own `last`, after a page of this many tags.
    Probe(usize),
}

impl Pager {
    fn new(size: Option<usize>) -> Self {
        let (names, links) = Default::default();
        Self {
            size,
            names,
            links,
            reached_by: Way::First,
            pages: 0,
            empty_pages: 0,
            repeated: false,
        }
    }

    fn page(&self, last: Option<&str>) -> Page {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(self.size.map(|size| ("n", size.to_string())))
            .extend_pairs(last.map(|last| ("last", last)));
        Page {
            path: None,
            query: Some(query.finish()).filter(|query| !query.is_empty()),
        }
    }

    /// Takes a page's names and its link. Gives the page to ask for next, if the list may go on.
    fn advance(
        &mut self,
        names: Vec<Box<str>>,
        link: Option<Page>,
    ) -> Result<Option<Page>, String> {
        let (count, known, last) = (names.len(), self.names.len(), names.last().cloned());
        self.names.extend(names);
        self.pages += 1;
        self.empty_pages = if count == 0 { self.empty_pages + 1 } else { 0 };
        self.repeated = count > 0 && self.names.len() == known;
        if self.names.len().max(count) > MOST_TAGS {
            return Err(
                "is longer than the limit of 1,000,000; delete old tags, or follow one tag".into(),
            );
        }
        // docker-registry 2 ignores `last`, and has sent everything the first time.
        if self.repeated && matches!(self.reached_by, Way::Probe(_)) {
            return Ok(None);
        }
        if self.repeated
            || link.as_ref().is_some_and(|link| {
                !self
                    .links
                    .insert(Digest::of(format!("{link:?}").as_bytes()))
            })
        {
            return Err("goes round in a circle of `Link` headers; check any proxy or cache before the registry".into());
        }
        let (next, way) = match (link, last) {
            (Some(link), _) => (link, Way::Link),
            (None, Some(last)) if self.looks_full(count) => {
                (self.page(Some(&last)), Way::Probe(count))
            }
            (None, _) => return Ok(None),
        };
        if self.pages >= MOST_PAGES || self.empty_pages >= MOST_EMPTY_PAGES {
            return Err(format!(
                "has not ended after {} pages; check the registry's paging",
                self.pages
            ));
        }
        self.reached_by = way;
        Ok(Some(next))
    }

    /// `Link` is optional, so a full page without one need not be the last.
    fn looks_full(&self, count: usize) -> bool {
        count >= PAGE_SIZE
            || match self.reached_by {
                Way::First => self.size.is_none() || count.is_multiple_of(ROUND_SIZE),
                Way::Link => self.names.len().is_multiple_of(PAGE_SIZE),
                Way::Probe(before) => count >= before,
            }
    }

    /// A Nexus proxy has been seen to stop at 10,000 tags.
    fn may_be_cut(&self) -> bool {
        self.repeated && self.names.len().is_multiple_of(PAGE_SIZE)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    /// Feeds the pages in turn, and gives what was asked for after each.
    fn walk(pages: &[(Range<usize>, Option<&str>)]) -> Result<Vec<Option<String>>, String> {
        let mut pager = Pager::new(Some(PAGE_SIZE));
        let step = |(numbers, link): &(Range<usize>, Option<&str>)| {
            let link = link.map(|query| Page {
                path: None,
                query: Some(query.into()),
            });
            Ok(pager
                .advance(
                    numbers.clone().map(|n| n.to_string().into()).collect(),
                    link,
                )?
                .and_then(|page| page.query))
        };
        pages.iter().map(step).collect()
    }

    fn asks(pages: &[(Range<usize>, Option<&str>)]) -> Vec<String> {
        walk(pages)
            .unwrap()
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect()
    }

    #[test]
    fn a_link_is_followed_after_a_short_or_empty_page() {
        assert_eq!(
            asks(&[
                (0..3, Some("a")),
                (0..0, Some("b")),
                (3..4, Some("c")),
                (0..0, None)
            ]),
            ["a", "b", "c", ""]
        );
        assert_eq!(asks(&[(0..7, None)]), [""]);
    }

    #[test]
    fn a_full_page_without_a_link_is_probed_until_nothing_new_comes() {
        assert_eq!(
            asks(&[(0..1000, None), (1000..1001, None)]),
            ["n=1000&last=999", ""]
        );
        assert_eq!(
            asks(&[(0..100, None), (100..200, None), (0..0, None)]),
            ["n=1000&last=99", "n=1000&last=199", ""]
        );
        assert_eq!(
            asks(&[(0..1234, None), (0..1234, None)]),
            ["n=1000&last=1233", ""]
        );
        assert_eq!(
            asks(&[(0..500, Some("a")), (500..1000, None)]),
            ["a", "n=1000&last=999"]
        );
    }

    #[test]
    fn links_that_lead_nowhere_new_are_an_error() {
        for pages in [
            vec![(0..3, Some("a")), (3..6, Some("b")), (6..9, Some("a"))],
            vec![(0..3, Some("a")), (0..3, Some("b"))],
            vec![(0..3, Some("a")), (0..3, None)],
        ] {
            assert!(walk(&pages).unwrap_err().contains("circle"));
        }
        let cursors: Vec<_> = (0..MOST_EMPTY_PAGES).map(|n| n.to_string()).collect();
        let endless: Vec<_> = cursors
            .iter()
            .map(|cursor| (0..0, Some(cursor.as_str())))
            .collect();
        assert!(walk(&endless).unwrap_err().contains("has not ended"));
    }

    #[test]
    fn a_null_list_is_empty_and_an_overlong_name_is_cut_but_stays_invalid() {
        let read =
            |body: serde_json::Value| serde_json::from_value::<List>(body).unwrap().tags.unwrap();
        assert!(read(serde_json::json!({"tags": null})).is_empty());
        let names =
            read(serde_json::json!({"tags": ["a".repeat(128), "a".repeat(999), "é".repeat(999)]}));
        let kept: Vec<_> = names
            .iter()
            .map(|name| (name.len(), name.parse::<Tag>().is_ok()))
            .collect();
        assert_eq!(kept, [(128, true), (129, false), (130, false)]);
    }

    #[test]
    fn one_tag_past_the_limit_is_refused() {
        let mut pager = Pager {
            names: (1..MOST_TAGS).map(|n| format!("{n:07}").into()).collect(),
            ..Pager::new(None)
        };
        assert!(pager.advance(vec!["a".into()], None).is_ok());
        assert!(
            pager
                .advance(vec!["b".into()], None)
                .unwrap_err()
                .contains("1,000,000")
        );
    }
}
