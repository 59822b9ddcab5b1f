//! A client's bytes as a series of events, with no I/O. HBase's `ServerRpcConnection` defines the format:
//!
//! ```text
//! connection = | "HBas" | version: 0 | auth: u8 | len: i32 | ConnectionHeader | request ... |
//! request    = | len: i32 | varint | RequestHeader | varint | parameter | cell block |
//! ```
//!
//! Two other preambles may stand in for the first six bytes, and a length of -1 is a ping, with no body or answer.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use hbase_protos as pb;
use prost::Message;

use super::{
    Call, Codec, Compressor, Exception, Peer, Service,
    inbox::{CHUNK_BYTES, Inbox, PREFIX_LEN},
};
use crate::{cell::Escaped, error::Error};

/// The call id of an answer to the connection itself.
pub const NO_CALL: u32 = u32::MAX;

const PING: u32 = u32::MAX;
const AUTH_SIMPLE: u8 = 0x50;
const AUTH_KERBEROS: u8 = 0x51;
const AUTH_TOKEN: u8 = 0x52;
/// SASL's status "success", then -88 in place of a token's length.
const SWITCH_TO_SIMPLE_AUTH: &[u8] = b"\0\0\0\0\xFF\xFF\xFF\xA8";
/// For each frame before the first request.
const MAX_HEADER_BYTES: usize = CHUNK_BYTES - PREFIX_LEN;
const MAX_METHOD_LEN: usize = 256;
/// The name is only ever shown, so a longer one is cut.
const MAX_USER_CHARS: usize = 256;

#[derive(Debug)]
pub enum Event {
    Request(Request),
    /// Answer with this exception.
    Refusal(u32, Exception),
    /// Answer with the cluster's id.
    Registry,
    /// Send these bytes as they are.
    Unframed(&'static [u8]),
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

enum State {
    Preamble,
    /// The client sends its first SASL token without waiting to hear that we want none.
    SaslToken,
    Header,
    Requests(Arc<Peer>, Option<Compressor>),
    Closed,
}

pub struct Decoder {
    state: State,
    inbox: Inbox,
    max_request_bytes: usize,
    /// The client's, for the logs.
    address: String,
}

impl Decoder {
    pub fn new(max_request_bytes: usize) -> Self {
        Self { state: State::Preamble, inbox: Inbox::default(), max_request_bytes, address: String::new() }
    }

    pub(super) fn for_client(self, address: Option<SocketAddr>) -> Self {
        Self { address: address.map(|address| address.to_string()).unwrap_or_default(), ..self }
    }

    /// Where to put more bytes, within its capacity, once [`next`](Self::next) has returned `None`.
    pub fn space(&mut self) -> &mut BytesMut {
        self.inbox.space()
    }

    /// `None` if more bytes are needed, or the decoder is closed.
    pub fn next(&mut self, memory: Memory) -> Option<Event> {
        loop {
            match &self.state {
                State::Closed => return None,
                State::Preamble => {
                    let preamble = *self.inbox.peek().first_chunk()?;
                    if let Some(event) = self.preamble(preamble) {
                        return Some(event);
                    }
                }
                _ if self.inbox.frame_len()? == PING => self.inbox.skip(PREFIX_LEN),
                State::SaslToken | State::Header if self.inbox.frame_len()? as usize > MAX_HEADER_BYTES => {
                    return Some(self.fatal(format!("The connection header exceeds {MAX_HEADER_BYTES} bytes")));
                }
                State::SaslToken => {
                    self.inbox.take_frame()?;
                    self.state = State::Header;
                }
                State::Header => match connection_header(self.inbox.take_frame()?, &self.address) {
                    Ok(state) => self.state = state,
                    Err(message) => return Some(self.fatal(message)),
                },
                State::Requests(peer, compressor) => {
                    let (peer, compressor) = (Arc::clone(peer), *compressor);
                    return self.request(peer, compressor, memory);
                }
            }
        }
    }

    /// Ignores all further input.
    pub fn close(&mut self) {
        self.state = State::Closed;
        self.inbox = Inbox::default();
    }

    /// Whether the connection should end once its calls are answered.
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    /// Whether the client owes us the rest of a handshake or frame.
    pub(super) fn is_midway(&self) -> bool {
        !matches!(self.state, State::Requests(..) | State::Closed) || !self.inbox.is_empty()
    }

    pub(super) fn large_bytes(&self) -> usize {
        self.inbox.large_bytes()
    }

    pub(super) fn trim(&mut self) {
        self.inbox.trim();
    }

    fn preamble(&mut self, preamble: [u8; 6]) -> Option<Event> {
        self.inbox.skip(preamble.len());
        Some(match &preamble {
            [b'H', b'B', b'a', b's', 0, AUTH_SIMPLE] => {
                self.state = State::Header;
                return None;
            }
            [b'H', b'B', b'a', b's', 0, AUTH_KERBEROS | AUTH_TOKEN] => {
                self.state = State::SaslToken;
                Event::Unframed(SWITCH_TO_SIMPLE_AUTH)
            }
            [b'H', b'B', b'a', b's', 0, auth] => self.end(
                NO_CALL,
                Exception::hbase("ipc.BadAuthException", format!("Unknown authentication method {auth}"), true),
            ),
            [b'H', b'B', b'a', b's', version, _] => self.end(
                NO_CALL,
                Exception::hbase(
                    "ipc.WrongVersionException",
                    format!("The RPC version must be 0, not {version}"),
                    true,
                ),
            ),
            b"Regist" => {
                self.close();
                Event::Registry
            }
            b"Securi" => Event::Refusal(
                NO_CALL,
                Exception::hbase("ipc.SecurityNotEnabledException", "This server uses simple authentication", false),
            ),
            // Clients look for the start of this text.
            _ => self.fatal(format!("Expected HEADER=HBas but received HEADER={}", Escaped(&preamble[..4]))),
        })
    }

    fn request(&mut self, peer: Arc<Peer>, compressor: Option<Compressor>, memory: Memory) -> Option<Event> {
        let frame_bytes = self.inbox.frame_len()? as usize;
        if frame_bytes > self.max_request_bytes {
            let limit = self.max_request_bytes;
            let message = format!("The request of {frame_bytes} bytes exceeds the limit of {limit} bytes");
            let call_id = self.unfinished_call_id()?;
            return Some(self.end(call_id, Exception::request_too_big(&peer, message)));
        }
        let Some(mut frame) = self.inbox.take_frame() else {
            return (memory == Memory::Spent && self.inbox.must_grow()).then(|| self.skip_request(frame_bytes));
        };
        let Some(header) = take_delimited(&mut frame).and_then(|bytes| pb::RequestHeader::decode(&*bytes).ok()) else {
            return Some(self.fatal("Malformed request header".into()));
        };
        let call_id = header.call_id();
        Some(match call(peer, header, frame) {
            Ok(call) => Event::Request(Request { call_id, call, compressor, frame_bytes }),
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

    /// Older Java clients show their callers the message of this exact class, but not that of a subclass.
    fn fatal(&mut self, message: String) -> Event {
        self.end(NO_CALL, Exception::hbase("ipc.FatalConnectionException", message, true))
    }

    fn end(&mut self, call_id: u32, exception: Exception) -> Event {
        self.close();
        Event::Refusal(call_id, exception)
    }
}

fn connection_header(frame: Bytes, address: &str) -> Result<State, String> {
    let header =
        pb::ConnectionHeader::decode(frame).map_err(|cause| format!("Malformed connection header: {cause}"))?;
    let unknown = |what, name: &str| format!("Grampus does not implement the {what} '{}'", Escaped(name.as_bytes()));
    let service = match header.service_name() {
        "ClientService" => Service::Client,
        "AdminService" => Service::Admin,
        "MasterService" => Service::Master,
        "ClientMetaService" => Service::ClientMeta,
        "HbckService" => Service::Hbck,
        "LockService" => Service::Lock,
        other => return Err(unknown("service", other)),
    };
    let codec = match header.cell_block_codec_class() {
        "" => None,
        "org.apache.hadoop.hbase.codec.KeyValueCodec" => Some(Codec::KeyValue),
        "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags" => Some(Codec::KeyValueWithTags),
        other => return Err(unknown("cell block codec", other)),
    };
    let compressor = match (codec, header.cell_block_compressor_class()) {
        (None, _) | (_, "") => None,
        (_, class) => Some(Compressor::from_class(class).ok_or_else(|| unknown("cell block compressor", class))?),
    };
    let version = header.version_info.as_ref().and_then(version);
    let user = header.user_info.iter().flat_map(|info| info.effective_user.chars()).take(MAX_USER_CHARS).collect();
    let peer =
        Peer { service, codec, version, user, proof: crate::security::Proof::Claim, address: address.to_owned() };
    Ok(State::Requests(Arc::new(peer), compressor))
}

/// Clients before 1.3 give only the text.
fn version(info: &pb::VersionInfo) -> Option<(u32, u32)> {
    info.version_major.zip(info.version_minor).or_else(|| {
        let mut numbers = info.version.split(['.', '-']).map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next().unwrap_or(Some(0))?))
    })
}

fn call(peer: Arc<Peer>, header: pb::RequestHeader, mut body: Bytes) -> Result<Call, &'static str> {
    if !header.request_param() {
        return Err("it has no parameter");
    }
    let method = header.method_name.unwrap_or_default();
    if method.len() > MAX_METHOD_LEN {
        return Err("its method name is too long");
    }
    let parameter = take_delimited(&mut body).ok_or("its parameter runs past its end")?;
    let cells = match header.cell_block_meta.map_or(0, |meta| meta.length() as usize) {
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
