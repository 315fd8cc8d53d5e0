//! Lets concurrent calls wait for one piece of work, and keeps long work off the runtime's threads.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::OnceCell;

use crate::outside::sweep::make_room;

/// An answer that has not been renewed for this long may be forgotten.
const LONGEST_IDLE: Duration = Duration::from_secs(60 * 60);

/// The work that is under way, by key. An outcome is dropped once all who waited for it have it.
pub struct InFlight<K, V>(Mutex<HashMap<K, Weak<OnceCell<V>>>>);

impl<K, V> Default for InFlight<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> InFlight<K, V> {
    /// Waits for the call that is at work on this key, or else does the `work`. If that call is
    /// cancelled, one of those that wait takes over.
    pub async fn share(&self, key: &K, work: impl Future<Output = V>) -> V {
        let cell = self.cell(key);
        cell.get_or_init(|| work).await.clone()
    }

    fn cell(&self, key: &K) -> Arc<OnceCell<V>> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cell) = cells.get(key).and_then(Weak::upgrade) {
            return cell;
        }
        make_room(&mut cells, |cell| cell.strong_count() > 0);
        let cell = Arc::default();
        cells.insert(key.clone(), Arc::downgrade(&cell));
        cell
    }
}

/// What servers have answered, by key, with the time at which each was asked.
pub struct Answers<K, V>(Mutex<HashMap<K, Arc<Slot<V>>>>);

type Slot<V> = tokio::sync::Mutex<Option<(Instant, V)>>;

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Answers<K, V> {
    /// The last answer, unless it was asked for before `stale_before`. In that case `ask` is
    /// called with it, and other calls for the key wait.
    pub async fn get<F: Future<Output = V>>(
        &self,
        key: &K,
        stale_before: Instant,
        ask: impl FnOnce(Option<V>) -> F,
    ) -> V {
        let slot = self.slot(key);
        let mut slot = slot.lock().await;
        if let Some((asked_at, answer)) = &*slot
            && *asked_at >= stale_before
        {
            return answer.clone();
        }
        let asked_at = Instant::now();
        let previous = slot.take().map(|(_, answer)| answer);
        let answer = Box::pin(ask(previous)).await;
        *slot = Some((asked_at, answer.clone()));
        answer
    }

    fn slot(&self, key: &K) -> Arc<Slot<V>> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = slots.get(key) {
            return Arc::clone(slot);
        }
        make_room(&mut slots, is_in_use);
        Arc::clone(slots.entry(key.clone()).or_default())
    }
}

fn is_in_use<V>(slot: &Arc<Slot<V>>) -> bool {
    if Arc::strong_count(slot) > 1 {
        return true;
    }
    match slot.try_lock().as_deref() {
        Ok(Some((asked_at, _))) => asked_at.elapsed() < LONGEST_IDLE,
        Ok(None) => false,
        Err(_) => true,
    }
}

/// Does work that may take long on a thread where it holds up no other task.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(outcome) => outcome,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and is about to drop this task too.
        Err(_) => std::future::pending().await,
    }
}
