//! HBase's RPC protocol: connections, frames and cell-block codecs, with no knowledge of any service.

mod call;
mod exception;

pub use call::{Call, Codec, Handler, Peer, Reply, Service};
pub use exception::Exception;
