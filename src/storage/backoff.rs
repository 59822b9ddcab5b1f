//! Tries again, after ever longer pauses, where storage fails.

use std::{sync::Arc, time::Duration};

use super::Storage;
use crate::{
    env::Env,
    error::{Error, Result},
};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const READ_RETRIES: usize = 6;

#[derive(Default)]
pub struct Backoff {
    pause: Duration,
}

impl Backoff {
    pub async fn wait(&mut self, env: &Env, consequence: &str, error: &Error) {
        tracing::warn!("{consequence}: {error}");
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        env.sleep(self.pause).await;
    }
}

/// Starts `read` at once, and repeats it a few times if a bucket fails. A start makes thousands of such reads, and if
/// each could fail it, a bucket that throttles would never let it end.
pub fn persist<T, F>(env: &Env, storage: &Arc<dyn Storage>, read: F) -> impl Future<Output = Result<T>> + use<T, F>
where
    T: Send + 'static,
    F: Fn(&dyn Storage) -> Result<T> + Clone + Send + 'static,
{
    let retries = if storage.disk().is_some() { 0 } else { READ_RETRIES };
    let (env, storage) = (env.clone(), storage.clone());
    let attempt = move |env: &Env, read: F| {
        let storage = storage.clone();
        env.blocking(move || read(&*storage))
    };
    let first = attempt(&env, read.clone());
    async move {
        let (mut outcome, mut backoff) = (first.await, Backoff::default());
        for _ in 0..retries {
            let Err(error @ Error::Storage { .. }) = &outcome else { break };
            let error = error.clone();
            backoff.wait(&env, "a read is waiting", &error).await;
            outcome = attempt(&env, read.clone()).await;
        }
        outcome
    }
}
