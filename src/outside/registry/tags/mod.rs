//! Lists a repository's tags. The result is the whole list or an error, never a part of the list.
//!
//! This file requests the pages. `body` parses each of them, and `pager` decides whether there is
//! another.

mod body;
mod pager;

use reqwest::header::HeaderValue;
use reqwest::{Method, StatusCode};

use self::body::TagListBody;
pub use self::pager::PagingError;
use self::pager::{PAGE_SIZE, TagPager};
use super::Registries;
use super::error::Error;
use super::repository::Repository;
use super::request::{ApiRequest, Page};
use super::response::is_web_page;
use crate::image::{Name, Tag};
use crate::outside::http::Response;

const MAX_TAGS: usize = 1_000_000;
/// Some registries send every tag in one page.
const MAX_PAGE_BYTES: usize = 160 << 20;
static ACCEPT_JSON: HeaderValue = HeaderValue::from_static("application/json");

impl Registries {
    /// Every valid tag in bytewise order, or `None` if the registry definitely has no such
    /// repository.
    pub async fn tags(&self, name: &Name) -> Result<Option<Vec<Tag>>, Error> {
        self.repository(name)?.list_tags(name).await
    }
}

/// True for the statuses with which registries reject a request's `n` or `last`.
fn rejects_query(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400 | 405 | 406 | 413 | 416 | 422)
}

impl Repository {
    /// As [`Registries::tags`], for the image `name` in this repository.
    pub(super) async fn list_tags(&self, name: &Name) -> Result<Option<Vec<Tag>>, Error> {
        let _permit = self.host.begin_listing().await;
        let mut pager = TagPager::new(Some(PAGE_SIZE));
        let mut response = self.request_tag_page(&pager.first_page()).await?;
        if rejects_query(response.status) {
            pager = TagPager::new(None);
            response = self.request_tag_page(&pager.first_page()).await?;
        }
        if response.status == StatusCode::NOT_FOUND && !is_web_page(&response) {
            return Ok(None);
        }

        while let Some(next) = self.read_tag_page(response, &mut pager)? {
            response = self.request_tag_page(&next).await?;
            // ECR takes only a token of its own as `last`, which it gives in a link while there
            // are more tags. It has given none, so the list is whole.
            if pager.is_trying_last_first_time() && rejects_query(response.status) {
                break;
            }
        }
        if pager.may_be_truncated() {
            let count = pager.name_count();
            tracing::warn!(
                "{name} lists exactly {count} tags and no further page; \
                 check that its registry lists all"
            );
        }
        Ok(Some(pager.valid_tags()))
    }

    async fn request_tag_page(&self, page: &Page) -> Result<Response, Error> {
        let request = ApiRequest {
            page: Some(page),
            accept: &ACCEPT_JSON,
            max_bytes: MAX_PAGE_BYTES,
            ..self.request(Method::GET, "tags", "list")
        };
        Ok(self.host.send(request).await?.response)
    }

    /// Adds a page's names to the pager. Gives the next page to request, or `None` at the end.
    fn read_tag_page(
        &self,
        response: Response,
        pager: &mut TagPager,
    ) -> Result<Option<Page>, Error> {
        let names = self.tag_names_in(&response)?;
        let link = self.next_page(&response, "/tags/list")?;
        // The body may be very large, so it is freed before the pager grows.
        drop(response);
        pager
            .add_page(names, link)
            .map_err(|cause| Error::TagPaging {
                host: self.host.name().into(),
                repository: self.path.clone(),
                cause,
            })
    }

    fn tag_names_in(&self, response: &Response) -> Result<Vec<Box<str>>, Error> {
        if response.status != StatusCode::OK || is_web_page(response) {
            return Err(self.unexpected(response));
        }
        let not_a_list = |cause| Error::NotATagList {
            host: self.host.name().into(),
            cause,
        };
        let body: TagListBody = serde_json::from_slice(&response.body)
            .map_err(|cause| not_a_list(Some(cause.into())))?;
        body.into_names().ok_or_else(|| not_a_list(None))
    }
}
