use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// Remembers answers for a while. Of those who ask the same thing at once, one finds out and the rest wait.
pub struct Memo<T>(Cache<blake3::Hash, Arc<OnceCell<(T, Instant)>>>);

impl<T: Clone> Memo<T> {
    /// Beyond `capacity`, answers that are asked for again push out those that are not.
    pub fn new(capacity: usize) -> Self {
        Self(Cache::new(capacity))
    }

    /// `find` gives the answer and how long it holds. Only a hash of the question is kept.
    pub async fn get<F: Future<Output = (T, Duration)>>(
        &self,
        question: &[u8],
        find: impl FnOnce() -> F,
    ) -> T {
        let key = blake3::hash(question);
        let slot = || {
            let Ok(slot) = self.0.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::default()));
            slot
        };
        let mut entry = slot();
        match entry.get() {
            Some((answer, until)) if Instant::now() < *until => return answer.clone(),
            Some(_) => {
                self.0.remove_if(&key, |stored| Arc::ptr_eq(stored, &entry));
                entry = slot();
            }
            None => {}
        }
        // Boxed, so that a request whose answer is known doesn't carry the state of asking.
        let finding = Box::pin(entry.get_or_init(|| async {
            let (answer, life) = find().await;
            (answer, Instant::now() + life)
        }));
        finding.await.0.clone()
    }

    /// Drops the answer if it is still the one that proved wrong.
    pub fn forget(&self, question: &[u8], is_wrong: impl FnOnce(&T) -> bool) {
        self.0.remove_if(&blake3::hash(question), |entry| entry.get().is_some_and(|(it, _)| is_wrong(it)));
    }
}
