//! Group commit: callers add records to the open frame, and one task writes frames as fast as storage takes them.

use std::{
    collections::VecDeque,
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt,
    future::{Fuse, FusedFuture},
    stream::FuturesOrdered,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};

use super::{
    LogPlace, Position,
    frame::{HEADER_LEN, Header, VERSION, push_record},
    sink::{Sink, Unsealed},
};
use crate::{
    env::Env,
    error::{Error, Result},
};

/// A frame takes no more records once it is this long.
const FULL_FRAME_BYTES: usize = 16 << 20;
/// How long a log is quiet before its last frame is vouched for.
const QUIET: Duration = Duration::from_millis(250);
/// A quiet log starts a new segment if so much has been written since it last did.
const QUIET_ROLL_WEIGHT: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct LogOptions {
    /// Whether, on a disk, every frame is synced before it is acknowledged.
    pub always_sync: bool,
    /// How many frames may be on their way to a bucket at once.
    pub frames_in_flight: usize,
    /// The least time from one of those to the next. It caps the bill, and spreads the frames over a round trip.
    pub frame_interval: Duration,
}

/// Where a record went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub position: Position,
    /// The log's [`weight`](Log::weight) before the record.
    pub weight: u64,
}

pub struct Log {
    queue: Mutex<Queue>,
    /// The first position not yet acknowledged.
    acknowledged: AtomicU64,
    /// Bytes appended and not yet acknowledged.
    backlog_bytes: AtomicU64,
    segment_start: Arc<AtomicU64>,
    /// Has waiters of its own, which every frame would otherwise wake.
    failure: SetOnce<Error>,
    frame_waits: Notify,
    progress: Notify,
    frame_weight: u64,
    always_sync: bool,
    roll_wanted: AtomicBool,
}

struct Queue {
    /// Frames not yet handed to storage, ending with the open one, each with whether it must be synced.
    frames: VecDeque<(Vec<u8>, bool)>,
    /// The position that the next new frame will have.
    next: Position,
    weight: u64,
    /// The size of the last frame, as a guess at the next.
    last_frame_bytes: usize,
}

impl Log {
    /// Starts writing at `first`, which must be the log's first free position.
    pub fn start(place: LogPlace, first: Position, options: LogOptions) -> Arc<Self> {
        let on_disk = place.storage.disk().is_some();
        let log = Arc::new(Self {
            queue: Mutex::new(Queue { frames: VecDeque::new(), next: first, weight: 0, last_frame_bytes: 0 }),
            acknowledged: AtomicU64::new(first.0),
            backlog_bytes: AtomicU64::new(0),
            segment_start: Arc::default(),
            failure: SetOnce::new(),
            frame_waits: Notify::new(),
            progress: Notify::new(),
            frame_weight: place.frame_weight(),
            always_sync: options.always_sync,
            roll_wanted: AtomicBool::new(false),
        });
        let (env, writer) = (place.env.clone(), log.clone());
        if on_disk {
            env.spawn(log.clone().vouch_when_quiet(env.clone(), first).map(drop));
        }
        env.spawn(async move {
            let (depth, interval) =
                if on_disk { (1, Duration::ZERO) } else { (options.frames_in_flight, options.frame_interval) };
            let Err(error) = writer.write_frames(place, depth, interval).await;
            writer.fail(error);
        });
        log
    }

    /// Queues the record that `write` appends to its argument. `sync` asks for a sync even where that is not the rule.
    pub fn append(&self, sync: bool, write: impl FnOnce(&mut Vec<u8>)) -> Ticket {
        let mut guard = self.queue.lock();
        let queue = &mut *guard;
        let weight = queue.weight;
        let opens_frame = queue.frames.back().is_none_or(|(frame, _)| frame.len() >= FULL_FRAME_BYTES);
        if opens_frame {
            let mut frame = Vec::with_capacity(queue.last_frame_bytes.clamp(4 << 10, 256 << 10));
            frame.resize(HEADER_LEN, 0);
            queue.frames.push_back((frame, self.always_sync));
            queue.next = queue.next.next();
            queue.weight += self.frame_weight;
        }
        let (frame, needs_sync) = queue.frames.back_mut().expect("a frame is open");
        let start = frame.len();
        push_record(frame, write);
        *needs_sync |= sync;
        let added = (frame.len() - start) as u64;
        queue.weight += added;
        self.backlog_bytes.fetch_add(added, Ordering::Relaxed);
        let position = Position(queue.next.0 - 1);
        drop(guard);
        if opens_frame {
            self.frame_waits.notify_one();
        }
        Ticket { position, weight }
    }

    /// Syncs all that was appended, and goes on in a new object.
    pub async fn roll(&self) -> Result<()> {
        self.roll_wanted.store(true, Ordering::Relaxed);
        self.wait_for(self.append(true, |_| ()).position).await
    }

    /// Waits until the frame at `position`, and so every earlier one, is acknowledged.
    pub async fn wait_for(&self, position: Position) -> Result<()> {
        self.wait_until(|| self.acknowledged() > position).await
    }

    /// Succeeds only if no one had fenced the log when it was called. Only a bucket needs asking.
    pub async fn confirm_ownership(&self, place: &LogPlace) -> Result<()> {
        // A marker would lie at or before the first frame that has not been sent.
        let (next, unsent) = {
            let queue = self.queue.lock();
            (queue.next, queue.frames.len() as u64)
        };
        if unsent > 0 {
            return self.wait_for(Position(next.0 - unsent)).await;
        }
        self.wait_until(|| self.acknowledged() >= next).await?;
        if !place.is_taken(next).await? {
            return Ok(());
        }
        if self.queue.lock().next == next {
            self.fail(Error::Fenced(place.storage.location()));
        }
        self.wait_for(next).await
    }

    /// Waits until no more than `bytes` wait for storage.
    pub async fn wait_for_backlog(&self, bytes: u64) -> Result<()> {
        self.wait_until(|| self.backlog_bytes() <= bytes).await
    }

    /// Waits until the log can take no more, and says why.
    pub async fn failed(&self) -> Error {
        self.failure.wait().await.clone()
    }

    /// Ends the log: whatever is not yet acknowledged fails with `error`.
    pub fn fail(&self, error: Error) {
        let _ = self.failure.set(error);
        self.progress.notify_waiters();
    }

    /// The first position not yet acknowledged.
    pub fn acknowledged(&self) -> Position {
        Position(self.acknowledged.load(Ordering::Acquire))
    }

    /// On a disk, where its last segment starts. Only frames before that can be deleted.
    pub fn segment_start(&self) -> Position {
        Position(self.segment_start.load(Ordering::Relaxed))
    }

    pub fn backlog_bytes(&self) -> u64 {
        self.backlog_bytes.load(Ordering::Relaxed)
    }

    /// How much has been appended since the start, in bytes or their worth in replay time.
    pub fn weight(&self) -> u64 {
        self.queue.lock().weight
    }

    async fn wait_until(&self, done: impl Fn() -> bool) -> Result<()> {
        loop {
            // Made before the tests, so that progress between them and the wait is not missed.
            let progress = self.progress.notified();
            if done() {
                return Ok(());
            }
            if let Some(error) = self.failure.get() {
                return Err(error.clone());
            }
            progress.await;
        }
    }

    async fn write_frames(&self, place: LogPlace, depth: usize, interval: Duration) -> Result<Infallible> {
        let (log, writer, env) = (place.id, place.env.random(), place.env.clone());
        let mut position = self.acknowledged();
        let sink = &Sink::new(place, position, self.segment_start.clone());
        let mut in_flight = FuturesOrdered::new();
        let mut pause = pin!(Fuse::terminated());
        loop {
            while in_flight.len() < depth
                && pause.is_terminated()
                && let Some((bytes, needs_sync)) = self.take_frame()
            {
                if self.roll_wanted.swap(false, Ordering::Relaxed) {
                    sink.end_segment();
                }
                let header = Header { version: VERSION, log, writer, position, durable: self.acknowledged() };
                let len = (bytes.len() - HEADER_LEN) as u64;
                in_flight
                    .push_back(async move { sink.write(Unsealed { header, bytes, needs_sync }).await.map(|()| len) });
                position = position.next();
                if !interval.is_zero() {
                    pause.set(env.sleep(interval).fuse());
                }
            }
            tokio::select! {
                biased;
                Some(written) = in_flight.next() => {
                    self.backlog_bytes.fetch_sub(written?, Ordering::Relaxed);
                    if let Some(error) = self.failure.get() {
                        return Err(error.clone());
                    }
                    self.acknowledged.fetch_add(1, Ordering::Release);
                    self.progress.notify_waiters();
                }
                () = &mut pause => {}
                () = self.frame_waits.notified(), if in_flight.len() < depth => {}
            }
        }
    }

    /// Only a later frame can say that the last was durable, and so that its loss is no torn tail. When writes pause,
    /// this adds one with an empty record.
    async fn vouch_when_quiet(self: Arc<Self>, env: Env, mut vouched: Position) -> Result<()> {
        let mut rolled_weight = 0;
        loop {
            self.wait_for(vouched).await?;
            let weight = self.weight();
            env.sleep(QUIET).await;
            if self.weight() == weight && self.backlog_bytes() == 0 {
                // A segment is deleted only whole, so what a burst of writes has filled must not wait for the next.
                if weight >= rolled_weight + QUIET_ROLL_WEIGHT {
                    rolled_weight = weight;
                    self.roll_wanted.store(true, Ordering::Relaxed);
                }
                let position = self.append(false, |_| ()).position;
                self.wait_for(position).await?;
                // A write that has shared the frame needs another after it.
                if self.weight() == weight + size_of::<u32>() as u64 {
                    vouched = position.next();
                }
            }
        }
    }

    fn take_frame(&self) -> Option<(Vec<u8>, bool)> {
        let mut queue = self.queue.lock();
        let frame = queue.frames.pop_front()?;
        queue.last_frame_bytes = frame.0.len();
        Some(frame)
    }
}
