//! What SASL's mechanisms share: the levels of protection, and the framing of a protected stream (RFC 4422).
//!
//! ```text
//! frame = | len: i32 | some of the stream's bytes, signed or encrypted |
//! ```

use std::{io, str::FromStr};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::block_in_place,
};
use tokio_util::codec::{Decoder, Encoder};

use super::denied;
use crate::error::{Error, Result};

/// The longest frame that we ask for. Java sends each request as one frame regardless.
pub const ASKED_FRAME_BYTES: usize = 64 << 10;
/// While a longer one is opened, the thread's other connections move to another.
const MAX_INLINE_BYTES: usize = 2 * ASKED_FRAME_BYTES;

/// `hbase.rpc.protection`. The numbers are GSSAPI's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protection {
    Authentication = 1,
    Integrity = 2,
    Privacy = 4,
}

impl Protection {
    const STRONGEST_FIRST: [Self; 3] = [Self::Privacy, Self::Integrity, Self::Authentication];

    pub(super) fn qop(self) -> &'static str {
        match self {
            Self::Authentication => "auth",
            Self::Integrity => "auth-int",
            Self::Privacy => "auth-conf",
        }
    }
}

/// A set that is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protections(pub(super) u8);

impl Default for Protections {
    fn default() -> Self {
        Self(Protection::Authentication as u8)
    }
}

impl FromStr for Protections {
    type Err = ();

    fn from_str(list: &str) -> Result<Self, ()> {
        list.split(',').try_fold(Self(0), |set, word| {
            let is_named = |it: &Protection| {
                [&format!("{it:?}"), it.qop()].iter().any(|name| name.eq_ignore_ascii_case(word.trim()))
            };
            Protection::STRONGEST_FIRST.into_iter().find(is_named).map(|it| Self(set.0 | it as u8)).ok_or(())
        })
    }
}

impl Protections {
    pub(super) fn iter(self) -> impl Iterator<Item = Protection> {
        Protection::STRONGEST_FIRST.into_iter().filter(move |it| self.0 & *it as u8 != 0)
    }

    /// The strongest that the other side will have.
    pub(super) fn agree(self, is_wanted: impl Fn(Protection) -> bool) -> Result<Protection> {
        self.iter().find(|it| is_wanted(*it)).ok_or_else(|| denied("The two sides' hbase.rpc.protection differ"))
    }
}

/// Signs or encrypts one connection's frames, and counts them.
pub trait Layer: Send + Sync {
    fn seal(&mut self, plain: &[u8]) -> Result<Vec<u8>>;
    fn open(&mut self, sealed: &[u8]) -> Result<Vec<u8>>;
}

/// How an exchange has ended.
pub struct Agreement<T> {
    pub caller: T,
    /// Absent if the rest is plain.
    pub layer: Option<Box<dyn Layer>>,
}

pub struct Wrapping {
    pub layer: Box<dyn Layer>,
    pub max_frame_bytes: usize,
}

impl Decoder for Wrapping {
    type Item = Bytes;
    type Error = io::Error;

    /// Reserves nothing for a length that is only claimed.
    fn decode(&mut self, arrived: &mut BytesMut) -> io::Result<Option<Bytes>> {
        let Some(len) = arrived.first_chunk().map(|len| u32::from_be_bytes(*len) as usize) else { return Ok(None) };
        if len > self.max_frame_bytes {
            return Err(io::Error::other(format!("a SASL frame of {len} bytes")));
        }
        let Some(sealed) = arrived.get(4..4 + len) else { return Ok(None) };
        let mut open = || self.layer.open(sealed);
        let is_long = len > MAX_INLINE_BYTES && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        let plain = if is_long { block_in_place(open) } else { open() };
        // A stream of empty frames would never give its task back.
        let plain = plain.and_then(|plain| if plain.is_empty() { Err(altered()) } else { Ok(plain) });
        let plain = plain.map_err(|error| io::Error::new(io::ErrorKind::PermissionDenied, error))?;
        arrived.advance(4 + len);
        if len > ASKED_FRAME_BYTES {
            // Or the connection would keep the room of its largest request.
            *arrived = BytesMut::from(&arrived[..]);
        }
        Ok(Some(plain.into()))
    }
}

impl Encoder<&[u8]> for Wrapping {
    type Error = io::Error;

    fn encode(&mut self, plain: &[u8], unsent: &mut BytesMut) -> io::Result<()> {
        let sealed = self.layer.seal(plain).map_err(io::Error::other)?;
        unsent.put_u32(sealed.len() as u32);
        unsent.extend_from_slice(&sealed);
        Ok(())
    }
}

pub(super) fn altered() -> Error {
    denied("A SASL frame has been altered, repeated or lost")
}
