//! Compresses the body of a block. GZ is one gzip stream. The other codecs are framed by Hadoop's
//! `BlockCompressorStream`:
//!
//! ```text
//! body  = | group | group | ...
//! group = | uncompressed len: u32 | len: u32 | chunk | len: u32 | chunk | ...
//! ```
//!
//! ZSTD comes in two forms under one number: HBase's own codecs frame it so, and Hadoop's native one writes a bare
//! stream. We read both and write the first.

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

/// Exactly `len` bytes, or `None`. The caller has bounded `len`.
pub fn decompress(compression: Compression, stored: &[u8], len: usize) -> Option<Vec<u8>> {
    let body = match compression {
        Compression::None => stored.to_vec(),
        Compression::Gz => {
            let mut body = vec![0; len];
            flate2::bufread::MultiGzDecoder::new(stored).read_exact(&mut body).ok()?;
            body
        }
        Compression::Snappy => read_groups(stored, len, |chunk, out| snap::raw::Decoder::new().decompress(chunk, out))?,
        Compression::Lz4 => read_groups(stored, len, lz4_flex::block::decompress_into)?,
        Compression::Zstd if stored.starts_with(&ZSTD_MAGIC) => zstd::bulk::decompress(stored, len).ok()?,
        Compression::Zstd => read_groups(stored, len, zstd::bulk::decompress_to_buffer)?,
    };
    (body.len() == len).then_some(body)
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
