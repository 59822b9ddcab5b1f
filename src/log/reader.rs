//! Reads a log, and tells damage from a torn tail.
//!
//! A log ends at its first missing frame, unless that frame is known to have been whole: a later one says that it was
//! durable, or what is left of it is not what a crash leaves. In a bucket a crash leaves a whole object or none.

use std::ops::Range;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::{
    Broken, Frame, LogPlace, Piece, Pieces, Position,
    frame::{HEADER_LEN, Header, VERSION},
    sink::create_frame,
};
use crate::{
    error::{Error, Result},
    storage::{Storage, list_numbered_from, persist, read_around_damage},
};

const READ_AHEAD_OBJECTS: usize = 128;
const READ_AHEAD_BYTES: u64 = 32 << 20;

pub struct LogReader {
    place: LogPlace,
    start: Position,
    /// The position of the next frame, which may still be before `start`.
    position: Position,
    objects: Vec<Object>,
    cursor: Cursor,
    /// Written into this reader's marker.
    writer: u64,
}

struct Object {
    first: Position,
    size_bytes: u64,
    contents: Option<BoxFuture<'static, Result<Bytes>>>,
}

#[derive(Clone, Default)]
struct Cursor {
    /// A frame that was found after a gap, and comes before `pieces`.
    found: Option<Frame>,
    /// What remains of the current object.
    pieces: Pieces,
    /// The index of the one after it.
    next_object: usize,
}

impl Cursor {
    fn next_piece(&mut self) -> Option<Piece> {
        self.found.take().map(Piece::Intact).or_else(|| Some(self.pieces.next()?.1))
    }
}

pub enum Step {
    Frame(Frame),
    Gap(Gap),
}

/// Frames that were whole once, and are missing or unreadable.
#[derive(Clone, Debug)]
pub struct Gap {
    pub positions: Range<Position>,
    /// The object in which it starts, or else the log's folder.
    pub object: String,
    pub remains: Vec<Broken>,
}

impl LogReader {
    /// Changes nothing, unless it is asked to fence.
    pub async fn open(place: LogPlace, start: Position) -> Result<Self> {
        let objects = list_objects(&place, start).await?;
        let position = objects.first().map_or(start, |object| object.first.min(start));
        Ok(Self { writer: place.env.random(), place, start, position, objects, cursor: Cursor::default() })
    }

    /// Of all the objects that it would read.
    pub fn size_bytes(&self) -> u64 {
        self.objects.iter().map(|object| object.size_bytes).sum()
    }

    /// The position after the last frame read.
    pub fn position(&self) -> Position {
        self.position.max(self.start)
    }

    /// The next frame, or `None` where the log ends. Everything returned is durable.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        match self.step().await? {
            None => Ok(None),
            Some(Step::Frame(frame)) => Ok(Some(frame)),
            Some(Step::Gap(gap)) => Err(Error::corrupt(self.path_of(&gap.object), gap)),
        }
    }

    /// Like [`next`](Self::next), but it goes on past damage.
    pub async fn step(&mut self) -> Result<Option<Step>> {
        loop {
            // A new object wins over the rest of the old one, which is then a torn tail that its writer abandoned.
            let mut starts_object = false;
            while self.next_object().is_some_and(|object| object.first <= self.position) {
                self.enter_next_object().await?;
                starts_object = true;
            }
            match self.cursor.next_piece() {
                Some(Piece::Intact(frame)) if frame.position() == self.position => {
                    if frame.header.version != VERSION {
                        let (log, found) = (self.path_of(&self.place.folder), frame.header.version);
                        return Err(Error::CannotStart(format!("{log} is in log format {found}, which is too new")));
                    }
                    self.position = self.position.next();
                    if frame.position() >= self.start {
                        return Ok(Some(Step::Frame(frame)));
                    }
                }
                found => match self.find_gap(found, starts_object).await? {
                    Some(gap) if gap.positions.is_empty() => {}
                    gap => return Ok(gap.map(Step::Gap)),
                },
            }
        }
    }

    /// Like [`next`](Self::next), but where a log in a bucket ends it fences the writer, so that it ends there for
    /// good, and returns the marker. [`is_own_marker`](Self::is_own_marker) tells it from those of earlier owners.
    pub async fn next_or_fence(&mut self) -> Result<Option<Frame>> {
        match self.next().await? {
            None => self.fence().await,
            frame => Ok(frame),
        }
    }

    /// The second half of that, for where [`next`](Self::next) has found the end. The writer may get there first.
    pub async fn fence(&mut self) -> Result<Option<Frame>> {
        if self.place.storage.disk().is_some() {
            return Ok(None);
        }
        let (position, mut marker) = (self.position, vec![0; HEADER_LEN]);
        Header { version: VERSION, log: self.place.id, writer: self.writer, position, durable: position }
            .seal(&mut marker);
        // Whoever wins the position, its frame is then there. A live writer is caught up with only by reading ahead.
        self.objects = match create_frame(&self.place, position, marker.into()).await {
            true => vec![Object { first: position, size_bytes: 0, contents: None }],
            false => list_objects(&self.place, position).await?,
        };
        self.cursor = Cursor::default();
        match self.next().await? {
            None => Err(Error::corrupt(self.path_of(&self.place.object(position)), "it is unreadable")),
            frame => Ok(frame),
        }
    }

    pub fn is_own_marker(&self, frame: &Frame) -> bool {
        frame.header.writer == self.writer
    }

    fn next_object(&self) -> Option<&Object> {
        self.objects.get(self.cursor.next_object)
    }

    async fn enter_next_object(&mut self) -> Result<()> {
        let (later, mut ahead_bytes) = (&mut self.objects[self.cursor.next_object..], 0);
        for object in later.iter_mut().take(READ_AHEAD_OBJECTS) {
            if object.contents.is_none() {
                let (name, size) = (self.place.object(object.first), object.size_bytes);
                let read = move |storage: &dyn Storage| read_durable(storage, &name, size);
                object.contents = Some(Box::pin(persist(&self.place.env, &self.place.storage, read)));
            }
            ahead_bytes += object.size_bytes;
            if ahead_bytes >= READ_AHEAD_BYTES {
                break;
            }
        }
        let pieces = Pieces::new(later[0].contents.take().expect("it is being read").await?, Some(self.place.id));
        self.cursor = Cursor { found: None, pieces, next_object: self.cursor.next_object + 1 };
        Ok(())
    }

    /// `found` lies where the frame at `position` should. Unless the log ends there, moves to the next intact frame.
    /// The gap is empty if it is before `start`.
    async fn find_gap(&mut self, mut found: Option<Piece>, starts_object: bool) -> Result<Option<Gap>> {
        let (missing, on_disk) = (self.position(), self.place.storage.disk().is_some());
        let object = match self.cursor.next_object.checked_sub(1) {
            Some(current) if starts_object || found.is_some() => self.place.object(self.objects[current].first),
            _ => self.place.folder.clone(),
        };
        let mut is_damage = match &found {
            _ if !on_disk => starts_object,
            Some(Piece::Broken(broken)) => !broken.may_be_torn && self.position >= self.start,
            _ => false,
        };
        let (mut remains, mut end, mut resume) = (Vec::new(), missing.next(), None);
        loop {
            let header = found.as_ref().and_then(Piece::header);
            is_damage |= header.is_some_and(|header| header.durable > missing);
            match found {
                _ if resume.is_some() => {}
                Some(Piece::Intact(frame)) if frame.position() >= self.position => {
                    let mut cursor = self.cursor.clone();
                    resume = Some((cursor.found.insert(frame).position(), cursor));
                }
                Some(Piece::Broken(broken)) if !broken.is_blank() => {
                    end = header.map_or(end, |header| end.max(header.position.next()));
                    // A copy, so that a gap does not keep its whole segment in memory.
                    remains.push(Broken { bytes: Bytes::copy_from_slice(&broken.bytes), ..broken });
                }
                _ => {}
            }
            if resume.as_ref().is_some_and(|(position, _)| is_damage || *position <= missing) {
                break;
            }
            found = self.cursor.next_piece();
            if found.is_none() {
                if self.next_object().is_none() {
                    break;
                }
                self.enter_next_object().await?;
            }
        }
        if !is_damage && resume.as_ref().is_none_or(|(position, _)| *position > missing) {
            return Ok(None);
        }
        // A listing of a bucket can miss a frame that a live writer added while it was being made.
        if !on_disk && !starts_object && self.place.is_taken(missing).await? {
            (self.objects, self.cursor) = Default::default();
            return Ok(None);
        }
        (self.position, self.cursor) = resume.unwrap_or((end, self.cursor.clone()));
        Ok(Some(Gap { positions: missing..self.position, object, remains }))
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.place.storage.location())
    }
}

impl std::fmt::Display for Gap {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.positions.start.0, self.positions.end.0 - 1) {
            (first, last) if first == last => write!(out, "frame {first} is missing or unreadable"),
            (first, last) => write!(out, "frames {first} to {last} are missing or unreadable"),
        }
    }
}

/// Those that hold frames from `start` on.
async fn list_objects(place: &LogPlace, start: Position) -> Result<Vec<Object>> {
    // In a bucket an object holds one frame; on a disk `start` may lie inside a segment.
    let least = if place.storage.disk().is_some() { 0 } else { start.0 };
    let folder = place.folder.clone();
    let listed =
        persist(&place.env, &place.storage, move |storage| list_numbered_from(storage, &folder, least)).await?;
    let skipped = listed.partition_point(|(first, _)| *first <= start.0).saturating_sub(1);
    let object = |&(first, size_bytes): &(u64, u64)| Object { first: Position(first), size_bytes, contents: None };
    Ok(listed[skipped..].iter().map(object).collect())
}

pub(super) fn read_durable(storage: &dyn Storage, name: &str, size_bytes: u64) -> Result<Bytes> {
    // After a kill the page cache may hold frames that a power cut would still take away.
    storage.disk().map_or(Ok(()), |disk| disk.sync(name))?;
    match storage.read(name) {
        Err(Error::Corrupt { .. }) => read_around_damage(&*storage.open(name), 0, size_bytes as usize),
        contents => Ok(contents?.unwrap_or_default()),
    }
}
