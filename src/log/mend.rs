//! Closes a log's gaps with frames that hold nothing, so that the frames after them are read again.

use std::ops::Range;

use super::{
    LogPlace, Piece, Pieces, Position,
    frame::{HEADER_LEN, Header, VERSION, push_record},
    reader::read_durable,
};
use crate::{error::Result, storage::list_numbered};

impl LogPlace {
    /// `gaps` are in order, and each follows an intact frame. Each object is replaced whole, so a crash leaves some
    /// gaps closed and the others as they were. It waits for storage.
    pub fn mend(&self, gaps: &[Range<Position>]) -> Result<()> {
        let mut missing = gaps.iter().flat_map(|gap| gap.start.0..gap.end.0).map(Position).peekable();
        if self.storage.disk().is_none() {
            return missing.try_for_each(|at| self.storage.replace(&self.object(at), self.filler(at).into()));
        }
        let segments = list_numbered(&*self.storage, &self.folder)?;
        for (index, &(first, size_bytes)) in segments.iter().enumerate() {
            let end = Position(segments.get(index + 1).map_or(u64::MAX, |(next, _)| *next));
            if missing.peek().is_none_or(|position| *position >= end) {
                continue;
            }
            let (name, mut mended, mut filled) = (self.object(Position(first)), Vec::new(), None);
            let old = read_durable(&*self.storage, &name, size_bytes)?;
            for (offset, piece) in Pieces::new(old.clone(), Some(self.id)) {
                let Piece::Intact(frame) = piece else { continue };
                while let Some(position) = missing.next_if(|position| *position <= frame.position() && *position < end)
                {
                    mended.extend(self.filler(position));
                    filled = Some(position);
                }
                if filled < Some(frame.position()) {
                    mended.extend_from_slice(&old[offset..][..frame.byte_len()]);
                }
            }
            while let Some(position) = missing.next_if(|position| *position < end) {
                mended.extend(self.filler(position));
            }
            self.storage.replace(&name, mended.into())?;
        }
        Ok(())
    }

    /// It has one empty record, since a frame without any is a marker.
    fn filler(&self, position: Position) -> Vec<u8> {
        let mut frame = vec![0; HEADER_LEN];
        push_record(&mut frame, |_| ());
        Header { version: VERSION, log: self.id, writer: 0, position, durable: position }.seal(&mut frame);
        frame
    }
}
