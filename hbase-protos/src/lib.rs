//! The HBase protobuf messages that Grampus serves, with HBase's names and field numbers.
//!
//! prost accepts a message that lacks a `required` field, and its enum accessors read an unknown value as the
//! default. Code that decodes a client's bytes must check both where they matter.

#![allow(clippy::large_enum_variant, reason = "generated code")]

include!(concat!(env!("OUT_DIR"), "/hbase.pb.rs"));

/// For each service an enum of its methods, so that a `match` can be made to cover them all.
pub mod methods {
    include!(concat!(env!("OUT_DIR"), "/methods.rs"));
}

/// Every file of `proto/` as an encoded `FileDescriptorSet`, for comparison with the stock jar.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
