//! A client's side of the protocol, and the tests that speak it.

mod client;
mod decoder;
mod handshake;
mod loopback;

use std::sync::Arc;

use bytes::BufMut;
use hbase_protos as pb;
use prost::Message;

use super::Gate;
use crate::{
    env::Env,
    security::{Policy, Secret},
    storage::MemoryDisk,
};

const PREAMBLE: &[u8] = b"HBas\x00\x50";

/// With a secret of its own.
fn gate(policy: Policy) -> Arc<Gate> {
    Arc::new(Gate { policy: policy.into(), secret: Secret::new(Env::system(), Arc::new(MemoryDisk::new(1 << 20))) })
}

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

/// What a 2.6 client sends.
fn header() -> pb::ConnectionHeader {
    pb::ConnectionHeader {
        service_name: Some("ClientService".into()),
        cell_block_codec_class: Some("org.apache.hadoop.hbase.codec.KeyValueCodec".into()),
        version_info: Some(pb::VersionInfo { version_major: Some(2), version_minor: Some(6), ..Default::default() }),
        ..Default::default()
    }
}

fn handshake(header: &pb::ConnectionHeader) -> Vec<u8> {
    [PREAMBLE, &frame(&header.encode_to_vec())].concat()
}

fn request(call_id: u32, method: &str, parameter: &[u8], cells: &[u8]) -> Vec<u8> {
    let header = pb::RequestHeader {
        call_id: Some(call_id),
        method_name: Some(method.into()),
        request_param: Some(true),
        cell_block_meta: (!cells.is_empty()).then_some(pb::CellBlockMeta { length: Some(cells.len() as u32) }),
        timeout: Some(60_000),
        ..Default::default()
    };
    let mut body = header.encode_length_delimited_to_vec();
    prost::encode_length_delimiter(parameter.len(), &mut body).unwrap();
    body.put_slice(parameter);
    body.put_slice(cells);
    frame(&body)
}

/// An exception's class, without HBase's package.
fn short(class: &str) -> &str {
    class.trim_start_matches("org.apache.hadoop.hbase.")
}
