//! The frame of a log, format 1 (little-endian):
//!
//! ```text
//! frame   = | "GLOG" | version: u32 | log: u64 | writer: u64 | position: u64 | durable: u64 |
//!           | payload_len: u32 | payload_crc: u32 | header_crc: u32 | payload |
//! payload = | len: u32 | record | ...
//! ```
//!
//! Checksums are CRC-32C. `durable` says that every frame before that position was durable when this one was written,
//! which is how a reader tells damage from a torn tail.

use bytes::{Buf, BufMut, Bytes};

use super::Position;

pub const MAGIC: &[u8; 4] = b"GLOG";
pub const VERSION: u32 = 1;
pub const HEADER_LEN: usize = 52;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    pub log: u64,
    /// Drawn at random by each owner, so that it knows its own frame when it reads one back.
    pub writer: u64,
    pub position: Position,
    pub durable: Position,
}

impl Header {
    /// Fills in the first [`HEADER_LEN`] bytes of `frame`, whose payload follows them.
    pub(super) fn seal(self, frame: &mut [u8]) {
        let (header, payload) = frame.split_at_mut(HEADER_LEN);
        let (fields, crc) = header.split_at_mut(HEADER_LEN - 4);
        let mut out = &mut *fields;
        out.put_slice(MAGIC);
        out.put_u32_le(self.version);
        for field in [self.log, self.writer, self.position.0, self.durable.0] {
            out.put_u64_le(field);
        }
        out.put_u32_le(u32::try_from(payload.len()).expect("requests and frames are bounded"));
        out.put_u32_le(checksum(payload));
        crc.copy_from_slice(&checksum(fields).to_le_bytes());
    }

    /// The intact header that starts `bytes`, with its payload's length and checksum.
    pub(super) fn parse(bytes: &[u8]) -> Option<(Self, usize, u32)> {
        let (fields, crc) = bytes.get(..HEADER_LEN)?.split_last_chunk()?;
        let mut rest = fields.strip_prefix(MAGIC).filter(|_| checksum(fields) == u32::from_le_bytes(*crc))?;
        let header = Self {
            version: rest.get_u32_le(),
            log: rest.get_u64_le(),
            writer: rest.get_u64_le(),
            position: Position(rest.get_u64_le()),
            durable: Position(rest.get_u64_le()),
        };
        Some((header, rest.get_u32_le() as usize, rest.get_u32_le()))
    }

    /// Whether `bytes` start with what is left of a header: its magic, or its log's id.
    pub(super) fn is_resembled_by(bytes: &[u8], log: Option<u64>) -> bool {
        bytes.starts_with(MAGIC) || log.is_some_and(|log| bytes.get(8..16) == Some(&log.to_le_bytes()))
    }
}

/// An intact frame.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(super) header: Header,
    payload: Bytes,
}

impl Frame {
    pub(super) fn parse(bytes: &Bytes) -> Option<Self> {
        let (header, len, crc) = Header::parse(bytes)?;
        let payload = bytes[HEADER_LEN..].get(..len).filter(|payload| checksum(payload) == crc)?;
        Some(Self { header, payload: bytes.slice_ref(payload) })
    }

    /// Checks an object that [`Records::seal`] made.
    pub fn unwrap(object: &Bytes) -> Option<Self> {
        Self::parse(object).filter(|frame| frame.header.version == VERSION && frame.byte_len() == object.len())
    }

    pub fn position(&self) -> Position {
        self.header.position
    }

    pub fn is_marker(&self) -> bool {
        self.payload.is_empty()
    }

    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        records(&self.payload)
    }

    pub fn byte_len(&self) -> usize {
        HEADER_LEN + self.payload.len()
    }
}

/// Records for a frame outside any log: a checksummed, versioned wrapper for a small object.
#[derive(Clone, Default)]
pub struct Records {
    payload: Vec<u8>,
}

impl Records {
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        push_record(&mut self.payload, write);
    }

    pub fn append(&mut self, other: Self) {
        if self.payload.is_empty() { *self = other } else { self.payload.extend_from_slice(&other.payload) }
    }

    pub fn byte_len(&self) -> usize {
        self.payload.len()
    }

    pub fn seal(&self) -> Bytes {
        let mut frame = [&[0; HEADER_LEN], &self.payload[..]].concat();
        Header { version: VERSION, log: 0, writer: 0, position: Position(0), durable: Position(0) }.seal(&mut frame);
        frame.into()
    }
}

pub fn records(mut payload: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, tail) = payload.split_first_chunk()?;
        let record;
        (record, payload) = tail.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(record)
    })
}

pub fn push_record(frame: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = frame.len();
    frame.put_u32_le(0);
    write(frame);
    let len = u32::try_from(frame.len() - start - 4).expect("requests are bounded");
    frame[start..start + 4].copy_from_slice(&len.to_le_bytes());
}

fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}
