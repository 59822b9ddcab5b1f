//! The calling side of a connection, with any number of calls in flight. `decoder` and `outbox` draw the bytes.
//!
//! Requests are written only once the answers that have arrived are used up, so that many share a system call.

use std::{future::poll_fn, io, pin::Pin, task::Poll};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use hbase_protos as pb;
use prost::{Message, encoding::encode_varint, length_delimiter_len};
use tokio::io::AsyncWrite;

use super::{
    Gate,
    decoder::NO_CALL,
    handshake::{NODE_PREAMBLE, SIMPLE_PREAMBLE},
    inbox::Inbox,
    sasl,
    stream::Stream,
};
use crate::security::own_user;

const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
/// Above HBase's largest result, and below what the first letters of a text protocol spell.
const MAX_REPLY_BYTES: u32 = 256 << 20;

pub struct Client {
    stream: Stream,
    inbox: Inbox,
    unsent: BytesMut,
    /// That of the next request. It is kept for its method name's buffer.
    header: pb::RequestHeader,
}

#[derive(Debug)]
pub struct Answer {
    pub call_id: u32,
    pub outcome: Result<Response, RemoteError>,
}

#[derive(Debug)]
pub struct Response {
    /// The encoded response message.
    pub message: Bytes,
    /// The cell block, not yet checked.
    pub cells: Bytes,
}

/// The exception with which a server answered.
#[derive(Debug, thiserror::Error)]
#[error("{class}: {message}")]
pub struct RemoteError {
    pub class: String,
    pub message: String,
}

impl Client {
    /// As this process's user. `address` is `host:port`, and `service` such as `ClientService`.
    pub async fn connect(address: &str, service: &str) -> io::Result<Self> {
        Ok(Self::new(Stream::connect(address, None).await?, SIMPLE_PREAMBLE, service))
    }

    /// Each side shows the other that it holds the storage's secret.
    pub async fn connect_as_node(Gate { policy, secret }: &Gate, address: &str, service: &str) -> io::Result<Self> {
        let token = secret.node_token().await.map_err(io::Error::other)?;
        let mut stream = Stream::connect(address, policy.rpc_tls()).await?;
        let layer = sasl::show_token(&mut stream, NODE_PREAMBLE, &token, policy.protections).await?;
        Ok(Self::new(stream.wrapped(layer, MAX_REPLY_BYTES as usize), b"", service))
    }

    fn new(stream: Stream, preamble: &[u8], service: &str) -> Self {
        // HBase answers a get in a cell block only to a client that names its version.
        let (version, version_major, version_minor) = ("2.6.0".into(), Some(2), Some(6));
        let header = pb::ConnectionHeader {
            user_info: Some(pb::UserInformation { effective_user: own_user().into(), real_user: None }),
            service_name: Some(service.into()),
            cell_block_codec_class: Some(CODEC.into()),
            version_info: Some(pb::VersionInfo { version, version_major, version_minor, ..Default::default() }),
            ..Default::default()
        };
        let mut unsent = BytesMut::from(preamble);
        unsent.put_u32(header.encoded_len() as u32);
        header.encode_raw(&mut unsent);
        let header = pb::RequestHeader { call_id: Some(0), request_param: Some(true), ..Default::default() };
        Self { stream, inbox: Inbox::default(), unsent, header }
    }

    /// Queues a call, which [`receive`](Self::receive) will write, and returns its id.
    pub fn send(&mut self, method: &str, request: &impl Message, cells: &[u8]) -> u32 {
        method.clone_into(self.header.method_name.get_or_insert_default());
        self.header.cell_block_meta =
            (!cells.is_empty()).then_some(pb::CellBlockMeta { length: Some(cells.len() as u32) });
        let (header_len, request_len) = (self.header.encoded_len(), request.encoded_len());
        let len = length_delimiter_len(header_len) + header_len + length_delimiter_len(request_len) + request_len;
        self.unsent.put_u32(u32::try_from(len + cells.len()).expect("a request of under 4 GiB"));
        encode_varint(header_len as u64, &mut self.unsent);
        self.header.encode_raw(&mut self.unsent);
        encode_varint(request_len as u64, &mut self.unsent);
        request.encode_raw(&mut self.unsent);
        self.unsent.extend_from_slice(cells);

        // Java reads an id as signed, and keeps the negative ones for the connection itself.
        let call_id = self.header.call_id();
        self.header.call_id = Some((call_id + 1) & i32::MAX as u32);
        call_id
    }

    /// The next answer, to any call. It may be cancelled without loss. After an error the connection is of no use.
    pub async fn receive(&mut self) -> io::Result<Answer> {
        loop {
            if self.inbox.frame_len().is_some_and(|len| len > MAX_REPLY_BYTES) {
                return Err(io::Error::other("that is not an RPC port"));
            }
            if let Some(frame) = self.inbox.take_frame() {
                return decode(frame);
            }
            // Reading goes on while a write waits, as a server whose replies are not read stops reading too.
            let read = poll_fn(|context| {
                let mut stream = Pin::new(&mut self.stream);
                while !self.unsent.is_empty()
                    && let Poll::Ready(len) = stream.as_mut().poll_write(context, &self.unsent)?
                {
                    self.unsent.advance(len);
                }
                let _ = stream.poll_flush(context)?;
                self.stream.poll_receive(context, || self.inbox.space())
            });
            if read.await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection"));
            }
        }
    }
}

fn decode(mut frame: Bytes) -> io::Result<Answer> {
    let header = pb::ResponseHeader::decode_length_delimited(&mut frame)?;
    let call_id = header.call_id();
    if let Some(exception) = header.exception {
        // The message follows the name of a Java class.
        let line = exception.stack_trace().lines().next().unwrap_or_default();
        let message = line.split_once(": ").map_or(line, |(_, message)| message).to_owned();
        let error = RemoteError { class: exception.exception_class_name().to_owned(), message };
        return if call_id == NO_CALL {
            Err(io::Error::other(error))
        } else {
            Ok(Answer { call_id, outcome: Err(error) })
        };
    }
    let message_len = prost::decode_length_delimiter(&mut frame)?;
    let cells_len = header.cell_block_meta.map_or(0, |meta| meta.length() as usize);
    if frame.len().checked_sub(message_len) != Some(cells_len) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "the parts of a reply do not add up to its length"));
    }
    Ok(Answer { call_id, outcome: Ok(Response { message: frame.split_to(message_len), cells: frame }) })
}
