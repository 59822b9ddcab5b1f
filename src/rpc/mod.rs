//! HBase's RPC protocol: connections, frames and cell-block codecs, with no knowledge of any service.
//!
//! A Java process sends all its threads' calls down one connection, so the unit of work is the batch: one task per
//! connection reads many requests at once, polls their handlers itself, and writes many replies at once.
//!
//! ```text
//! stream -> inbox -> decoder -> running calls (dispatch -> Handler) -> outbox -> stream
//! ```
//!
//! Before that, `handshake` finds out who is calling. `client` is the other end.

pub(crate) mod accept;
mod budget;
mod call;
mod client;
mod compressor;
mod connection;
mod decoder;
mod dispatch;
mod exception;
mod footprint;
mod handshake;
mod header;
pub(crate) mod inbox;
mod outbox;
mod peers;
mod running;
mod sasl;
mod server;
pub(crate) mod stream;
#[cfg(test)]
mod tests;
mod token_service;

pub use call::{Call, Codec, Handler, Peer, Reply, Service};
pub use client::{Answer, Client, RemoteError, Response};
pub use compressor::{Compressor, DecompressError};
pub use decoder::{Decoder, Event, Memory, Request};
pub use exception::Exception;
pub use footprint::decoded_bytes;
pub use handshake::Gate;
pub use header::Header;
pub use peers::Peers;
pub use server::{Limits, serve};
