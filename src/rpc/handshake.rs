//! What comes before a connection's first request. HBase's `ServerRpcConnection` defines it:
//!
//! ```text
//! connection = | "HBas" | version: 0 | auth: u8 | SASL's tokens | len: i32 | ConnectionHeader | request ... |
//! ```
//!
//! Two other preambles ask for the cluster's id and the server's principal. Nodes have one of their own. Nothing is read
//! ahead, so a caller who is not yet known holds no more than the one token that it has sent.

use std::{io, net::SocketAddr, sync::Arc};

use bytes::Buf;
use hbase_protos as pb;
use prost::Message;
use tokio::io::AsyncReadExt;

use super::{
    Exception, Reply, accept,
    decoder::NO_CALL,
    header::{Header, MAX_HEADER_BYTES},
    outbox::Outbox,
    sasl,
    stream::{Stream, Visitor, deny},
};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    security::{Agreement, Layer, Policy, Principal, Proof, Secret},
};

pub const SIMPLE_PREAMBLE: &[u8; 6] = b"HBas\0\x50";
const KERBEROS_PREAMBLE: &[u8; 6] = b"HBas\0\x51";
const TOKEN_PREAMBLE: &[u8; 6] = b"HBas\0\x52";
pub const NODE_PREAMBLE: &[u8; 6] = b"Node\0\0";
/// The user of a caller with [`Proof::Secret`].
const NODE_USER: &str = "grampus";

/// All that judges callers.
pub struct Gate {
    pub policy: Arc<Policy>,
    pub secret: Secret,
}

/// Who has been shown to be there, before the header says more.
struct Caller {
    proof: Proof,
    user: String,
    /// Under Kerberos, the name that its header will give.
    principal: Option<Principal>,
}

enum End {
    Lost,
    /// Send these bytes, and close.
    Saying(Vec<u8>),
}

impl From<io::Error> for End {
    fn from(_: io::Error) -> Self {
        Self::Lost
    }
}

impl From<Exception> for End {
    fn from(exception: Exception) -> Self {
        Self::Saying(refusal(&exception))
    }
}

impl Gate {
    /// `None` if the connection has ended.
    pub async fn admit(
        &self,
        mut visitor: Visitor,
        cluster_id: impl FnOnce() -> String,
        max_request_bytes: usize,
    ) -> Option<(Stream, Header)> {
        let (caller, layer) = match self.authenticate(&mut visitor, cluster_id).await {
            Ok(proven) => proven,
            Err(end) => return end.close(visitor.stream).await,
        };
        let mut stream = visitor.stream.wrapped(layer, 2 * MAX_HEADER_BYTES);
        match self.read_header(&mut stream, caller, visitor.address).await {
            Ok(header) => {
                // With room to spare, so that a request that is too large is told so.
                stream.allow_frames_of(max_request_bytes.max(MAX_HEADER_BYTES).saturating_mul(2));
                Some((stream, header))
            }
            Err(end) => end.close(stream).await,
        }
    }

    async fn authenticate(
        &self,
        visitor: &mut Visitor,
        cluster_id: impl FnOnce() -> String,
    ) -> Result<(Caller, Option<Box<dyn Layer>>), End> {
        let (policy, address) = (&*self.policy, visitor.address);
        let preamble = self.read_preamble(&mut visitor.stream, cluster_id).await?;
        let speaks_sasl = preamble != SIMPLE_PREAMBLE;
        let refuse = |error: Error| {
            deny(address, "connect", &error);
            if speaks_sasl { End::Saying(sasl::failure(&error)) } else { End::denied(&error) }
        };
        let denied = |why: &str| refuse(Error::AccessDenied(why.into()));
        if policy.rpc_needs_tls && !visitor.is_encrypted() {
            return Err(denied("TLS is required: set hbase.client.netty.tls.enabled"));
        }
        if policy.asks_certificate() && visitor.is_encrypted() && visitor.certificate.is_none() {
            return Err(denied("A client certificate is required: set hbase.rpc.tls.keystore.location"));
        }
        let certified_user = visitor.certified_user(policy).await.map_err(refuse)?;
        let stream = &mut visitor.stream;
        let proven = |proof, user, principal| Caller { proof, user, principal };
        match (preamble, &policy.kerberos) {
            (NODE_PREAMBLE, _) => {
                let token = self.secret.node_token().await.map_err(refuse)?;
                let layer = sasl::accept_node(stream, &token, policy.protections).await?.map_err(refuse)?;
                Ok((proven(Proof::Secret, NODE_USER.into(), None), layer))
            }
            (KERBEROS_PREAMBLE, Some(kerberos)) => {
                let agreed = sasl::accept_ticket(stream, kerberos, policy.protections).await?;
                let Agreement { caller, layer } = agreed.map_err(refuse)?;
                Ok((proven(Proof::Kerberos, kerberos.user(&caller).map_err(refuse)?, Some(caller)), layer))
            }
            (TOKEN_PREAMBLE, Some(_)) => {
                let agreed = sasl::accept_token(stream, &self.secret, policy.protections).await?;
                let Agreement { caller, layer } = agreed.map_err(refuse)?;
                Ok((proven(Proof::Token, caller, None), layer))
            }
            _ if policy.needs_kerberos() => Err(denied("Authentication is required")),
            _ if visitor.certificate.is_some() && certified_user.is_none() => {
                Err(denied("The certificate has no common name, which would be the user's"))
            }
            _ => {
                if speaks_sasl {
                    sasl::decline(stream).await?;
                }
                let proof = if certified_user.is_some() { Proof::Certificate } else { Proof::Claim };
                Ok((proven(proof, certified_user.unwrap_or_default(), None), None))
            }
        }
    }

    async fn read_preamble(
        &self,
        stream: &mut Stream,
        cluster_id: impl FnOnce() -> String,
    ) -> Result<&'static [u8; 6], End> {
        let mut preamble = [0; 6];
        stream.read_exact(&mut preamble).await?;
        if &preamble == b"Securi" {
            let server_principal = self.policy.kerberos.as_ref().map(|kerberos| kerberos.principal().to_string());
            let text = "This server uses simple authentication";
            let answer = match server_principal {
                Some(server_principal) => reply(&pb::SecurityPreamableResponse { server_principal }),
                None => refusal(&Exception::hbase("ipc.SecurityNotEnabledException", text, false)),
            };
            sasl::send(stream, &answer).await?;
            stream.read_exact(&mut preamble).await?;
        }
        let known = [SIMPLE_PREAMBLE, KERBEROS_PREAMBLE, TOKEN_PREAMBLE, NODE_PREAMBLE];
        known.into_iter().find(|known| **known == preamble).ok_or_else(|| match &preamble {
            b"Regist" => End::Saying(reply(&pb::GetConnectionRegistryResponse { cluster_id: cluster_id() })),
            [b'H', b'B', b'a', b's', 0, auth] => {
                Exception::hbase("ipc.BadAuthException", format!("Unknown authentication method {auth}"), true).into()
            }
            [b'H', b'B', b'a', b's', version, _] => {
                let text = format!("The RPC version must be 0, not {version}");
                Exception::hbase("ipc.WrongVersionException", text, true).into()
            }
            // Clients look for the start of this text.
            _ => {
                Exception::fatal(format!("Expected HEADER=HBas but received HEADER={}", Escaped(&preamble[..4]))).into()
            }
        })
    }

    async fn read_header(&self, stream: &mut Stream, caller: Caller, address: SocketAddr) -> Result<Header, End> {
        let too_long = || Exception::fatal(format!("The connection header exceeds {MAX_HEADER_BYTES} bytes"));
        let frame = sasl::read_frame(stream, MAX_HEADER_BYTES).await?.ok_or_else(too_long)?;
        let mut header = Header::parse(&frame, address).map_err(Exception::fatal)?;
        if header.wants_aes && matches!(stream, Stream::Wrapped(_)) {
            let text = "Grampus does not implement hbase.rpc.crypto.encryption.aes.enabled. Use TLS";
            return Err(Exception::fatal(text.into()).into());
        }
        header.peer.proof = caller.proof;
        header.peer.user = self.user(caller, &header, address).await.map_err(|error| {
            deny(address, "connect", &error);
            End::denied(&error)
        })?;
        Ok(header)
    }

    /// A caller that has proved who it is can be another only as a proxy.
    async fn user(
        &self,
        Caller { proof, user, principal }: Caller,
        header: &Header,
        address: SocketAddr,
    ) -> Result<String> {
        let (Policy { kerberos, proxy_users, groups, .. }, claimed) = (&*self.policy, &header.peer.user);
        let short_name = || match (Principal::parse(claimed), kerberos) {
            (Some(principal), Some(kerberos)) => kerberos.user(&principal),
            // As Hadoop does without Kerberos.
            (Some(principal), None) => Ok(principal.parts.into_iter().next().unwrap_or_default()),
            (None, _) => Ok(claimed.clone()),
        };
        let is_proxy = match proof {
            Proof::Claim => return short_name(),
            Proof::Kerberos => !claimed.is_empty() && principal.is_some_and(|it| it.to_string() != *claimed),
            Proof::Certificate => header.names_real_user,
            Proof::Token | Proof::Secret => false,
        };
        if !is_proxy {
            return Ok(user);
        }
        let other = short_name()?;
        if other != user {
            proxy_users.check(&user, address.ip(), &other, groups).await?;
        }
        Ok(other)
    }
}

impl End {
    /// Java passes over HBase's own answer, and would try again for minutes. It shows its caller the second.
    fn denied(error: &Error) -> Self {
        Self::Saying([refusal(&error.into()), refusal(&Exception::fatal(error.to_string()))].concat())
    }

    async fn close<T>(self, mut stream: Stream) -> Option<T> {
        if let Self::Saying(bytes) = self
            && sasl::send(&mut stream, &bytes).await.is_ok()
        {
            accept::close(stream).await;
        }
        None
    }
}

/// An answer to the connection itself.
pub fn refusal(exception: &Exception) -> Vec<u8> {
    let mut outbox = Outbox::default();
    outbox.push_exception(NO_CALL, exception);
    outbox.chunk().to_vec()
}

fn reply(message: &impl Message) -> Vec<u8> {
    let mut outbox = Outbox::default();
    outbox.push_reply(NO_CALL, Reply::new(message));
    outbox.chunk().to_vec()
}
