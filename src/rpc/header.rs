//! What a client says of itself, once for each connection.

use std::net::SocketAddr;

use hbase_protos as pb;
use prost::Message;

use super::{Codec, Compressor, Peer, Service};
use crate::{cell::Escaped, security::Proof};

pub const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_USER_BYTES: usize = 1 << 10;

pub struct Header {
    /// With the user that it claims to be.
    pub peer: Peer,
    pub compressor: Option<Compressor>,
    /// Whether it says that it acts for another.
    pub(super) names_real_user: bool,
    pub(super) wants_aes: bool,
}

impl Header {
    pub fn parse(frame: &[u8], address: SocketAddr) -> Result<Self, String> {
        let header =
            pb::ConnectionHeader::decode(frame).map_err(|cause| format!("Malformed connection header: {cause}"))?;
        let unknown =
            |what, name: &str| format!("Grampus does not implement the {what} '{}'", Escaped(name.as_bytes()));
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
        let pb::UserInformation { effective_user: user, real_user } = header.user_info.unwrap_or_default();
        if user.len() > MAX_USER_BYTES {
            return Err(format!("The user's name exceeds {MAX_USER_BYTES} bytes"));
        }
        Ok(Self {
            peer: Peer { service, codec, version, user, proof: Proof::Claim, address: address.to_string() },
            compressor,
            names_real_user: real_user.is_some(),
            wants_aes: header.rpc_crypto_cipher_transformation.is_some(),
        })
    }
}

/// Clients before 1.3 give only the text.
fn version(info: &pb::VersionInfo) -> Option<(u32, u32)> {
    info.version_major.zip(info.version_minor).or_else(|| {
        let mut numbers = info.version.split(['.', '-']).map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next().unwrap_or(Some(0))?))
    })
}
