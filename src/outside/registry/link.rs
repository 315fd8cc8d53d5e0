//! Reads the `Link` header, in which a registry names the next page of a list.

use reqwest::header::LINK;
use url::Url;

use super::error::Error;
use super::repository::Repository;
use super::request::Page;
use crate::outside::http::{Response, quotable, redacted};

impl Repository {
    /// The page that a response names as its next, or `None` if it names none. `list_suffix` is how
    /// the list's usual path ends, as in `/tags/list`.
    pub(super) fn next_page(
        &self,
        response: &Response,
        list_suffix: &str,
    ) -> Result<Option<Page>, Error> {
        let Some(link) = next_link_in(response) else {
            return Ok(None);
        };
        let bad_next_page = |url| Error::BadNextPage {
            host: self.host.name().into(),
            url,
        };
        let Ok(url) = response.url.join(&link) else {
            return Err(bad_next_page(None));
        };
        let is_on_registry = self.host.session.transport.is_registry_url(&url);
        match page_at(&url, list_suffix, is_on_registry) {
            Some(page) => Ok(Some(page)),
            None => Err(bad_next_page(Some(quotable(&redacted(&url), &[])))),
        }
    }
}

/// The page of this repository's list that a link stands for, or `None` if it cannot be followed.
fn page_at(url: &Url, list_suffix: &str, is_on_registry: bool) -> Option<Page> {
    let query = url.query().map(String::from);
    // From a link to the same kind of list, only the query is taken. Artifactory leaves the
    // repository's prefix out, and a mirror may name its upstream, so the link's own host and path
    // can lead to another repository.
    if url.path().ends_with(list_suffix) {
        return Some(Page { path: None, query });
    }
    if !is_on_registry {
        return None;
    }
    Some(Page {
        path: Some(url.path().into()),
        query,
    })
}

fn next_link_in(response: &Response) -> Option<String> {
    for header in response.headers.get_all(LINK) {
        let header = String::from_utf8_lossy(header.as_bytes());
        if let Some(link) = next_link(&header) {
            return Some(link.into());
        }
    }
    None
}

/// The target of the next page in a header such as `</a>; rel="prev", </b>; rel="next"`.
fn next_link(header: &str) -> Option<&str> {
    if !header.contains('>') {
        return next_link_without_brackets(header);
    }
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| is_next(parameters))?;
    Some(target.trim())
}

/// Some registries leave out the brackets, as in `/b; rel="next"`.
fn next_link_without_brackets(header: &str) -> Option<&str> {
    let (target, parameters) = header.split_once(';').unwrap_or((header, ""));
    let target = target.trim();
    (!target.is_empty() && is_next(parameters)).then_some(target)
}

/// True if a link's parameters mark it as the next page. Some registries leave out the `rel`, so
/// a link without one counts too.
fn is_next(parameters: &str) -> bool {
    let rel = parameters
        .split(';')
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
    let Some((_, relations)) = rel else {
        return true;
    };
    relations
        .split([' ', '"', '\'', ','])
        .any(|relation| relation.eq_ignore_ascii_case("next"))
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
            assert_eq!(next_link(header), target, "{header}");
        }
    }

    #[test]
    fn a_link_never_leads_to_another_host_or_repository() {
        let on_registry = |url: &str| page_at(&url.parse().unwrap(), "/tags/list", true);
        let elsewhere = |url: &str| page_at(&url.parse().unwrap(), "/tags/list", false);
        let only_the_query = Page {
            path: None,
            query: Some("c=a%2Fb".into()),
        };
        assert_eq!(
            elsewhere("https://upstream.example/v2/other/tags/list?c=a%2Fb"),
            Some(only_the_query)
        );
        let own_path = Page {
            path: Some("/pages/2".into()),
            query: None,
        };
        assert_eq!(on_registry("https://a.example/pages/2"), Some(own_path));
        assert_eq!(elsewhere("https://b.example/pages/2"), None);
    }
}
