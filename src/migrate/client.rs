//! As much of an RPC client as [`METHOD`] needs. The bytes are drawn in `rpc::decoder`.

use std::{io, time::Duration};

use bytes::{BufMut, Bytes};
use hbase_protos as pb;
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::{Ask, METHOD, Status};
use crate::error::{Error, Result};

/// Version 0, and no authentication.
const PREAMBLE: &[u8] = b"HBas\0\x50";
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: u32 = 64 << 20;

pub struct Client {
    address: String,
    stream: Option<TcpStream>,
}

impl Client {
    /// `address` is `host:port`. It connects when it is first used.
    pub fn new(address: String) -> Self {
        Self { address, stream: None }
    }

    pub async fn ask(&mut self, ask: Ask) -> Result<Status> {
        let reply = timeout(PATIENCE, self.exchange(&ask)).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()));
        let failed = |cause: &dyn ToString| Error::storage("talk to Grampus at", &self.address, cause.to_string());
        let mut reply = reply.map_err(|cause| failed(&cause))?;
        let header = pb::ResponseHeader::decode_length_delimited(&mut reply).map_err(|cause| failed(&cause))?;
        match header.exception {
            // The message follows the name of a Java class.
            Some(exception) => {
                let line = exception.stack_trace().lines().next().unwrap_or_default();
                Err(Error::Invalid(line.split_once(": ").map_or(line, |(_, message)| message).to_owned()))
            }
            None => Status::decode_length_delimited(reply).map_err(|cause| failed(&cause)),
        }
    }

    async fn exchange(&mut self, ask: &Ask) -> io::Result<Bytes> {
        let mut out = Vec::new();
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => {
                let header = pb::ConnectionHeader { service_name: Some("MasterService".into()), ..Default::default() };
                out.put_slice(PREAMBLE);
                put_frame(&mut out, &header.encode_to_vec());
                none.insert(TcpStream::connect(&self.address).await?)
            }
        };
        // Calls go one at a time, so they can share an id.
        let (call_id, method_name, request_param) = (Some(0), Some(METHOD.into()), Some(true));
        let header = pb::RequestHeader { call_id, method_name, request_param, ..Default::default() };
        put_frame(&mut out, &[header.encode_length_delimited_to_vec(), ask.encode_length_delimited_to_vec()].concat());
        stream.write_all(&out).await?;
        let len = stream.read_u32().await?;
        if len > MAX_REPLY_BYTES {
            return Err(io::Error::other("that is not an RPC port"));
        }
        let mut reply = vec![0; len as usize];
        stream.read_exact(&mut reply).await?;
        Ok(reply.into())
    }
}

fn put_frame(out: &mut Vec<u8>, frame: &[u8]) {
    out.put_u32(frame.len() as u32);
    out.put_slice(frame);
}
