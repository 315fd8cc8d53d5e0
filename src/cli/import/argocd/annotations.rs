//! Reads the requests that an Application makes in its `argocd-image-updater` annotations.

use super::application::Application;
use super::request::{ImageRequest, Strategy, WriteBack};

const PREFIX: &str = "argocd-image-updater.argoproj.io/";

/// One request for each entry of the `image-list` annotation.
pub fn requests<'a>(application: &'a Application<'a>) -> Vec<ImageRequest<'a>> {
    split_list(annotation(application, "image-list"))
        .into_iter()
        .map(|entry| ListedImage::parse(application, entry).to_request())
        .collect()
}

/// One entry of `image-list`. It looks up the annotations that apply to its image.
struct ListedImage<'a> {
    application: &'a Application<'a>,
    alias: Option<&'a str>,
    image: &'a str,
}

impl<'a> ListedImage<'a> {
    /// `entry` is `[alias=]name[:constraint]`.
    fn parse(application: &'a Application<'a>, entry: &'a str) -> Self {
        match entry.split_once('=') {
            // In `app:>=1.2`, the `=` belongs to the constraint.
            Some((alias, image)) if !alias.contains(':') => Self {
                application,
                alias: Some(alias.trim()),
                image: image.trim(),
            },
            _ => Self {
                application,
                alias: None,
                image: entry,
            },
        }
    }

    fn to_request(&self) -> ImageRequest<'a> {
        let application = self.application;
        // Unlike other settings, the image's own `ignore-tags` wins even when it is empty.
        let ignore_tags = self
            .own_setting("ignore-tags")
            .or_else(|| annotation(application, "ignore-tags"));
        ImageRequest {
            origin: application.description.clone(),
            application: Some(application),
            application_name: application.name,
            alias: self.alias,
            image: self.image,
            strategy: Strategy::named(self.setting("update-strategy")),
            allow_tags: self.setting("allow-tags"),
            ignore_tags: split_list(ignore_tags),
            platforms: split_list(self.own_setting("platforms")),
            has_pull_secret: self.setting("pull-secret").is_some(),
            verifies_signatures: false,
            write_back: WriteBack {
                method: annotation(application, "write-back-method"),
                target: annotation(application, "write-back-target"),
                branch: annotation(application, "git-branch"),
                pull_request_labels: None,
            },
        }
    }

    /// The image's own setting or else the Application's. An empty value counts as none.
    fn setting(&self, key: &str) -> Option<&'a str> {
        [self.own_setting(key), annotation(self.application, key)]
            .into_iter()
            .flatten()
            .find(|value| !value.is_empty())
    }

    /// The annotation `<alias>.<key>`, which applies to this image alone.
    fn own_setting(&self, key: &str) -> Option<&'a str> {
        let alias = self.alias?.replace('/', "_");
        annotation(self.application, &format!("{alias}.{key}"))
    }
}

fn annotation<'a>(application: &'a Application, key: &str) -> Option<&'a str> {
    let value = application.annotations.get(&format!("{PREFIX}{key}"))?;
    Some(value.trim())
}

/// The items of a comma-separated list.
fn split_list(list: Option<&str>) -> Vec<&str> {
    list.unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect()
}
