//! Answers the questions of `decide` about a chart in an HTTP repository, from that repository's
//! index. A version stands for a tag there, and the hash of its archive for a digest.

use std::sync::Arc;
use std::time::Instant;

use crate::decide::tags::Listing;
use crate::decide::{Answer, Fact, Question};
use crate::image::{Digest, Kind, Tag};
use crate::outside::helm::{self, Helm};
use crate::survey::Files;
use crate::survey::deployment::{ChartSource, RemoteChart};

/// One chart in an HTTP repository.
pub struct ListedChart<'a> {
    pub helm: &'a Helm,
    pub url: &'a str,
    pub name: &'a str,
    /// An index that was fetched before this time is fetched again.
    pub stale_before: Instant,
}

impl ListedChart<'_> {
    pub async fn ask(&self, question: &Question) -> Answer {
        match question {
            Question::Tags(_) => Answer::Tags(fact(self.listing().await)),
            Question::Digest(_, tag) => Answer::Digest(fact(self.digest(tag).await)),
            Question::Presence(_, digest) => Answer::Presence(self.if_listed(digest, ()).await),
            Question::Manifest(_, digest) => Answer::Manifest(self.if_listed(digest, None).await),
            Question::Layers(_, digest) => Answer::Layers(match self.download(digest).await {
                Ok(()) => self.if_listed(digest, None).await,
                Err(error) => Fact::Unknown(error.into()),
            }),
            Question::Kind(..) => Answer::Kind(Fact::Known(Kind::Chart)),
            Question::LikelyKind(..) => Answer::LikelyKind(Fact::Known(Kind::Chart)),
            _ => question.answer_absent(),
        }
    }

    async fn listing(&self) -> Result<Option<Arc<Listing>>, helm::Error> {
        let entries = self
            .helm
            .listed_versions(self.url, self.name, self.stale_before)
            .await?;
        let tags = entries
            .iter()
            .filter_map(|entry| Tag::of_chart_version(&entry.version).ok());
        Ok((!entries.is_empty()).then(|| Arc::new(Listing::new(tags.collect()))))
    }

    async fn digest(&self, tag: &Tag) -> Result<Option<Digest>, helm::Error> {
        let version = tag.to_chart_version();
        self.helm
            .hash_of_version(self.url, self.name, &version, self.stale_before)
            .await
    }

    /// An archive that is missing, or has another hash, is an error.
    async fn download(&self, digest: &Digest) -> Result<(), helm::Error> {
        let entries = self
            .helm
            .listed_versions(self.url, self.name, self.stale_before)
            .await?;
        // The hash that an index does not state was learnt by downloading the archive.
        if let Some(entry) = entries
            .iter()
            .find(|entry| entry.digest.as_ref() == Some(digest))
        {
            let source = ChartSource::Remote(RemoteChart::in_repository(
                self.url,
                self.name,
                &entry.version,
            ));
            self.helm
                .chart(&source, &Files::default(), self.stale_before)
                .await?;
        }
        Ok(())
    }

    /// `value` if the index may have an archive with this hash. Not every index states its hashes.
    async fn if_listed<T>(&self, digest: &Digest, value: T) -> Fact<T> {
        let entries = self
            .helm
            .listed_versions(self.url, self.name, self.stale_before)
            .await;
        fact(entries.map(|entries| {
            let mut stated = entries.iter().map(|entry| entry.digest.as_ref());
            let is_listed = stated.any(|stated| stated.is_none_or(|stated| stated == digest));
            is_listed.then_some(value)
        }))
    }
}

fn fact<T>(result: Result<Option<T>, helm::Error>) -> Fact<T> {
    match result {
        Ok(Some(value)) => Fact::Known(value),
        Ok(None) => Fact::Absent,
        Err(error) => Fact::Unknown(error.into()),
    }
}
