//! Reads a log that its writer has left, or is about to be fenced from.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;

use super::{
    Frame, LogPlace, Position,
    frame::{HEADER_LEN, Header, MAGIC, VERSION},
    sink::create_frame,
};
use crate::{
    error::{Error, Result},
    storage::list_numbered,
};

const READ_AHEAD_OBJECTS: usize = 32;
const READ_AHEAD_BYTES: u64 = 32 << 20;

pub struct LogReader {
    place: LogPlace,
    start: Position,
    /// The position of the next frame, which may still be before `start`.
    position: Position,
    /// What remains of the current object.
    rest: Bytes,
    /// The listed objects after the current one.
    later: VecDeque<Object>,
    /// Written into this reader's marker.
    writer: u64,
}

struct Object {
    first: Position,
    size_bytes: u64,
    contents: Option<BoxFuture<'static, Result<Option<Bytes>>>>,
}

impl LogReader {
    pub async fn open(place: LogPlace, start: Position) -> Result<Self> {
        let (storage, folder) = (place.storage.clone(), place.folder.clone());
        let listed = place.env.blocking(move || list_numbered(&*storage, &folder)).await?;
        // In a bucket an object holds one frame; on a disk `start` may lie inside a segment.
        let skipped = match place.storage.disk() {
            Some(_) => listed.partition_point(|(first, _)| *first <= start.0).saturating_sub(1),
            None => listed.partition_point(|(first, _)| *first < start.0),
        };
        let object = |&(first, size_bytes): &(u64, u64)| Object { first: Position(first), size_bytes, contents: None };
        let later: VecDeque<_> = listed[skipped..].iter().map(object).collect();
        let position = later.front().map_or(start, |object| object.first.min(start));
        Ok(Self { writer: place.env.random(), place, start, position, rest: Bytes::new(), later })
    }

    /// The position after the last frame read.
    pub fn position(&self) -> Position {
        self.position.max(self.start)
    }

    /// The next frame, or `None` where the log ends. Everything returned is durable.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        loop {
            // A new object wins over the rest of the old one, which is then a torn tail that its writer abandoned.
            if self.later.front().is_some_and(|object| object.first == self.position) {
                self.rest = self.take_object().await?;
            }
            let expected = |frame: &Frame| frame.header.log == self.place.id && frame.position() == self.position;
            let Some(frame) = Frame::parse(&self.rest).filter(expected) else {
                self.check_for_damage().await?;
                return Ok(None);
            };
            if frame.header.version != VERSION {
                let found = frame.header.version;
                return Err(Error::CannotStart(format!("{} is in log format {found}, which is too new", self.name())));
            }
            self.rest.advance(frame.byte_len());
            self.position = self.position.next();
            if frame.position() >= self.start {
                return Ok(Some(frame));
            }
        }
    }

    /// Like [`next`](Self::next), but where a log in a bucket ends it fences the writer, so that it ends there for
    /// good, and returns the marker. [`is_own_marker`](Self::is_own_marker) tells it from those of earlier owners.
    pub async fn next_or_fence(&mut self) -> Result<Option<Frame>> {
        if let Some(frame) = self.next().await? {
            return Ok(Some(frame));
        }
        if self.place.storage.disk().is_some() {
            return Ok(None);
        }
        let (position, mut marker) = (self.position, vec![0; HEADER_LEN]);
        Header { version: VERSION, log: self.place.id, writer: self.writer, position, durable: position }
            .seal(&mut marker);
        create_frame(&self.place, position, marker.into()).await;
        // Whoever won the position, its frame is there now.
        self.later = VecDeque::from([Object { first: position, size_bytes: 0, contents: None }]);
        match self.next().await? {
            None => Err(Error::corrupt(self.name(), format!("frame {} is unreadable", position.0))),
            frame => Ok(frame),
        }
    }

    pub fn is_own_marker(&self, frame: &Frame) -> bool {
        frame.header.writer == self.writer
    }

    async fn take_object(&mut self) -> Result<Bytes> {
        let mut ahead_bytes = 0;
        for object in self.later.iter_mut().take(READ_AHEAD_OBJECTS) {
            if object.contents.is_none() {
                let (storage, name) = (self.place.storage.clone(), self.place.object(object.first));
                object.contents = Some(Box::pin(self.place.env.blocking(move || {
                    // After a kill the page cache may hold frames that a power cut would still take away.
                    storage.disk().map_or(Ok(()), |disk| disk.sync(&name))?;
                    storage.read(&name)
                })));
            }
            ahead_bytes += object.size_bytes;
            if ahead_bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        match self.later.pop_front().and_then(|object| object.contents) {
            Some(contents) => Ok(contents.await?.unwrap_or_default()),
            None => Ok(Bytes::new()),
        }
    }

    /// The frame at `position` is not there. That is a torn tail, unless a later frame says that it was durable.
    async fn check_for_damage(&mut self) -> Result<()> {
        loop {
            let rest = std::mem::take(&mut self.rest);
            let mut headers = memchr::memmem::find_iter(&rest, MAGIC).filter_map(|at| Header::parse(&rest[at..]));
            if headers.any(|(header, ..)| header.log == self.place.id && header.durable > self.position) {
                // A listing of a bucket can miss a frame that a live writer added while it was being made.
                if self.place.storage.disk().is_none() && self.is_readable_now().await? {
                    return Ok(());
                }
                let detail = format!("frame {} is missing or unreadable, though it was durable", self.position.0);
                return Err(Error::corrupt(self.name(), detail));
            }
            if self.later.is_empty() {
                return Ok(());
            }
            self.rest = self.take_object().await?;
        }
    }

    async fn is_readable_now(&mut self) -> Result<bool> {
        self.later = VecDeque::from([Object { first: self.position, size_bytes: 0, contents: None }]);
        Ok(Frame::parse(&self.take_object().await?).is_some())
    }

    fn name(&self) -> String {
        format!("{}/{}", self.place.storage.location(), self.place.folder)
    }
}
