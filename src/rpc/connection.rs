//! The task that owns a connection's socket.
//!
//! It works in rounds: collect the calls that have finished, read once, start every call that was read, write once.
//! It never waits for one of these while it could do another. A client that sends faster than it reads is slowed
//! by TCP, because a connection that holds too much neither reads nor starts calls.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Buf;
use tokio::{
    io::AsyncWrite,
    task::{coop::unconstrained, yield_now},
    time::{Instant, Sleep, sleep},
};

use super::{
    Decoder, Event, Exception, Handler, Header, Memory, Request,
    accept::{self, Stopping},
    budget::Share,
    dispatch::{Answer, Dispatcher},
    inbox::CHUNK_BYTES,
    outbox::Outbox,
    running::Running,
    stream::Stream,
};

/// What one connection may hold.
struct Allowance {
    calls: usize,
    unsent_bytes: usize,
    /// How long it may take to finish a frame or move a chunk of one, either way, before it is closed.
    stall_ticks: u32,
}

const USUAL: Allowance = Allowance { calls: 4096, unsent_bytes: 4 << 20, stall_ticks: 60 };
/// While the server's budget is spent. Every client still gets small calls through.
const SCARCE: Allowance = Allowance { calls: 16, unsent_bytes: CHUNK_BYTES, stall_ticks: 3 };

/// How often a connection that is in use looks for stalls, and for buffers to free.
const TICK: Duration = Duration::from_secs(1);
/// A busy connection lets other tasks run after this many rounds.
const ROUNDS_PER_TURN: usize = 4;
const MAX_WRITE_SLICES: usize = 64;

pub async fn serve<H: Handler>(stream: Stream, header: Header, dispatcher: Arc<Dispatcher<H>>, stopping: Stopping) {
    let mut connection = Connection {
        decoder: Decoder::new(header, dispatcher.limits.max_request_bytes),
        stream: Some(stream),
        is_flushed: true,
        stopping,
        dispatcher: &dispatcher,
        start: |request| dispatcher.answer(request),
        running: Running::new(),
        outbox: Outbox::default(),
        share: dispatcher.budget.share(0),
        tick: Box::pin(sleep(TICK)),
        activity: Activity::Recent,
        reading: Progress::default(),
        writing: Progress::default(),
    };
    // tokio's own budget would end a turn after 128 channel operations, with the replies unwritten.
    while unconstrained(std::future::poll_fn(|context| connection.poll_turn(context))).await == Turn::Busy {
        yield_now().await;
    }
    let stream = connection.stream.take();
    drop(connection);
    if let Some(stream) = stream {
        accept::close(stream).await;
    }
}

#[derive(PartialEq, Eq)]
enum Turn {
    Busy,
    Finished,
}

#[derive(PartialEq, Eq)]
enum Activity {
    /// Bytes have moved since the last tick.
    Recent,
    Quiet,
    /// Its buffers are freed, and its timer is off.
    Idle,
}

struct Connection<'a, H, S, F> {
    /// `None` once the client is lost. Its calls still run to their end.
    stream: Option<Stream>,
    /// Whether the stream has passed on all that it has taken.
    is_flushed: bool,
    stopping: Stopping,
    dispatcher: &'a Dispatcher<H>,
    /// `Dispatcher::answer`, whose future has no name that `running` could use.
    start: S,
    decoder: Decoder,
    running: Running<F>,
    outbox: Outbox,
    share: Share<'a>,
    tick: Pin<Box<Sleep>>,
    activity: Activity,
    reading: Progress,
    writing: Progress,
}

impl<H: Handler, S: Fn(Request) -> F, F: Future<Output = Answer>> Connection<'_, H, S, F> {
    fn poll_turn(&mut self, context: &mut Context<'_>) -> Poll<Turn> {
        if !self.decoder.is_closed() && Pin::new(&mut self.stopping).poll(context).is_ready() {
            self.decoder.close();
        }
        while self.activity != Activity::Idle && self.tick.as_mut().poll(context).is_ready() {
            self.on_tick();
        }
        for _ in 0..ROUNDS_PER_TURN {
            let moved = self.round(context).unwrap_or_else(|error| {
                tracing::debug!("lost an RPC connection: {error}");
                if error.kind() == io::ErrorKind::PermissionDenied {
                    self.decoder.peer().event("read", &error.to_string()).denied();
                }
                self.disconnect();
                false
            });
            self.update_share();
            if self.decoder.is_closed() && self.running.is_empty() && !self.is_writing() {
                return Poll::Ready(Turn::Finished);
            }
            if !moved {
                return Poll::Pending;
            }
            if std::mem::replace(&mut self.activity, Activity::Recent) == Activity::Idle {
                self.tick.as_mut().reset(Instant::now() + TICK);
                let _ = self.tick.as_mut().poll(context);
            }
        }
        Poll::Ready(Turn::Busy)
    }

    /// Returns whether any bytes moved. If none did, the task will be woken when some can.
    fn round(&mut self, context: &mut Context<'_>) -> io::Result<bool> {
        self.running.collect_woken(context);
        while let Some(answer) = self.running.next_finished() {
            self.queue(answer);
        }
        let read = self.start_calls() && self.poll_read(context)?.is_ready();
        if read {
            self.start_calls();
        }
        let wrote = self.poll_write(context)?.is_ready();
        Ok(read || wrote)
    }

    /// Returns whether it stopped for want of bytes.
    fn start_calls(&mut self) -> bool {
        while self.has_room() {
            let spent = self.dispatcher.budget.is_spent_without(self.decoder.large_bytes());
            let Some(event) = self.decoder.next(if spent { Memory::Spent } else { Memory::Available }) else {
                return !self.decoder.is_closed();
            };
            self.reading = Progress::default();
            match event {
                Event::Request(request) => {
                    let request_bytes = request.frame_bytes;
                    if let Some(answer) = self.running.start((self.start)(request), request_bytes) {
                        self.queue(answer);
                    }
                }
                Event::Refusal(call_id, exception) => self.outbox.push_exception(call_id, &exception),
            }
        }
        false
    }

    /// A reply's size is unknown until its call has run, so admission alone cannot bound the replies to a flood.
    fn queue(&mut self, (call_id, mut outcome): Answer) {
        if outcome.as_ref().is_ok_and(|reply| reply.message.len() + reply.cells.len() > CHUNK_BYTES) {
            self.update_share();
            if self.outbox.remaining() > CHUNK_BYTES && self.dispatcher.budget.is_spent_twice() {
                outcome = Err(Exception::reply_dropped());
            }
        }
        match outcome {
            Ok(reply) => self.outbox.push_reply(call_id, reply),
            Err(exception) => self.outbox.push_exception(call_id, &exception),
        }
    }

    fn has_room(&self) -> bool {
        let allowance = if self.dispatcher.budget.is_spent() { SCARCE } else { USUAL };
        self.running.len() < allowance.calls && self.outbox.remaining() < allowance.unsent_bytes
    }

    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(stream) = &mut self.stream else { return Poll::Pending };
        let unopened_before = stream.unopened_bytes();
        // Its call's id is not known yet, so the call cannot be refused alone.
        if unopened_before > CHUNK_BYTES && self.dispatcher.budget.is_spent_without(unopened_before) {
            return Poll::Ready(Err(io::Error::other("there is no memory for a large SASL frame")));
        }
        let received = stream.poll_receive(context, || self.decoder.space())?;
        match (received, stream.unopened_bytes().saturating_sub(unopened_before)) {
            (Poll::Ready(0), _) => self.decoder.close(),
            (Poll::Pending, 0) => return Poll::Pending,
            (Poll::Ready(len), _) | (Poll::Pending, len) => self.reading.moved_bytes += len,
        }
        Poll::Ready(Ok(()))
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Some(stream) = self.stream.as_mut().map(Pin::new) else {
            self.outbox = Outbox::default();
            return Poll::Pending;
        };
        let len = ready!(match self.outbox.remaining() {
            0 => {
                self.is_flushed = self.is_flushed || stream.poll_flush(context)?.is_ready();
                Poll::Pending
            }
            all if all == self.outbox.chunk().len() => stream.poll_write(context, self.outbox.chunk()),
            _ => {
                let mut slices = [IoSlice::new(&[]); MAX_WRITE_SLICES];
                let count = self.outbox.chunks_vectored(&mut slices);
                stream.poll_write_vectored(context, &slices[..count])
            }
        })?;
        self.outbox.advance(len);
        self.is_flushed = false;
        self.writing.moved_bytes += len;
        if !self.outbox.has_remaining() {
            self.writing = Progress::default();
        }
        Poll::Ready(Ok(()))
    }

    fn on_tick(&mut self) {
        self.tick.as_mut().reset(Instant::now() + TICK);
        // A call that waits can then see that it has lasted, and say so, without a timer of its own.
        self.running.wake_all();
        // While we refuse to read, an unfinished frame is not the client's fault.
        let reading = self.reading.stalled_ticks(self.is_reading() && self.has_room());
        let writing = self.writing.stalled_ticks(self.is_writing());
        let hoards = self.large_bytes() + self.outbox.remaining() > CHUNK_BYTES;
        let allowance = if hoards && self.dispatcher.budget.is_spent() { SCARCE } else { USUAL };
        if reading.max(writing) >= allowance.stall_ticks {
            let client = &self.decoder.peer().address;
            let verb = if reading > writing { "sending" } else { "reading" };
            tracing::info!(client, "closing the RPC connection of a client that has stopped {verb}");
            self.disconnect();
        }
        let owes = self.is_reading() || !self.running.is_empty() || self.is_writing();
        if self.activity == Activity::Recent || owes {
            self.activity = Activity::Quiet;
        } else {
            self.activity = Activity::Idle;
            self.decoder.trim();
            self.running.trim();
            self.outbox = Outbox::default();
        }
    }

    fn is_reading(&self) -> bool {
        self.decoder.is_midway() || self.large_bytes() > 0
    }

    /// Of the request that is arriving.
    fn large_bytes(&self) -> usize {
        self.decoder.large_bytes() + self.stream.as_ref().map_or(0, Stream::unopened_bytes)
    }

    fn is_writing(&self) -> bool {
        self.outbox.has_remaining() || !self.is_flushed
    }

    fn disconnect(&mut self) {
        (self.stream, self.is_flushed) = (None, true);
        self.decoder.close();
        self.outbox = Outbox::default();
    }

    fn update_share(&mut self) {
        self.share.set(self.large_bytes() + self.running.bytes() + self.outbox.remaining());
    }
}

/// Tells a slow client from one that has stalled, or that trickles bytes to keep its memory.
#[derive(Default)]
struct Progress {
    moved_bytes: usize,
    ticks: u32,
}

impl Progress {
    /// Counts a tick, and returns how many have passed in waiting since a chunk's worth last moved.
    fn stalled_ticks(&mut self, waiting: bool) -> u32 {
        if waiting && self.moved_bytes < CHUNK_BYTES {
            self.ticks += 1;
        } else {
            *self = Self::default();
        }
        self.ticks
    }
}
