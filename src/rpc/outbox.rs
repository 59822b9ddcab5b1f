//! Replies that wait to be written. HBase's `ServerCall` defines the format:
//!
//! ```text
//! response = | len: i32 | varint | ResponseHeader | varint | message | cell block |
//! ```
//!
//! Nothing follows a header that holds an exception. Small parts are copied together, and large ones are written
//! from where the handler built them.

use std::{collections::VecDeque, io::IoSlice};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use hbase_protos as pb;
use prost::{Message, encoding::encode_varint, length_delimiter_len};

use super::{Exception, Reply};
use crate::error::Error;

const MAX_COPY_BYTES: usize = 16 << 10;
/// What the length field can say, less room for the header.
const MAX_REPLY_BYTES: usize = i32::MAX as usize - 64;

#[derive(Default)]
pub struct Outbox {
    /// None is empty. They go out before `tail`.
    parts: VecDeque<Bytes>,
    parts_bytes: usize,
    tail: BytesMut,
}

impl Outbox {
    pub fn push_reply(&mut self, call_id: u32, Reply { message, cells }: Reply) {
        let len = length_delimiter_len(message.len()) + message.len() + cells.len();
        if len > MAX_REPLY_BYTES {
            let error =
                Error::Invalid(format!("The reply of {len} bytes exceeds the limit of {MAX_REPLY_BYTES} bytes"));
            return self.push_exception(call_id, &(&error).into());
        }
        let cell_block_meta = (!cells.is_empty()).then_some(pb::CellBlockMeta { length: Some(cells.len() as u32) });
        self.push_header(&pb::ResponseHeader { call_id: Some(call_id), exception: None, cell_block_meta }, len);
        encode_varint(message.len() as u64, &mut self.tail);
        self.push_part(message);
        self.push_part(cells);
    }

    pub fn push_exception(&mut self, call_id: u32, exception: &Exception) {
        let exception = Some(exception.to_response());
        self.push_header(&pb::ResponseHeader { call_id: Some(call_id), exception, cell_block_meta: None }, 0);
    }

    fn push_header(&mut self, header: &pb::ResponseHeader, body_len: usize) {
        let header_len = header.encoded_len();
        self.tail.put_u32((length_delimiter_len(header_len) + header_len + body_len) as u32);
        encode_varint(header_len as u64, &mut self.tail);
        header.encode_raw(&mut self.tail);
    }

    fn push_part(&mut self, mut part: Vec<u8>) {
        if part.len() <= MAX_COPY_BYTES {
            return self.tail.extend_from_slice(&part);
        }
        // The budget counts lengths, so a part must not hold much more than that.
        if part.capacity() / 4 > part.len() {
            part.shrink_to_fit();
        }
        self.parts_bytes += self.tail.len() + part.len();
        if !self.tail.is_empty() {
            self.parts.push_back(self.tail.split().freeze());
        }
        self.parts.push_back(part.into());
    }
}

impl Buf for Outbox {
    fn remaining(&self) -> usize {
        self.parts_bytes + self.tail.len()
    }

    fn chunk(&self) -> &[u8] {
        self.parts.front().map_or(&self.tail, |part| part)
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let chunks = self.parts.iter().map(|part| &part[..]).chain([&self.tail[..]]).filter(|chunk| !chunk.is_empty());
        slices.iter_mut().zip(chunks).fold(0, |count, (slice, chunk)| {
            *slice = IoSlice::new(chunk);
            count + 1
        })
    }

    fn advance(&mut self, mut len: usize) {
        self.parts_bytes -= len.min(self.parts_bytes);
        while let Some(part) = self.parts.front_mut() {
            if len < part.len() {
                return part.advance(len);
            }
            len -= part.len();
            self.parts.pop_front();
        }
        self.tail.advance(len);
    }
}
