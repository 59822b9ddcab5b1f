//! One call's way from request to reply: decompress, handle, compress.

use std::{num::NonZero, sync::Arc, thread::available_parallelism};

use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{
    Call, Compressor, DecompressError, Exception, Handler, Limits, Reply, Request, budget::Budget,
    decoder::request_too_big_class,
};
use crate::error::Error;

/// A cell block larger than this is compressed or decompressed on another thread.
const MAX_INLINE_BYTES: usize = 16 << 10;

/// A call's id, and what to answer.
pub type Answer = (u32, Result<Reply, Exception>);

/// What all connections share.
pub struct Dispatcher<H> {
    pub handler: Arc<H>,
    pub limits: Limits,
    pub budget: Budget,
    /// One for each core. This also bounds the output that the budget has yet to hear of.
    compression_turns: Semaphore,
}

impl<H: Handler> Dispatcher<H> {
    pub fn new(handler: Arc<H>, limits: Limits) -> Self {
        let compression_turns = Semaphore::new(available_parallelism().map_or(1, NonZero::get));
        Self { handler, limits, budget: Budget::new(limits.in_flight_bytes), compression_turns }
    }

    pub async fn answer(&self, request: Request) -> Answer {
        let outcome = match request.compressor {
            None => self.handler.handle(request.call).await.map_err(|error| (&error).into()),
            // Boxed, so that the usual call has a small future to move.
            Some(compressor) => Box::pin(self.handle_compressed(request.call, compressor)).await,
        };
        (request.call_id, outcome)
    }

    async fn handle_compressed(&self, mut call: Call, compressor: Compressor) -> Result<Reply, Exception> {
        if !call.cells.is_empty() {
            call.cells = self.decompress(&call, compressor).await?.into();
        }
        let mut share = self.budget.share(call.cells.len());
        let Reply { message, cells } = self.handler.handle(call).await.map_err(|error| Exception::from(&error))?;
        let cells = match cells.len() {
            0 => cells,
            1..=MAX_INLINE_BYTES => compressor.compress(&cells),
            _ if self.budget.is_spent_twice() => return Err(Exception::reply_dropped()),
            len => {
                share.set(len);
                let _turn = self.compression_turns.acquire().await;
                on_another_thread(move || compressor.compress(&cells)).await?
            }
        };
        Ok(Reply { message, cells })
    }

    async fn decompress(&self, call: &Call, compressor: Compressor) -> Result<Vec<u8>, Exception> {
        let limit = self.limits.max_request_bytes;
        // Only trying tells whether a small block stays small.
        let mut outcome = match call.cells.len() {
            ..=MAX_INLINE_BYTES => compressor.decompress(&call.cells, limit.min(MAX_INLINE_BYTES)),
            _ => Err(DecompressError::TooLarge),
        };
        if outcome == Err(DecompressError::TooLarge) {
            let _turn = self.compression_turns.acquire().await;
            if self.budget.is_spent_without(call.parameter.len() + call.cells.len()) {
                return Err(Exception::out_of_memory());
            }
            let cells = call.cells.clone();
            outcome = on_another_thread(move || compressor.decompress(&cells, limit)).await?;
        }
        outcome.map_err(|error| match error {
            DecompressError::Malformed => {
                (&Error::Invalid(format!("The cell block is not valid {compressor:?}"))).into()
            }
            DecompressError::TooLarge => {
                let message = format!("Decompressed, the request's cell block exceeds the limit of {limit} bytes");
                Exception::hbase(request_too_big_class(&call.peer), message, true)
            }
        })
    }
}

async fn on_another_thread<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T, Exception> {
    spawn_blocking(job).await.map_err(|_| (&Error::Stopping).into())
}
