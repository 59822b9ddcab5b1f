//! The checks on a client's message that prost leaves out: `required` fields, and how far a message may swell.

use std::fmt::Display;

use bytes::{Buf, Bytes};
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use crate::error::{Error, Result};

/// The most filters, ranges, keys or prefixes in one filter. Each takes two bytes to send, and far more to hold.
pub(super) const MAX_ITEMS: usize = 1_000_000;

/// A serialized filter or comparator, and the Java class that it claims to be.
#[derive(Clone)]
pub(super) struct Body<'a> {
    /// Without its package, if that is HBase's. Otherwise empty, so that it matches no class of ours.
    pub class: &'a str,
    full_name: &'a str,
    bytes: Bytes,
}

impl<'a> Body<'a> {
    pub fn new(full_name: &'a str, bytes: &Option<Bytes>) -> Self {
        let class = full_name.strip_prefix("org.apache.hadoop.hbase.filter.").unwrap_or_default();
        Self { class, full_name, bytes: bytes.clone().unwrap_or_default() }
    }

    /// For a class that we have from another package.
    pub fn named(self, class: &'a str) -> Self {
        Self { class, ..self }
    }

    /// Decodes the message, which must have the fields numbered in `required`.
    pub fn parse<M: Message + Default>(&self, required: &[u32]) -> Result<M> {
        let (mut present, mut count) = (0_u64, 0);
        self.for_each_field(|number, _| {
            present |= 1_u64.checked_shl(number).unwrap_or(0);
            count += 1;
            // A message may have a few fields beside its repeated one.
            if count > MAX_ITEMS + 8 { Err(self.too_many_items()) } else { Ok(()) }
        })?;
        match required.iter().find(|&number| present >> number & 1 == 0) {
            Some(number) => Err(self.malformed(format_args!("required field {number} is missing"))),
            None => M::decode(self.bytes.clone()).map_err(|error| self.malformed(error)),
        }
    }

    /// The required message that most filters and comparators keep in field 1, left undecoded so that its own fields
    /// can be checked.
    pub fn embedded(&self) -> Result<Self> {
        let mut found = None;
        self.for_each_field(|number, bytes| {
            if number == 1 {
                found = bytes.map(|bytes| self.bytes.slice_ref(bytes));
            }
            Ok(())
        })?;
        Ok(Self { bytes: found.ok_or_else(|| self.malformed("required field 1 is missing"))?, ..*self })
    }

    /// Visits each field's number and, if it is length-delimited, its bytes.
    fn for_each_field(&self, mut visit: impl FnMut(u32, Option<&[u8]>) -> Result<()>) -> Result<()> {
        let mut rest = &self.bytes[..];
        while rest.has_remaining() {
            let (number, wire_type) = decode_key(&mut rest).map_err(|error| self.malformed(error))?;
            let start = rest;
            skip_field(wire_type, number, &mut rest, DecodeContext::default())
                .map_err(|error| self.malformed(error))?;
            let mut field = &start[..start.len() - rest.len()];
            let is_delimited = wire_type == WireType::LengthDelimited && decode_varint(&mut field).is_ok();
            visit(number, is_delimited.then_some(field))?;
        }
        Ok(())
    }

    pub fn malformed(&self, reason: impl Display) -> Error {
        Error::Invalid(format!("Malformed {}: {reason}", self.class))
    }

    pub fn too_many_items(&self) -> Error {
        Error::Invalid(format!("{} has more parts than the limit of {MAX_ITEMS}", self.class))
    }

    /// `kind` is "filter" or "comparator".
    pub fn unknown(&self, kind: &str) -> Error {
        let name = self.full_name.chars().take(300).flat_map(char::escape_debug).collect::<String>();
        Error::Invalid(format!("Unknown {kind} class '{name}': Grampus has HBase's own {kind}s, and cannot load Java"))
    }
}
