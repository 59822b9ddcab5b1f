//! Reads bytes that may be damaged, where `None` means that they are, and writes the format's two kinds of varint.

use bytes::BufMut;

/// The bytes still to be read. Fixed-width integers are big-endian.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<usize> {
        self.array().map(|bytes| usize::from(u16::from_be_bytes(bytes)))
    }

    #[inline]
    pub fn u32(&mut self) -> Option<usize> {
        self.array().map(|bytes| u32::from_be_bytes(bytes) as usize)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Protobuf's varint, in which the delta encodings give lengths.
    #[inline]
    pub fn varint(&mut self) -> Option<usize> {
        prost::decode_length_delimiter(&mut self.0).ok()
    }

    /// See [`put_vlong`]. A negative number is never valid.
    #[inline]
    pub fn vlong(&mut self) -> Option<u64> {
        match self.u8()? {
            small @ 0..=0x7F => Some(u64::from(small)),
            marker @ 0x88..=0x8F => {
                let bytes = self.take(usize::from(0x90 - marker))?;
                Some(bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
            }
            _ => None,
        }
    }

    /// See [`put_byte_array`].
    pub fn byte_array(&mut self) -> Option<&'a [u8]> {
        let len = self.vlong()?;
        self.take(usize::try_from(len).ok()?)
    }
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, number: usize) {
    prost::encode_length_delimiter(number, out).expect("a vector grows");
}

/// Hadoop's `WritableUtils.writeVLong`: one byte up to 127, or else `0x90 - n` and then `n` bytes.
#[inline]
pub fn put_vlong(out: &mut Vec<u8>, number: u64) {
    if number < 0x80 {
        return out.push(number as u8);
    }
    let len = significant_bytes(number);
    out.push(0x90 - len as u8);
    // Writing a whole word and dropping its end saves a call to `memcpy`.
    out.put_u64(number << (64 - 8 * len));
    out.truncate(out.len() - (8 - len));
}

/// HBase's `Bytes.writeByteArray`: a vlong, and that many bytes.
pub fn put_byte_array(out: &mut Vec<u8>, bytes: &[u8]) {
    put_vlong(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// From 1 to 8.
#[inline]
pub fn significant_bytes(number: u64) -> usize {
    8 - (number | 1).leading_zeros() as usize / 8
}
