//! What a service is given, and what it gives back.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use prost::Message;

use crate::{
    error::{Error, Result},
    security::{Proof, audit},
};

/// Each with the words that mark its methods' names.
const ABSENT_FEATURES: [(&str, &[&str]); 5] = [
    ("HBCK", &["HbckService."]),
    ("locks held by clients", &["LockService."]),
    ("replication", &["Replicat", ".Replay"]),
    ("favored nodes", &["FavoredNodes"]),
    ("groups of servers", &["RSGroup"]),
];

/// The service to which a connection's header binds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Client,
    Admin,
    Master,
    ClientMeta,
    Hbck,
    Lock,
}

/// How cells travel beside the protobuf message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    KeyValue,
    KeyValueWithTags,
}

/// The client at the other end of a connection.
#[derive(Clone, Debug)]
pub struct Peer {
    pub service: Service,
    /// `None` if it wants every cell inside the message.
    pub codec: Option<Codec>,
    /// Major and minor.
    pub version: Option<(u32, u32)>,
    /// The short name, to which rights are granted.
    pub user: String,
    pub proof: Proof,
    /// `address:port`
    pub address: String,
}

impl Peer {
    pub fn event<'a>(&'a self, action: &'a str, detail: &'a str) -> audit::Event<'a> {
        audit::Event { user: &self.user, proof: self.proof, address: &self.address, action, detail }
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub peer: Arc<Peer>,
    pub method: String,
    /// The encoded request message.
    pub parameter: Bytes,
    /// The cell block, decompressed but not yet checked.
    pub cells: Bytes,
    /// How long the client will wait.
    pub timeout: Option<Duration>,
}

impl Call {
    pub fn decode<M: Message + Default>(&self) -> Result<M> {
        M::decode(self.parameter.clone())
            .map_err(|cause| Error::Invalid(format!("Malformed {} request: {cause}", self.method)))
    }

    /// The answer to a method that the service does not have.
    pub fn unimplemented(&self) -> Error {
        let method = format!("{:?}Service.{}", self.peer.service, self.method.escape_default());
        let is_about = |words: &[&str]| words.iter().any(|word| method.contains(word));
        match ABSENT_FEATURES.iter().find(|(_, words)| is_about(words)) {
            Some((feature, _)) => Error::Unimplemented(format!("{feature} ({method})")),
            None => Error::Unimplemented(method),
        }
    }
}

#[derive(Debug, Default)]
pub struct Reply {
    /// The encoded response message, without its length.
    pub message: Vec<u8>,
    /// Cells in the peer's codec, not yet compressed.
    pub cells: Vec<u8>,
}

impl Reply {
    pub fn new(message: &impl Message) -> Self {
        Self { message: message.encode_to_vec(), cells: Vec::new() }
    }
}

pub trait Handler: Send + Sync + 'static {
    /// Answers one call. The connection's own task polls the future, beside those of its other calls, so it must hand
    /// long work to another thread. It is always polled to its end, even if the client has gone.
    fn handle(&self, call: Call) -> impl Future<Output = Result<Reply>> + Send;

    /// For the preamble that asks for nothing else.
    fn cluster_id(&self) -> String;
}
