//! Reads the bodies of webhooks, in bounded time and memory.
//!
//! The limits matter because a signed body has to be read before anyone knows who sent it.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures::StreamExt;
use percent_encoding::percent_decode;
use serde::de::IgnoredAny;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{MalformedBody, Refusal, Unavailability};

const MAX_BODY_BYTES: usize = 25 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// Every body may have this much, so that large ones cannot crowd out the usual event.
const SMALL_BODY_BYTES: usize = 64 << 10;
/// What all bodies together may have beyond [`SMALL_BODY_BYTES`] each.
const SHARED_BYTES: usize = 32 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads bodies into memory, and limits how much the large ones take together. All requests to the
/// webhook port share one.
pub struct BodyReader {
    /// Has a permit for each of the [`SHARED_BYTES`] that is free.
    shared_memory: Arc<Semaphore>,
}

/// A body in memory. Dropping it frees its part of the shared memory.
#[derive(Default)]
pub struct BufferedBody {
    bytes: Vec<u8>,
    /// `None` for a small body.
    reservation: Option<OwnedSemaphorePermit>,
}

impl Default for BodyReader {
    fn default() -> Self {
        Self {
            shared_memory: Arc::new(Semaphore::new(SHARED_BYTES)),
        }
    }
}

impl BodyReader {
    pub async fn read(&self, body: Body) -> Result<BufferedBody, Refusal> {
        let stated_length = body.size_hint().lower();
        if stated_length > MAX_BODY_BYTES as u64 {
            return Err(Refusal::TooLarge);
        }
        match tokio::time::timeout(READ_TIMEOUT, self.read_chunks(body)).await {
            Ok(result) => result,
            Err(_elapsed) => Err(Refusal::TooSlow),
        }
    }

    async fn read_chunks(&self, body: Body) -> Result<BufferedBody, Refusal> {
        let mut chunks = body.into_data_stream();
        let mut buffered = BufferedBody::default();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| MalformedBody::Truncated)?;
            let length = buffered.bytes.len() + chunk.len();
            if length > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            if length > SMALL_BODY_BYTES {
                self.reserve(&mut buffered, chunk.len())?;
            }
            buffered.bytes.extend_from_slice(&chunk);
        }
        Ok(buffered)
    }

    /// Reserves `bytes` more of the shared memory for a body. It never waits for memory to be free.
    fn reserve(&self, body: &mut BufferedBody, bytes: usize) -> Result<(), Refusal> {
        let permits = u32::try_from(bytes).map_err(|_| Refusal::TooLarge)?;
        let more = Arc::clone(&self.shared_memory)
            .try_acquire_many_owned(permits)
            .map_err(|_| Unavailability::TooManyLargeBodies)?;
        match &mut body.reservation {
            Some(reservation) => reservation.merge(more),
            None => body.reservation = Some(more),
        }
        Ok(())
    }
}

impl BufferedBody {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// True if the body has more than [`SMALL_BODY_BYTES`].
    pub fn is_large(&self) -> bool {
        self.reservation.is_some()
    }
}

/// The JSON in a body, which a forge may have wrapped in a form as `payload=…`.
///
/// `Content-Type` is no guide to that, because `curl -d` calls any body a form.
pub fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    match body.strip_prefix(b"payload=") {
        Some(rest_of_form) => decode_form_value(rest_of_form).into(),
        None => body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body).into(),
    }
}

/// Decodes a form's value, which ends at the first `&` and has `+` for a space.
fn decode_form_value(form: &[u8]) -> Vec<u8> {
    let value = form.split(|byte| *byte == b'&').next().unwrap_or_default();
    let mut decoded = Vec::new();
    for (index, word) in value.split(|byte| *byte == b'+').enumerate() {
        if index > 0 {
            decoded.push(b' ');
        }
        decoded.extend(percent_decode(word));
    }
    decoded
}

/// Checks that a payload is JSON, without keeping any of it in memory.
pub fn require_json(payload: &[u8]) -> Result<(), Refusal> {
    serde_json::from_slice::<IgnoredAny>(payload).map_err(Refusal::not_json)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    async fn read_zeros(reader: &BodyReader, length: usize) -> Result<BufferedBody, Refusal> {
        reader.read(Body::from(vec![0; length])).await
    }

    #[tokio::test(start_paused = true)]
    async fn large_bodies_share_one_limit_and_never_crowd_out_a_small_one() {
        let reader = BodyReader::default();
        let largest = read_zeros(&reader, MAX_BODY_BYTES).await.unwrap();
        let remainder = read_zeros(&reader, SHARED_BYTES - MAX_BODY_BYTES)
            .await
            .unwrap();

        let one_more = read_zeros(&reader, SMALL_BODY_BYTES + 1).await;
        assert!(matches!(one_more, Err(Refusal::Unavailable(_))));
        let small = read_zeros(&reader, SMALL_BODY_BYTES).await.unwrap();
        assert_eq!(small.bytes().len(), SMALL_BODY_BYTES);

        drop(largest);
        drop(remainder);
        assert!(read_zeros(&reader, MAX_BODY_BYTES).await.is_ok());
    }

    #[tokio::test(start_paused = true)]
    async fn a_body_of_no_stated_length_is_cut_off_at_the_limit() {
        let chunk = Ok::<_, Infallible>(vec![0; 1 << 20]);
        let endless = Body::from_stream(futures::stream::repeat(chunk));
        let result = BodyReader::default().read(endless).await;
        assert!(matches!(result, Err(Refusal::TooLarge)));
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
