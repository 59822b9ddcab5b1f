//! Reads tags that HBase has replaced by references to earlier ones in the block (`TagCompressionContext`), as it
//! does by default under a delta encoding.
//!
//! ```text
//! tag = | 0xFF | len: varint | type and value |      new: it takes a free slot, or the least recently used
//!     | | slot: u16 |
//! ```

use bytes::BufMut;

use crate::hfile::input::Input;

const SLOTS: usize = 127;
const NEW_TAG: u8 = 0xFF;

#[derive(Default)]
pub struct TagDictionary<'a> {
    /// Each slot's tag, and the `clock` at its last use.
    slots: Vec<(&'a [u8], u64)>,
    clock: u64,
    tags: Vec<u8>,
}

impl<'a> TagDictionary<'a> {
    /// One cell's tags, which take `len` bytes in their plain layout.
    pub fn read(&mut self, input: &mut Input<'a>, len: usize) -> Option<&[u8]> {
        self.tags.clear();
        while self.tags.len() < len {
            let tag = self.read_tag(input)?;
            self.tags.put_u16(u16::try_from(tag.len()).ok()?);
            self.tags.put_slice(tag);
        }
        (self.tags.len() == len).then_some(&self.tags)
    }

    fn read_tag(&mut self, input: &mut Input<'a>) -> Option<&'a [u8]> {
        self.clock += 1;
        if *input.0.first()? != NEW_TAG {
            let (tag, used) = self.slots.get_mut(input.u16()?)?;
            *used = self.clock;
            return Some(tag);
        }
        let (_, len) = (input.u8()?, input.varint()?);
        let tag = input.take(len)?;
        if self.slots.len() < SLOTS {
            self.slots.push((tag, self.clock));
        } else {
            *self.slots.iter_mut().min_by_key(|(_, used)| *used)? = (tag, self.clock);
        }
        Some(tag)
    }
}
