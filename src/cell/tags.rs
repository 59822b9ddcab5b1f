//! Tags: `| len: u16 | type: u8 | value |` each, where `len` counts the type and the value.

use hbase_protos as pb;
use prost::Message;

use super::{Cell, Timestamp};

const ACL_TAG: u8 = 1;
const VISIBILITY_TAG: u8 = 2;
/// The value then names the file that holds the true one.
pub const MOB_REFERENCE_TAG: u8 = 5;
const TTL_TAG: u8 = 8;

/// The type and value of each tag. A tag that is cut short ends the list.
pub fn tags(mut encoded: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (len, rest) = encoded.split_first_chunk()?;
        let (tag, rest) = rest.split_at_checked(usize::from(u16::from_be_bytes(*len)))?;
        encoded = rest;
        tag.split_first().map(|(kind, value)| (*kind, value))
    })
}

/// Sets the cell's own time to live, in place of any that `encoded` gave it.
pub fn push_ttl_tag(out: &mut Vec<u8>, encoded: &[u8], ttl_ms: i64) {
    let ttl = ttl_ms.to_be_bytes();
    for (kind, value) in tags(encoded).filter(|(kind, _)| *kind != TTL_TAG).chain([(TTL_TAG, &ttl[..])]) {
        out.extend_from_slice(&(value.len() as u16 + 1).to_be_bytes());
        out.push(kind);
        out.extend_from_slice(value);
    }
}

impl Cell<'_> {
    pub fn is_mob_reference(self) -> bool {
        self.is_put() && self.has_tag(MOB_REFERENCE_TAG)
    }

    /// The name of a protection that it has, and that Grampus would not enforce. Programs also use the ACL's type for
    /// tags of their own.
    #[inline]
    pub fn protection(self) -> Option<&'static str> {
        let is_acl = |value| pb::UsersAndPermissions::decode(value).is_ok_and(|acl| !acl.user_permissions.is_empty());
        tags(self.tags).find_map(|(kind, value)| match kind {
            VISIBILITY_TAG => Some("visibility labels"),
            ACL_TAG if is_acl(value) => Some("cell ACLs"),
            _ => None,
        })
    }

    pub fn has_tag(self, wanted: u8) -> bool {
        tags(self.tags).any(|(kind, _)| kind == wanted)
    }

    /// The last moment of a cell that has a time to live of its own.
    #[inline]
    pub fn expiry(self) -> Option<Timestamp> {
        if self.tags.is_empty() {
            return None;
        }
        let (_, ttl) = tags(self.tags).find(|(kind, _)| *kind == TTL_TAG)?;
        Some(self.timestamp().saturating_add(i64::from_be_bytes(ttl.try_into().ok()?)))
    }

    #[inline]
    pub fn has_expired(self, now: Timestamp) -> bool {
        self.expiry().is_some_and(|expiry| expiry < now)
    }
}
