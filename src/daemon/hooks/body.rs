//! Reads bodies in bounded time and memory. A signed one has to be read before we know who sent it.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Refusal;

const LONGEST: usize = 25 << 20;
const DEADLINE: Duration = Duration::from_secs(10);
/// A body may always have this much, so that large ones cannot crowd out the usual event.
const ALLOWANCE: usize = 64 << 10;
/// What all bodies together may have beyond their allowances.
const SHARED: usize = 32 << 20;

pub struct Budget(Arc<Semaphore>);

/// A whole body. Dropping it gives its memory back to the budget.
pub struct Held {
    bytes: Vec<u8>,
    borrowed: Option<OwnedSemaphorePermit>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(SHARED)))
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Held, Refusal> {
        if body.size_hint().lower() > LONGEST as u64 {
            return Err(Refusal::TooLarge);
        }
        let read = async {
            let (mut chunks, mut held) = (
                body.into_data_stream(),
                Held {
                    bytes: Vec::new(),
                    borrowed: None,
                },
            );
            while let Some(chunk) = chunks.next().await {
                self.append(
                    &mut held,
                    &chunk.map_err(|_| Refusal::malformed("the body broke off"))?,
                )?;
            }
            Ok(held)
        };
        tokio::time::timeout(DEADLINE, read)
            .await
            .unwrap_or(Err(Refusal::TooSlow))
    }

    fn append(&self, held: &mut Held, chunk: &[u8]) -> Result<(), Refusal> {
        let length = held.len() + chunk.len();
        if length > LONGEST {
            return Err(Refusal::TooLarge);
        }
        if length > ALLOWANCE {
            let more = u32::try_from(chunk.len()).map_err(|_| Refusal::TooLarge)?;
            let more = Arc::clone(&self.0).try_acquire_many_owned(more);
            let more = more.map_err(|_| {
                Refusal::Unavailable("too many large events are arriving; send it again")
            })?;
            match &mut held.borrowed {
                Some(borrowed) => borrowed.merge(more),
                none => *none = Some(more),
            }
        }
        held.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl Held {
    pub fn is_large(&self) -> bool {
        self.borrowed.is_some()
    }
}

impl Deref for Held {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// The JSON, which a forge may have wrapped in a form. `Content-Type` is no guide, as `curl -d` calls anything a form.
pub fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    let Some(form) = body.strip_prefix(b"payload=") else {
        return body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(body)
            .into();
    };
    let mut decoded = Vec::new();
    for word in form
        .split(|byte| *byte == b'&')
        .take(1)
        .flat_map(|value| value.split(|byte| *byte == b'+'))
    {
        decoded.extend(percent_encoding::percent_decode(word).chain([b' ']));
    }
    decoded.pop();
    decoded.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_bodies_share_one_budget_and_never_crowd_out_a_small_one() {
        let (budget, of) = (Budget::default(), |length| Body::from(vec![0; length]));
        let first = (
            budget.read(of(LONGEST)).await.unwrap(),
            budget.read(of(SHARED - LONGEST)).await.unwrap(),
        );
        assert!(matches!(
            budget.read(of(ALLOWANCE + 1)).await,
            Err(Refusal::Unavailable(_))
        ));
        assert_eq!(budget.read(of(ALLOWANCE)).await.unwrap().len(), ALLOWANCE);
        drop(first);
        assert!(budget.read(of(LONGEST)).await.is_ok());
    }

    #[tokio::test]
    async fn a_body_of_no_stated_length_is_cut_off_at_the_limit() {
        let endless = futures::stream::repeat(Ok::<_, std::convert::Infallible>(vec![0; 1 << 20]));
        assert!(matches!(
            Budget::default().read(Body::from_stream(endless)).await,
            Err(Refusal::TooLarge)
        ));
    }

    #[test]
    fn a_form_is_unwrapped() {
        assert_eq!(
            *payload(b"payload=%7B%22a%22%3A+%22b%2B%22%7D&other=1"),
            *br#"{"a": "b+"}"#
        );
        assert_eq!(
            *payload(b"\xef\xbb\xbf{\"a\": \"b+%20\"}"),
            *br#"{"a": "b+%20"}"#
        );
    }
}
