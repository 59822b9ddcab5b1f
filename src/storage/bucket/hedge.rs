//! Sends a slow request a second time. In a bucket one request in a few hundred takes many times as long as the rest,
//! and its twin rarely does.

use std::{pin::pin, time::Duration};

use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

const LEAST_PATIENCE: Duration = Duration::from_millis(100);
const PATIENCE_OVER_USUAL: u32 = 4;
/// A request is given time for its bytes at 10 MB/s.
const NANOS_PER_BYTE: u64 = 100;
/// Only one request in so many is sent twice, so that a bucket that is slow for all is not made slower.
const REQUESTS_PER_TWIN: u32 = 20;
const MAX_CREDIT: u32 = 5 * REQUESTS_PER_TWIN;

/// For one kind of request.
#[derive(Default)]
pub struct Hedge(Mutex<History>);

#[derive(Default)]
struct History {
    /// A moving average.
    usual: Duration,
    /// Rises with each twin, and falls with each request.
    debt: u32,
}

impl Hedge {
    /// The request moves `len` bytes, and must be safe to repeat.
    pub async fn run<T, E, F>(&self, len: usize, request: impl Fn() -> F) -> Result<T, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let (started, transfer) = (Instant::now(), Duration::from_nanos(len as u64 * NANOS_PER_BYTE));
        let patience = LEAST_PATIENCE.max(self.0.lock().usual * PATIENCE_OVER_USUAL);
        let mut first = pin!(request());
        let prompt = timeout(patience + transfer, &mut first).await;
        let may_repeat = {
            let history = &mut *self.0.lock();
            history.usual = (history.usual * 15 + started.elapsed().saturating_sub(transfer)) / 16;
            let may_repeat = prompt.is_err() && history.debt + REQUESTS_PER_TWIN <= MAX_CREDIT;
            history.debt = if may_repeat { history.debt + REQUESTS_PER_TWIN } else { history.debt.saturating_sub(1) };
            may_repeat
        };
        match prompt {
            Ok(outcome) => outcome,
            Err(_) if may_repeat => select_ok([first, pin!(request())]).await.map(|(answer, _)| answer),
            Err(_) => first.await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::future::join_all;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stalled_request_is_overtaken_but_few_are_sent_twice_when_all_are_slow() {
        let (hedge, sent) = (Hedge::default(), Cell::new(0));
        let request = async || {
            let number = sent.replace(sent.get() + 1);
            tokio::time::sleep(Duration::from_millis(if number == 1 { 30 } else { 5000 })).await;
            Ok::<_, ()>(number)
        };
        assert_eq!(hedge.run(0, &request).await, Ok(1));
        join_all((0..200).map(|_| hedge.run(0, &request))).await;
        assert!((202..=217).contains(&sent.get()), "{sent:?}");
    }
}
