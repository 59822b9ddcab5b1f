//! One call's way from request to reply: weigh, decompress, handle, compress.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use futures_util::TryFutureExt;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{
    Call, Compressor, DecompressError, Exception, Gate, Handler, Limits, Reply, Request, budget::Budget,
    footprint::decoded_bytes, inbox::CHUNK_BYTES,
};
use crate::error::Error;

/// A cell block larger than this is compressed or decompressed on another thread.
const MAX_INLINE_CELLS_BYTES: usize = 16 << 10;
/// A message larger than this is weighed on another thread.
const MAX_INLINE_PARAMETER_BYTES: usize = 256 << 10;
/// A message this small cannot expand to much.
const MAX_UNWEIGHED_BYTES: usize = 2 << 10;
/// A decoded message may take this many times the limit on a request: by default, room for two million actions.
const MAX_DECODED_RATIO: usize = 4;

/// A call's id, and what to answer.
pub type Answer = (u32, Result<Reply, Exception>);

/// What all connections share.
pub struct Dispatcher<H> {
    pub handler: Arc<H>,
    pub gate: Arc<Gate>,
    pub limits: Limits,
    pub budget: Budget,
    /// For work on other threads, one for each core. This also bounds the output that the budget has yet to hear of.
    turns: Semaphore,
}

impl<H: Handler> Dispatcher<H> {
    pub fn new(handler: Arc<H>, gate: Arc<Gate>, limits: Limits) -> Self {
        let turns = Semaphore::new(available_parallelism().map_or(1, NonZero::get));
        Self { handler, gate, limits, budget: Budget::new(limits.in_flight_bytes), turns }
    }

    pub async fn answer(&self, Request { call_id, call, compressor, .. }: Request) -> Answer {
        let outcome = if let Some(request) = self.gate.token_request(&call).map(Box::new) {
            let served = Box::pin(self.gate.serve_tokens(&call, *request, self.handler.cluster_id())).await;
            served.map_err(|error| (&error).into())
        } else if compressor.is_none() && call.parameter.len() <= MAX_UNWEIGHED_BYTES {
            self.handle(call).await
        } else {
            // Boxed, so that the usual call has a small future to move.
            Box::pin(self.handle_expanding(call, compressor)).await
        };
        (call_id, outcome)
    }

    fn handle(&self, call: Call) -> impl Future<Output = Result<Reply, Exception>> {
        self.handler.handle(call).map_err(|error| (&error).into())
    }

    /// For a call that may need much more memory than its frame.
    async fn handle_expanding(&self, mut call: Call, compressor: Option<Compressor>) -> Result<Reply, Exception> {
        let frame_bytes = call.parameter.len() + call.cells.len();
        let mut expanded_bytes = self.weigh(&call).await?;
        if let Some(compressor) = compressor.filter(|_| !call.cells.is_empty()) {
            call.cells = self.decompress(&call, compressor).await?.into();
            expanded_bytes += call.cells.len();
        }
        if expanded_bytes > CHUNK_BYTES && self.budget.is_spent_without(frame_bytes) {
            return Err(Exception::out_of_memory());
        }
        let mut share = self.budget.share(expanded_bytes);
        let Reply { message, cells } = self.handle(call).await?;
        share.set(0);
        let cells = match (compressor, cells.len()) {
            (None, _) | (_, 0) => cells,
            (Some(compressor), ..=MAX_INLINE_CELLS_BYTES) => compressor.compress(&cells),
            (Some(_), _) if self.budget.is_spent_twice() => return Err(Exception::reply_dropped()),
            (Some(compressor), len) => {
                share.set(len);
                self.on_another_thread(move || compressor.compress(&cells)).await?
            }
        };
        Ok(Reply { message, cells })
    }

    /// The memory that decoding the call's message will take.
    async fn weigh(&self, call: &Call) -> Result<usize, Exception> {
        let bytes = match call.parameter.len() {
            ..=MAX_UNWEIGHED_BYTES => 0,
            len if len <= MAX_INLINE_PARAMETER_BYTES => decoded_bytes(call.peer.service, &call.method, &call.parameter),
            _ => {
                let (service, method, parameter) = (call.peer.service, call.method.clone(), call.parameter.clone());
                self.on_another_thread(move || decoded_bytes(service, &method, &parameter)).await?
            }
        };
        let limit = self.limits.max_request_bytes.saturating_mul(MAX_DECODED_RATIO);
        if bytes > limit {
            let message = format!("Decoded, the request would exceed the limit of {limit} bytes. Send smaller batches");
            return Err(Exception::request_too_big(&call.peer, message));
        }
        Ok(bytes)
    }

    async fn decompress(&self, call: &Call, compressor: Compressor) -> Result<Vec<u8>, Exception> {
        let limit = self.limits.max_request_bytes;
        // Only trying tells whether a small block stays small.
        let mut outcome = match call.cells.len() {
            ..=MAX_INLINE_CELLS_BYTES => compressor.decompress(&call.cells, limit.min(MAX_INLINE_CELLS_BYTES)),
            _ => Err(DecompressError::TooLarge),
        };
        if outcome == Err(DecompressError::TooLarge) {
            let cells = call.cells.clone();
            outcome = self.on_another_thread(move || compressor.decompress(&cells, limit)).await?;
        }
        outcome.map_err(|error| match error {
            DecompressError::Malformed => {
                (&Error::Invalid(format!("The cell block is not valid {compressor:?}"))).into()
            }
            DecompressError::TooLarge => {
                let message = format!("Decompressed, the request's cell block exceeds the limit of {limit} bytes");
                Exception::request_too_big(&call.peer, message)
            }
        })
    }

    async fn on_another_thread<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Exception> {
        let _turn = self.turns.acquire().await;
        spawn_blocking(job).await.map_err(|_| (&Error::Stopping).into())
    }
}
