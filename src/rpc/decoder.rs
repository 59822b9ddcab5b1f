//! A client's requests as a series of events, with no I/O. HBase's `ServerRpcConnection` defines the format:
//!
//! ```text
//! request = | len: i32 | varint | RequestHeader | varint | parameter | cell block |
//! ```
//!
//! A length of -1 is a ping, with no body or answer.

use std::{sync::Arc, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use hbase_protos as pb;
use prost::Message;

use super::{
    Call, Compressor, Exception, Header, Peer,
    inbox::{CHUNK_BYTES, Inbox, PREFIX_LEN},
};
use crate::error::Error;

/// The call id of an answer to the connection itself.
pub const NO_CALL: u32 = u32::MAX;

pub const PING: u32 = u32::MAX;
const MAX_METHOD_LEN: usize = 256;

#[derive(Debug)]
pub enum Event {
    Request(Request),
    /// Answer with this exception.
    Refusal(u32, Exception),
}

#[derive(Debug)]
pub struct Request {
    pub call_id: u32,
    /// Its cells are still compressed.
    pub call: Call,
    pub compressor: Option<Compressor>,
    pub frame_bytes: usize,
}

/// Whether the server can spare more memory for a large request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Available,
    Spent,
}

pub struct Decoder {
    peer: Arc<Peer>,
    compressor: Option<Compressor>,
    inbox: Inbox,
    max_request_bytes: usize,
    is_closed: bool,
}

impl Decoder {
    pub fn new(Header { peer, compressor, .. }: Header, max_request_bytes: usize) -> Self {
        Self { peer: peer.into(), compressor, inbox: Inbox::default(), max_request_bytes, is_closed: false }
    }

    pub(super) fn peer(&self) -> &Peer {
        &self.peer
    }

    /// Where to put more bytes, within its capacity, once [`next`](Self::next) has returned `None`.
    pub fn space(&mut self) -> &mut BytesMut {
        self.inbox.space()
    }

    /// `None` if more bytes are needed, or the decoder is closed.
    pub fn next(&mut self, memory: Memory) -> Option<Event> {
        while self.inbox.frame_len().filter(|_| !self.is_closed)? == PING {
            self.inbox.skip(PREFIX_LEN);
        }
        self.request(memory)
    }

    /// Ignores all further input.
    pub fn close(&mut self) {
        self.is_closed = true;
        self.inbox = Inbox::default();
    }

    /// Whether the connection should end once its calls are answered.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Whether the client owes us the rest of a frame.
    pub(super) fn is_midway(&self) -> bool {
        !self.inbox.is_empty()
    }

    pub(super) fn large_bytes(&self) -> usize {
        self.inbox.large_bytes()
    }

    pub(super) fn trim(&mut self) {
        self.inbox.trim();
    }

    fn request(&mut self, memory: Memory) -> Option<Event> {
        let frame_bytes = self.inbox.frame_len()? as usize;
        if frame_bytes > self.max_request_bytes {
            let limit = self.max_request_bytes;
            let message = format!("The request of {frame_bytes} bytes exceeds the limit of {limit} bytes");
            let call_id = self.unfinished_call_id()?;
            return Some(self.end(call_id, Exception::request_too_big(&self.peer, message)));
        }
        let Some(mut frame) = self.inbox.take_frame() else {
            return (memory == Memory::Spent && self.inbox.must_grow()).then(|| self.skip_request(frame_bytes));
        };
        let Some(header) = take_delimited(&mut frame).and_then(|bytes| pb::RequestHeader::decode(&*bytes).ok()) else {
            return Some(self.end(NO_CALL, Exception::fatal("Malformed request header".into())));
        };
        let call_id = header.call_id();
        Some(match call(self.peer.clone(), header, frame) {
            Ok(call) => Event::Request(Request { call_id, call, compressor: self.compressor, frame_bytes }),
            Err(fault) => Event::Refusal(call_id, (&Error::Invalid(format!("Malformed request: {fault}"))).into()),
        })
    }

    fn skip_request(&mut self, frame_bytes: usize) -> Event {
        match self.unfinished_call_id() {
            Some(call_id) if call_id != NO_CALL => {
                self.inbox.skip(PREFIX_LEN + frame_bytes);
                Event::Refusal(call_id, Exception::out_of_memory())
            }
            _ => self.end(NO_CALL, Exception::out_of_memory()),
        }
    }

    /// The id in a frame that will not be read to its end: `None` until it arrives, and [`NO_CALL`] if the frame's
    /// first chunk holds no whole header.
    fn unfinished_call_id(&mut self) -> Option<u32> {
        let arrived = self.inbox.peek();
        let mut rest = &arrived[PREFIX_LEN..];
        match prost::decode_length_delimiter(&mut rest).ok().and_then(|len| rest.get(..len)) {
            Some(header) => Some(pb::RequestHeader::decode(header).map_or(NO_CALL, |header| header.call_id())),
            None => (arrived.len() >= CHUNK_BYTES).then_some(NO_CALL),
        }
    }

    fn end(&mut self, call_id: u32, exception: Exception) -> Event {
        self.close();
        Event::Refusal(call_id, exception)
    }
}

impl Exception {
    /// Older Java clients show their callers the message of this exact class, but not that of a subclass.
    pub(super) fn fatal(message: String) -> Self {
        Self::hbase("ipc.FatalConnectionException", message, true)
    }
}

fn call(peer: Arc<Peer>, header: pb::RequestHeader, mut body: Bytes) -> Result<Call, &'static str> {
    if !header.request_param() {
        return Err("it has no parameter");
    }
    let method = header.method_name.unwrap_or_default();
    if method.len() > MAX_METHOD_LEN {
        return Err("its method name is too long");
    }
    let cells_len = header.cell_block_meta.map_or(0, |meta| meta.length() as usize);
    let len = prost::decode_length_delimiter(&mut body).ok();
    // Python's hbase-driver overstates every length above 127, and HBase then reads to the frame's end.
    let len = len.filter(|len| *len <= body.len() || cells_len == 0).ok_or("its parameter runs past its end")?;
    let parameter = body.split_to(len.min(body.len()));
    let cells = match cells_len {
        0 => Bytes::new(),
        _ if peer.codec.is_none() => return Err("it has a cell block, but its connection named no codec"),
        len if len > body.len() => return Err("its cell block runs past its end"),
        len => body.split_to(len),
    };
    let timeout = header.timeout.filter(|&ms| ms > 0).map(|ms| Duration::from_millis(ms.into()));
    Ok(Call { peer, method, parameter, cells, timeout })
}

fn take_delimited(bytes: &mut Bytes) -> Option<Bytes> {
    let len = prost::decode_length_delimiter(&mut *bytes).ok()?;
    (len <= bytes.remaining()).then(|| bytes.split_to(len))
}
