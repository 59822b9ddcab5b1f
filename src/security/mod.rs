//! Who is calling: certificates, Kerberos tickets and tokens. What the caller may then do is judged further up.
//!
//! Ciphers, hashes and ASN.1 come from libraries. What is here is the order in which protocols use them, with no I/O
//! but the reading of keys. No key, password or token is ever part of an error.

pub mod audit;
pub mod digest;
mod groups;
mod gssapi;
mod kerberos;
mod key_store;
mod principals;
mod proxy_users;
mod reloading;
mod replays;
mod sasl;
mod secret;
mod tls;
mod trust;

use std::time::Duration;

pub use groups::{Groups, own_user};
pub use gssapi::Gssapi;
pub use kerberos::{Kerberos, KerberosOptions, Port};
pub use key_store::{StoreFile, StoreKind};
pub use principals::{Principal, Rules};
pub use proxy_users::ProxyUsers;
pub use sasl::{Agreement, Layer, Protection, Protections, Wrapping};
pub use secret::{Secret, Token};
pub use tls::{ClientAuth, Stores, Tls, TlsOptions};

use crate::error::Error;

/// The most that one TLS handshake or SASL token may take. A ticket lists its user's groups, in 8 to 40 bytes each.
pub const MAX_UNPROVEN_BYTES: usize = 32 << 10;

/// How a connection has shown who it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// It has only named a user, and the server asks for no more.
    Claim,
    Certificate,
    Kerberos,
    Token,
    /// It holds the storage's secret, as the nodes of the cluster do. It could read all the data without asking.
    Secret,
}

/// What the settings ask of callers. The default asks nothing.
#[derive(Default)]
pub struct Policy {
    /// With keys, every port answers TLS.
    pub tls: Option<Tls>,
    /// Whether our own calls use it.
    pub calls_over_tls: bool,
    pub rpc_needs_tls: bool,
    pub http_needs_tls: bool,
    /// Of either kind. It may, although RPC does not.
    pub http_needs_proof: bool,
    pub kerberos: Option<Kerberos>,
    /// Whether a caller may do without Kerberos although the server has it.
    pub allows_simple: bool,
    /// What SASL offers.
    pub protections: Protections,
    pub token_lifetime: Duration,
    pub proxy_users: ProxyUsers,
    pub groups: Groups,
}

impl Policy {
    pub fn rpc_tls(&self) -> Option<&Tls> {
        self.tls.as_ref().filter(|_| self.calls_over_tls)
    }

    /// The name under which the server itself would call. A certificate's name has nothing to do with the system's.
    pub fn own_user(&self) -> Option<String> {
        match &self.kerberos {
            Some(kerberos) => kerberos.user(kerberos.principal()).ok(),
            None => (!self.needs_certificate()).then(|| own_user().to_owned()),
        }
    }

    /// Whether it has keys of either kind.
    pub fn is_secured(&self) -> bool {
        self.tls.is_some() || self.kerberos.is_some()
    }

    pub fn needs_kerberos(&self) -> bool {
        self.kerberos.is_some() && !self.allows_simple
    }

    /// Of those who use TLS.
    pub fn asks_certificate(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.client_auth() == ClientAuth::Need)
    }

    fn needs_certificate(&self) -> bool {
        self.rpc_needs_tls && self.asks_certificate()
    }

    /// Whether no caller can get by with a [`Proof::Claim`].
    pub fn authenticates(&self) -> bool {
        self.needs_kerberos() || self.needs_certificate()
    }
}

fn denied(why: impl ToString) -> Error {
    Error::AccessDenied(why.to_string())
}

fn random_bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut bytes).expect("the kernel has randomness");
    bytes
}
