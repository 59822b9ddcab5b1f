//! Puts a log's frames into storage: appended to segments on a disk, or as one object each in a bucket.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{LogPlace, Position, frame::Header};
use crate::{
    env::{Flaw, is_planted},
    error::{Error, Result},
    storage::{Backoff, Disk, Segment},
};

const SEGMENT_BYTES: u64 = 64 << 20;
/// A segment is deleted only whole, so on a disk that is nearly full they are short.
const TIGHT_SEGMENT_BYTES: u64 = 512 << 10;

/// A sync of bytes that overwrite others costs half as much as one that also grows the file, so small synced frames
/// are written into zeros laid down ahead of them.
static ZEROS: [u8; 256 << 10] = [0; 256 << 10];

/// Up to this size an unsynced frame only has to reach the page cache, which is quicker than waking a thread.
const SMALL_FRAME_BYTES: usize = 64 << 10;

const WAITING: &str = "writes are waiting";

/// A frame whose header is still blank.
pub struct Unsealed {
    pub header: Header,
    pub bytes: Vec<u8>,
    pub needs_sync: bool,
}

pub struct Sink {
    place: LogPlace,
    segments: Arc<Mutex<Segments>>,
}

impl Sink {
    /// Every frame before `first` must be durable.
    pub fn new(place: LogPlace, first: Position, segment_start: Arc<AtomicU64>) -> Self {
        let segments =
            Segments { place: place.clone(), current: None, unsynced: Vec::new(), durable: first, segment_start };
        Self { place, segments: Arc::new(Mutex::new(segments)) }
    }

    /// Keeps trying while trying is safe, so an error means that the log can take no more. On a disk, calls must not
    /// overlap.
    pub async fn write(&self, frame: Unsealed) -> Result<()> {
        if self.place.storage.disk().is_some() {
            return self.append(frame).await;
        }
        let Unsealed { header, mut bytes, .. } = frame;
        header.seal(&mut bytes);
        if create_frame(&self.place, header.position, bytes.into()).await {
            Ok(())
        } else {
            Err(Error::Fenced(self.place.storage.location()))
        }
    }

    /// The next frame starts another, as each does in a bucket.
    pub fn end_segment(&self) {
        self.segments.lock().current.iter_mut().for_each(|segment| segment.is_ended = true);
    }

    async fn append(&self, mut frame: Unsealed) -> Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let outcome;
            if !frame.needs_sync && frame.bytes.len() <= SMALL_FRAME_BYTES && self.segments.lock().has_room() {
                outcome = self.segments.lock().append(&mut frame);
            } else {
                let segments = self.segments.clone();
                (outcome, frame) = self.place.env.blocking(move || (segments.lock().append(&mut frame), frame)).await;
            }
            match outcome {
                Ok(()) => return Ok(()),
                Err(Failure::Sync(error)) => return Err(error),
                Err(Failure::Write(error)) => backoff.wait(&self.place.env, WAITING, &error).await,
            }
        }
    }
}

/// Creates a frame's object in a bucket, however long that takes. False if another writer's frame is there.
pub async fn create_frame(place: &LogPlace, position: Position, frame: Bytes) -> bool {
    let mut backoff = Backoff::default();
    loop {
        let (storage, name, frame) = (place.storage.clone(), place.object(position), frame.clone());
        // A write whose reply was lost is refused when it is sent again, so only the contents can say whose it is.
        let attempt = move || match storage.create(&name, frame.clone())? {
            true => Ok(true),
            false => match storage.read(&name)? {
                Some(found) => Ok(found == frame),
                None => Err(Error::storage("write", name, "another write to it is under way")),
            },
        };
        match place.env.blocking(attempt).await {
            Ok(ours) => return ours,
            Err(error) => backoff.wait(&place.env, WAITING, &error).await,
        }
    }
}

enum Failure {
    /// The same bytes may be written again, as when a full disk has room once more.
    Write(Error),
    /// The kernel may have dropped the dirty pages, so a second sync would prove nothing.
    Sync(Error),
}

struct Segments {
    place: LogPlace,
    current: Option<OpenSegment>,
    /// Full segments that were closed with frames still unsynced.
    unsynced: Vec<String>,
    durable: Position,
    /// Told the position of each new segment.
    segment_start: Arc<AtomicU64>,
}

struct OpenSegment {
    file: Box<dyn Segment>,
    name: String,
    len: u64,
    zeroed_len: u64,
    is_ended: bool,
}

impl Segments {
    fn has_room(&self) -> bool {
        let is_tight = || self.place.storage.disk().is_some_and(Disk::is_tight);
        let has_room = |len| len < TIGHT_SEGMENT_BYTES || (len < SEGMENT_BYTES && !is_tight());
        self.current.as_ref().is_some_and(|segment| !segment.is_ended && has_room(segment.len))
    }

    fn append(&mut self, frame: &mut Unsealed) -> Result<(), Failure> {
        let position = frame.header.position;
        let has_room = self.has_room();
        let disk: &dyn Disk = self.place.storage.disk().expect("segments are kept on disks");
        let segment = match &mut self.current {
            Some(segment) if has_room => segment,
            current => {
                let name = self.place.object(position);
                let file = disk.create_segment(&name).map_err(Failure::Write)?;
                self.unsynced.extend(current.take().filter(|_| self.durable < position).map(|full| full.name));
                self.segment_start.store(position.0, Ordering::Relaxed);
                current.insert(OpenSegment { file, name, len: 0, zeroed_len: 0, is_ended: false })
            }
        };
        Header { durable: self.durable, ..frame.header }.seal(&mut frame.bytes);
        segment.file.write_at(segment.len, &frame.bytes).map_err(Failure::Write)?;
        let end = segment.len + frame.bytes.len() as u64;
        if frame.needs_sync {
            if end > segment.zeroed_len && frame.bytes.len() <= SMALL_FRAME_BYTES && !disk.is_tight() {
                segment.file.write_at(end, &ZEROS).map_err(Failure::Write)?;
                segment.zeroed_len = end + ZEROS.len() as u64;
            }
            self.unsynced.drain(..).try_for_each(|name| disk.sync(&name)).map_err(Failure::Sync)?;
            if !is_planted(Flaw::SkippedSync) {
                segment.file.sync().map_err(Failure::Sync)?;
            }
            self.durable = position.next();
        }
        segment.len = end;
        Ok(())
    }
}
