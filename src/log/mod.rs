//! An ordered, checksummed log of records. The catalog is one, and each start of the server writes another, its WAL.
//!
//! Records that wait together share a frame, and frames are numbered by position. An object is named after the
//! position of its first frame: on a disk it is a segment of many frames, in a bucket it is one frame. Frames are
//! acknowledged in order, so a log ends at its first missing frame, whatever lies beyond.
//!
//! In a bucket a new owner fences the log by creating an empty frame, a marker, in its first free position. The old
//! owner can then never acknowledge that position or any later one. Markers are never deleted, or a stalled owner
//! could wake, create the object again and see success.

mod frame;
mod mend;
mod pieces;
mod reader;
mod sink;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::Arc;

pub use frame::{Frame, Header, Records, VERSION};
pub use pieces::{Broken, Piece, Pieces};
pub use reader::{Gap, LogReader, Step};
pub use writer::{Log, LogOptions, Ticket};

use crate::{
    env::Env,
    error::Result,
    storage::{Storage, list_numbered, list_numbered_from, numbered, persist},
};

const MARKER_BYTES: u64 = frame::HEADER_LEN as u64;

/// The number of a frame in its log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

impl Position {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Where a log is kept.
#[derive(Clone)]
pub struct LogPlace {
    pub env: Env,
    pub storage: Arc<dyn Storage>,
    pub folder: String,
    /// Named by every frame. A WAL's is random, so that nothing a client stores in it can pass for one of its frames.
    pub id: u64,
}

impl LogPlace {
    fn object(&self, first: Position) -> String {
        numbered(&self.folder, first.0)
    }

    /// What a frame costs to replay, beside its bytes. A request to a bucket takes about as long as reading 64 KiB.
    pub fn frame_weight(&self) -> u64 {
        if self.storage.disk().is_some() { 0 } else { 64 << 10 }
    }

    /// Whether an object starts at `position`: in a bucket, whether anyone has written that frame.
    pub async fn is_taken(&self, position: Position) -> Result<bool> {
        let (storage, name) = (self.storage.clone(), self.object(position));
        Ok(self.env.blocking(move || storage.read(&name)).await?.is_some())
    }

    /// Ends a log in a bucket for good, reading little of it. Its frames from `floor` on must not have been deleted.
    pub async fn fence(&self, floor: Position) -> Result<()> {
        let folder = self.folder.clone();
        let list = move |storage: &dyn Storage| list_numbered_from(storage, &folder, floor.0);
        let listed = persist(&self.env, &self.storage, list).await?.into_iter().zip(floor.0..);
        let frames = listed.take_while(|((first, size), position)| first == position && *size != MARKER_BYTES).count();
        let mut reader = LogReader::open(self.clone(), Position(floor.0 + frames as u64)).await?;
        while reader.next_or_fence().await?.is_some_and(|frame| !frame.is_marker()) {}
        Ok(())
    }

    /// Deletes the objects that hold only frames before `floor`, or with `None` the whole log. Markers stay.
    pub async fn delete_before(&self, floor: Option<Position>) -> Result<()> {
        let (storage, folder) = (self.storage.clone(), self.folder.clone());
        let delete = move || {
            let objects = list_numbered(&*storage, &folder)?;
            let needed = |floor: Position| objects.partition_point(|(first, _)| *first <= floor.0).saturating_sub(1);
            let old = &objects[..floor.map_or(objects.len(), needed)];
            let is_marker = |size: u64| storage.disk().is_none() && size == MARKER_BYTES;
            let mut names: Vec<_> =
                old.iter().filter(|(_, size)| !is_marker(*size)).map(|(first, _)| numbered(&folder, *first)).collect();
            if floor.is_none() && storage.disk().is_some() {
                names.push(folder);
            }
            storage.delete(&names)
        };
        self.env.blocking(delete).await
    }
}
