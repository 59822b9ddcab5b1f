//! A write as the WAL holds it (little-endian). The frame around it carries the format's version and a checksum.
//!
//! ```text
//! record = | region: u64 | sequence: u64 | time: i64 | nonce_group: u64 | nonce: u64 |
//!          | results_len: u32 | results | cluster_ids_len: u32 | cluster_ids | cells |
//! ```
//!
//! `results` and `cells` are cell blocks, with tags. Nonce 0 is none.

use bytes::{Buf, BufMut};

use super::Nonce;
use crate::cell::{Cells, SequenceId, Timestamp};

#[derive(Clone)]
pub struct Record<'a> {
    pub region: u64,
    pub sequence: SequenceId,
    pub time: Timestamp,
    pub nonce: Option<Nonce>,
    /// What the write answered, to be given again if its nonce is repeated.
    pub results: Cells<'a>,
    /// The clusters that have seen the write already, as the client's `_cs.id` attribute gave them.
    pub cluster_ids: &'a [u8],
    /// With their final timestamps and values.
    pub cells: Cells<'a>,
}

impl<'a> Record<'a> {
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let Nonce { group, nonce } = self.nonce.unwrap_or(Nonce { group: 0, nonce: 0 });
        for field in [self.region, self.sequence.0, self.time.cast_unsigned(), group, nonce] {
            out.put_u64_le(field);
        }
        for part in [self.results.as_bytes(), self.cluster_ids] {
            out.put_u32_le(part.len() as u32);
            out.put_slice(part);
        }
        out.put_slice(self.cells.as_bytes());
    }

    /// It spares a replay the checking of other regions' records.
    pub fn region_of(mut bytes: &[u8]) -> Option<u64> {
        bytes.try_get_u64_le().ok()
    }

    pub fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let mut number = || bytes.try_get_u64_le().ok();
        let (region, sequence, time) = (number()?, SequenceId(number()?), number()?.cast_signed());
        let nonce = Nonce::new(number()?, number()?);
        let mut part = || {
            let len = bytes.try_get_u32_le().ok()?;
            bytes.split_off(..len as usize)
        };
        let (results, cluster_ids) = (Cells::parse(part()?)?, part()?);
        Some(Self { region, sequence, time, nonce, results, cluster_ids, cells: Cells::parse(bytes)? })
    }
}
