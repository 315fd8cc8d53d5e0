//! Reads a list that a forge gives in pages.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Error;
use super::api::Api;
use super::call::ApiCall;
use super::conventions::Paging;
use super::error::{Cause, MalformedBody};
use crate::outside::http::Response;

const MOST_PAGES: usize = 2000;

/// The parameters of a `next` URL that say where its page starts. The rest of that URL is not
/// used, so that the credential goes only to the configured address.
const POSITION_PARAMETERS: [&str; 2] = ["page", "ctx"];

/// The query parameters that ask for one page.
type Position = Vec<(&'static str, String)>;

/// A page on a forge that wraps its lists in an object.
#[derive(Deserialize)]
pub struct WrappedPage<T> {
    #[serde(alias = "value")]
    pub values: Vec<T>,
    next: Option<String>,
    #[serde(rename = "nextPageStart")]
    next_start: Option<u64>,
}

impl Api {
    /// Reads every page of the list that `call` asks for.
    pub async fn fetch_all<T: DeserializeOwned>(&self, call: ApiCall) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        let keep_page = |page: Vec<T>| {
            items.extend(page);
            ControlFlow::Continue(())
        };
        let may_be_short = self.sender.forge.conventions().page_size().may_be_short;
        self.read_pages(call, may_be_short, keep_page).await?;
        Ok(items)
    }

    /// Gives each page of the list to `visit`, until the list ends or `visit` breaks. Returns the
    /// number of pages that were requested.
    ///
    /// The list must be one whose headers tell of a next page, as those of pull requests do.
    pub async fn for_each_page<T: DeserializeOwned>(
        &self,
        call: ApiCall,
        visit: impl FnMut(Vec<T>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        self.read_pages(call, false, visit).await
    }

    /// If pages `may_be_short`, only a `Link` header or an empty page ends the list.
    async fn read_pages<T: DeserializeOwned>(
        &self,
        call: ApiCall,
        may_be_short: bool,
        mut visit: impl FnMut(Vec<T>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        let size = self.sender.forge.conventions().page_size();
        let call = call.with_query(size.parameter, size.most_items);
        if self.sender.forge.conventions().paging() != Paging::Numbered {
            return self.read_wrapped_pages(call, visit).await;
        }
        let mut previous_body = Vec::new();
        for page in 1..=MOST_PAGES {
            let response = self.send(&call.clone().with_query("page", page)).await?;
            // Gitea writes an empty list as `null`.
            let items: Option<Vec<T>> = self.sender.parse(&call, &response)?;
            let items = items.unwrap_or_default();
            // For some lists, Gitea gives every item whichever page is asked for.
            let is_repeat = response.body == previous_body;
            if items.is_empty() || is_repeat {
                return Ok(page);
            }

            let may_be_full = may_be_short || items.len() >= size.most_items;
            let flow = visit(items);
            if flow.is_break() || !has_next_page(&response, may_be_full) {
                return Ok(page);
            }
            previous_body = response.body;
        }
        Err(self.error(call.action, Cause::TooManyPages { limit: MOST_PAGES }))
    }

    async fn read_wrapped_pages<T: DeserializeOwned>(
        &self,
        call: ApiCall,
        mut visit: impl FnMut(Vec<T>) -> ControlFlow<()>,
    ) -> Result<usize, Error> {
        let mut position = Position::new();
        for pages_read in 1..=MOST_PAGES {
            let mut page_call = call.clone();
            page_call.query.extend(position);
            let page: WrappedPage<T> = self.fetch(page_call).await?;
            let next = self
                .next_position(&page, pages_read)
                .map_err(|malformed| self.error(call.action, Cause::Malformed(malformed)))?;
            let flow = visit(page.values);
            match next {
                Some(next) if flow.is_continue() => position = next,
                _ => return Ok(pages_read),
            }
        }
        Err(self.error(call.action, Cause::TooManyPages { limit: MOST_PAGES }))
    }

    /// Where the page after this one starts. `None` if this one is the last.
    fn next_position<T>(
        &self,
        page: &WrappedPage<T>,
        pages_read: usize,
    ) -> Result<Option<Position>, MalformedBody> {
        let conventions = self.sender.forge.conventions();
        let size = conventions.page_size().most_items;
        match (conventions.paging(), &page.next, page.next_start) {
            (Paging::NextUrl, Some(url), _) => position_in(url).map(Some),
            (Paging::NextStart, _, Some(start)) => Ok(Some(vec![("start", start.to_string())])),
            (Paging::Skip, _, _) if page.values.len() >= size => {
                Ok(Some(vec![("$skip", (pages_read * size).to_string())]))
            }
            _ => Ok(None),
        }
    }
}

fn position_in(next_url: &str) -> Result<Position, MalformedBody> {
    let mut position = Position::new();
    if let Ok(url) = Url::parse(next_url) {
        for name in POSITION_PARAMETERS {
            if let Some((_, value)) = url.query_pairs().find(|(key, _)| key == name) {
                position.push((name, value.into_owned()));
            }
        }
    }
    if position.is_empty() {
        let path = "next".into();
        return Err(MalformedBody::WrongField { path });
    }
    Ok(position)
}

/// The `Link` header decides. Without one, a full page or GitLab's `X-Next-Page` means more.
fn has_next_page(response: &Response, may_be_full: bool) -> bool {
    match response.header("link") {
        Some(links) => links.contains("rel=\"next\""),
        None => may_be_full || response.header("x-next-page").is_some(),
    }
}
