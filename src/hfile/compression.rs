//! Compresses the body of a block. GZ and BZIP2 are plain streams. The other codecs are framed by Hadoop's
//! `BlockCompressorStream`:
//!
//! ```text
//! body  = | group | group | ...
//! group = | uncompressed len: u32 | len: u32 | chunk | len: u32 | chunk | ...
//! ```
//!
//! ZSTD comes in two forms under one number: HBase's own codecs frame it so, and Hadoop's native one writes a bare
//! stream. We read both and write the first.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::{self, Read, Write};

use bytes::BufMut;

use super::Compression;
use super::input::Input;

/// A chunk must fit the reader's buffer, 256 KiB by default, even if compression makes it grow.
const CHUNK_LEN: usize = 128 << 10;
/// Read as a group's length this is more than any block holds, so the two forms of ZSTD cannot be confused.
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Keeps a codec's tables from one block to the next.
pub enum Compressor {
    None,
    Gz,
    Snappy(Box<snap::raw::Encoder>),
    Lz4,
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub fn new(compression: Compression) -> Self {
        match compression {
            Compression::None => Self::None,
            Compression::Gz => Self::Gz,
            Compression::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Compression::Lz4 => Self::Lz4,
            Compression::Zstd => Self::Zstd(zstd::bulk::Compressor::default()),
        }
    }

    pub fn compress(&mut self, body: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => out.write_all(body),
            Self::Gz => {
                let mut stream = flate2::write::GzEncoder::new(out, flate2::Compression::default());
                stream.write_all(body)?;
                stream.try_finish()
            }
            Self::Snappy(encoder) => put_groups(body, out, |chunk| Ok(encoder.compress_vec(chunk)?)),
            Self::Lz4 => put_groups(body, out, |chunk| Ok(lz4_flex::block::compress(chunk))),
            Self::Zstd(encoder) => put_groups(body, out, |chunk| encoder.compress(chunk)),
        }
    }
}

fn put_groups(
    body: &[u8],
    out: &mut Vec<u8>,
    mut compress: impl FnMut(&[u8]) -> io::Result<Vec<u8>>,
) -> io::Result<()> {
    if body.is_empty() {
        out.put_u32(0);
    }
    for chunk in body.chunks(CHUNK_LEN) {
        let compressed = compress(chunk)?;
        out.put_u32(chunk.len() as u32);
        out.put_u32(compressed.len() as u32);
        out.put_slice(&compressed);
    }
    Ok(())
}

/// Every codec that we write, and two more that files from HBase may have.
#[derive(Clone, Copy, Debug)]
pub enum Decompressor {
    None,
    Gz,
    Snappy,
    Lz4,
    Zstd,
    Lzo,
    Bzip2,
}

impl Decompressor {
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "NONE" => Some(Self::None),
            "GZ" => Some(Self::Gz),
            "SNAPPY" => Some(Self::Snappy),
            "LZ4" => Some(Self::Lz4),
            "ZSTD" => Some(Self::Zstd),
            "LZO" => Some(Self::Lzo),
            "BZIP2" => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Exactly `len` bytes, or `None`. The caller has bounded `len`.
    pub fn decompress(self, stored: &[u8], len: usize) -> Option<Cow<'_, [u8]>> {
        let body = match self {
            Self::None => return (stored.len() == len).then_some(stored.into()),
            Self::Gz => read_stream(flate2::bufread::MultiGzDecoder::new(stored), len)?,
            Self::Bzip2 => read_stream(bzip2::bufread::MultiBzDecoder::new(stored), len)?,
            Self::Snappy => read_groups(stored, len, |chunk, out| snap::raw::Decoder::new().decompress(chunk, out))?,
            Self::Lz4 => read_groups(stored, len, lz4_flex::block::decompress_into)?,
            Self::Lzo => read_groups(stored, len, lzokay::decompress::decompress)?,
            Self::Zstd if stored.starts_with(&ZSTD_MAGIC) => {
                ZSTD.with_borrow_mut(|zstd| zstd.decompress(stored, len)).ok()?
            }
            Self::Zstd => read_groups(stored, len, |chunk, out| {
                ZSTD.with_borrow_mut(|zstd| zstd.decompress_to_buffer(chunk, out))
            })?,
        };
        (body.len() == len).then_some(body.into())
    }

    /// Whether a usual block takes it no more than some tens of microseconds.
    pub fn is_quick(self) -> bool {
        !matches!(self, Self::Gz | Self::Bzip2 | Self::Lzo)
    }
}

thread_local! {
    /// Its tables are too large to set up for each block.
    static ZSTD: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

fn read_stream(mut stream: impl Read, len: usize) -> Option<Vec<u8>> {
    let mut body = vec![0; len];
    stream.read_exact(&mut body).ok().map(|()| body)
}

fn read_groups<E>(
    stored: &[u8],
    len: usize,
    decompress: impl Fn(&[u8], &mut [u8]) -> Result<usize, E>,
) -> Option<Vec<u8>> {
    let (mut input, mut body, mut filled) = (Input(stored), vec![0; len], 0);
    while filled < len {
        let group_end = filled + input.u32()?;
        while filled < group_end {
            let chunk_len = input.u32()?;
            filled += decompress(input.take(chunk_len)?, body.get_mut(filled..group_end)?).ok()?;
        }
    }
    Some(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_may_have_many_chunks() {
        let stored = b"\0\0\0\x05\0\0\0\x03\x20ab\0\0\0\x04\x30cde";
        assert_eq!(Decompressor::Lz4.decompress(stored, 5).unwrap(), &b"abcde"[..]);
        assert_eq!(Decompressor::Lz4.decompress(stored, 4), None);
        assert_eq!(Decompressor::Lz4.decompress(stored, 6), None);
    }

    #[test]
    fn zstd_may_be_a_bare_stream() {
        let stored = zstd::encode_all(&b"abcde"[..], 0).unwrap();
        assert_eq!(Decompressor::Zstd.decompress(&stored, 5).unwrap(), &b"abcde"[..]);
        assert_eq!(Decompressor::Zstd.decompress(&stored, 4), None);
    }
}
