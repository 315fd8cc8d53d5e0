//! The `Link` header, by which a registry names a listing's next page.

use reqwest::header::LINK;
use url::Url;

use super::auth::Page;
use super::error::Error;
use super::host::Repository;
use crate::outside::http::{Response, quotable, redacted};

impl Repository {
    /// The page that `response` names as its next. `listing` is how the listing's path ends, as in `/tags/list`.
    pub(super) fn next_page(
        &self,
        response: &Response,
        listing: &str,
    ) -> Result<Option<Page>, Error> {
        let headers = response.headers.get_all(LINK).iter();
        let mut targets = headers.filter_map(|header| {
            next_target(&String::from_utf8_lossy(header.as_bytes())).map(String::from)
        });
        let Some(target) = targets.next() else {
            return Ok(None);
        };
        let url = response.url.join(&target).ok();
        let page = url
            .as_ref()
            .and_then(|url| page_at(url, listing, self.host.session.transport.is_own(url)));
        page.map(Some).ok_or_else(|| {
            let shown = url.map_or_else(
                || "something that is no URL".into(),
                |url| quotable(&redacted(&url), &[]),
            );
            Error::Invalid(format!(
                "{} names {shown} as a list's next page; check its external URL",
                self.host.name()
            ))
        })
    }
}

/// Only the cursor is taken from a link to the same kind of listing. Artifactory leaves the repository's prefix out,
/// and a mirror may name its upstream, so the link's own host and path can lead to another repository.
fn page_at(url: &Url, listing: &str, is_own: bool) -> Option<Page> {
    let query = url.query().map(Into::into);
    if url.path().ends_with(listing) {
        return Some(Page { path: None, query });
    }
    is_own.then(|| Page {
        path: Some(url.path().into()),
        query,
    })
}

/// Some registries leave out the brackets or the relation.
fn next_target(header: &str) -> Option<&str> {
    let is_next = |parameters: &str| {
        let mut named = parameters
            .split(';')
            .filter_map(|parameter| parameter.split_once('='));
        named
            .find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))
            .is_none_or(|(_, relations)| {
                relations
                    .split([' ', '"', '\'', ','])
                    .any(|relation| relation.eq_ignore_ascii_case("next"))
            })
    };
    if !header.contains('>') {
        let (target, parameters) = header.split_once(';').unwrap_or((header, ""));
        return Some(target.trim()).filter(|target| !target.is_empty() && is_next(parameters));
    }
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links
        .find(|(_, parameters)| is_next(parameters))
        .map(|(target, _)| target.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_in_every_style() {
        for (header, target) in [
            (r#"</a?last=1,2;3>; rel="next""#, Some("/a?last=1,2;3")),
            (
                r#"</p>; rel="previous", <https://a.example/n>; title="x"; REL=next"#,
                Some("https://a.example/n"),
            ),
            (r#"</n>; rel="last next", </p>; rel=prev"#, Some("/n")),
            (r#"/n?a=b; rel="next""#, Some("/n?a=b")),
            ("</n>", Some("/n")),
            (r#"</p>; rel="previous""#, None),
            ("", None),
        ] {
            assert_eq!(next_target(header), target, "{header}");
        }
    }

    #[test]
    fn a_link_never_leads_to_another_host_or_repository() {
        let page = |url: &str, is_own| page_at(&url.parse().unwrap(), "/tags/list", is_own);
        let cursor = Page {
            path: None,
            query: Some("c=a%2Fb".into()),
        };
        assert_eq!(
            page("https://upstream.example/v2/other/tags/list?c=a%2Fb", false),
            Some(cursor)
        );
        assert_eq!(
            page("https://a.example/pages/2", true),
            Some(Page {
                path: Some("/pages/2".into()),
                query: None
            })
        );
        assert_eq!(page("https://b.example/pages/2", false), None);
    }
}
