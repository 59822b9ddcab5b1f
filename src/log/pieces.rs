//! Divides the bytes of a log's object into frames, and what lies where a frame should.

use bytes::{Buf, Bytes};

use super::{
    Frame,
    frame::{HEADER_LEN, Header, MAGIC},
};

/// The least that a disk writes whole or not at all.
const SECTOR_BYTES: usize = 512;
/// A process that is killed in a write may leave any start of it.
const CUT_SHORT: [u8; 8] = [0; 8];

#[derive(Clone, Debug)]
pub enum Piece {
    Intact(Frame),
    Broken(Broken),
}

/// A frame whose payload fails its checksum, or the bytes up to the next intact header.
#[derive(Clone, Debug)]
pub struct Broken {
    pub header: Option<Header>,
    pub bytes: Bytes,
    /// Whether a crash could have left it. Segments are never reused, so what a crash fails to write is absent or
    /// zero, by whole sectors or to the frame's end. Any other flaw is damage.
    pub may_be_torn: bool,
}

impl Piece {
    pub fn header(&self) -> Option<Header> {
        match self {
            Self::Intact(frame) => Some(frame.header),
            Self::Broken(broken) => broken.header,
        }
    }
}

impl Broken {
    /// Whether it is only the zeros that are laid down ahead of a segment's frames.
    pub fn is_blank(&self) -> bool {
        is_zero(&self.bytes)
    }

    /// What its records seem to be. They are good for a message, and for nothing else.
    pub fn unchecked_records(&self) -> impl Iterator<Item = &[u8]> {
        super::frame::records(self.bytes.get(HEADER_LEN..).unwrap_or_default()).filter(|record| !record.is_empty())
    }
}

/// Gives each piece with its offset.
#[derive(Clone, Default)]
pub struct Pieces {
    rest: Bytes,
    offset: usize,
    /// The log's id, which is otherwise taken from the first intact header.
    log: Option<u64>,
}

impl Pieces {
    pub fn new(object: Bytes, log: Option<u64>) -> Self {
        Self { rest: object, offset: 0, log }
    }

    fn header_at(&self, at: usize) -> Option<(Header, usize, u32)> {
        Header::parse(&self.rest[at..]).filter(|(header, ..)| self.log.is_none_or(|log| log == header.log))
    }

    fn take_broken(&self) -> Broken {
        let (header, len, judged_len) = match self.header_at(0) {
            Some((header, payload_len, _)) => (Some(header), HEADER_LEN + payload_len, Some(HEADER_LEN + payload_len)),
            None => match memchr::memmem::find_iter(&self.rest, MAGIC).find(|at| self.header_at(*at).is_some()) {
                Some(next) => (None, next, Some(next)),
                // What follows the last frame, and is nothing like another, holds no write.
                None => (None, self.rest.len(), Header::is_resembled_by(&self.rest, self.log).then_some(HEADER_LEN)),
            },
        };
        let may_be_torn = judged_len.and_then(|len| self.rest.get(..len)).is_none_or(|frame| {
            let (first, others) = frame.split_at(frame.len().min(SECTOR_BYTES - self.offset % SECTOR_BYTES));
            frame.ends_with(&CUT_SHORT) || is_zero(first) || others.chunks(SECTOR_BYTES).any(is_zero)
        });
        Broken { header, bytes: self.rest.slice(..len.min(self.rest.len())), may_be_torn }
    }
}

impl Iterator for Pieces {
    type Item = (usize, Piece);

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let (len, piece) =
            match Frame::parse(&self.rest).filter(|frame| self.log.is_none_or(|log| log == frame.header.log)) {
                Some(frame) => (frame.byte_len(), Piece::Intact(frame)),
                None => {
                    let broken = self.take_broken();
                    (broken.bytes.len(), Piece::Broken(broken))
                }
            };
        self.log = self.log.or(piece.header().map(|header| header.log));
        self.rest.advance(len);
        self.offset += len;
        Some((self.offset - len, piece))
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}
