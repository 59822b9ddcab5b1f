//! The compressors that may wrap a whole cell block. Snappy comes framed by Hadoop's `BlockCompressorStream`:
//!
//! ```text
//! block = | plain_len: i32 | chunk ... |      chunks follow until they add up to plain_len
//! chunk = | len: i32 | raw Snappy |
//! ```

use std::io::{Read, Write};

use bytes::{Buf, BufMut};
use flate2::{
    Compression,
    bufread::{MultiGzDecoder, ZlibDecoder},
    write::{GzEncoder, ZlibEncoder},
};

/// Well within the 256 KiB that Hadoop's decompressor sets aside for a chunk.
const SNAPPY_BLOCK_BYTES: usize = 64 << 10;
/// Snappy's densest element turns 3 bytes into 64.
const SNAPPY_MAX_RATIO: usize = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compressor {
    Gzip,
    /// In zlib's wrapping.
    Deflate,
    Snappy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecompressError {
    Malformed,
    TooLarge,
}

impl Compressor {
    pub fn from_class(class: &str) -> Option<Self> {
        match class.strip_prefix("org.apache.hadoop.")? {
            "io.compress.GzipCodec" | "hbase.io.compress.ReusableStreamGzipCodec" => Some(Self::Gzip),
            "io.compress.DefaultCodec" | "io.compress.DeflateCodec" => Some(Self::Deflate),
            "io.compress.SnappyCodec"
            | "hbase.io.compress.xerial.SnappyCodec"
            | "hbase.io.compress.aircompressor.SnappyCodec" => Some(Self::Snappy),
            _ => None,
        }
    }

    pub fn compress(self, plain: &[u8]) -> Vec<u8> {
        let compressed = match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Self::Deflate => {
                let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
                encoder.write_all(plain).and_then(|()| encoder.finish())
            }
            Self::Snappy => compress_snappy(plain),
        };
        compressed.expect("compressing in memory cannot fail")
    }

    pub fn decompress(self, compressed: &[u8], max_bytes: usize) -> Result<Vec<u8>, DecompressError> {
        match self {
            Self::Gzip => read_bounded(MultiGzDecoder::new(compressed), max_bytes),
            Self::Deflate => read_bounded(ZlibDecoder::new(compressed), max_bytes),
            Self::Snappy => decompress_snappy(compressed, max_bytes),
        }
    }
}

fn read_bounded(decoder: impl Read, max_bytes: usize) -> Result<Vec<u8>, DecompressError> {
    let mut plain = Vec::new();
    match decoder.take((max_bytes as u64).saturating_add(1)).read_to_end(&mut plain) {
        Ok(len) if len > max_bytes => Err(DecompressError::TooLarge),
        Ok(_) => Ok(plain),
        Err(_) => Err(DecompressError::Malformed),
    }
}

fn compress_snappy(plain: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = snap::raw::Encoder::new();
    let mut compressed = Vec::new();
    for block in plain.chunks(SNAPPY_BLOCK_BYTES) {
        let chunk = encoder.compress_vec(block)?;
        compressed.put_u32(block.len() as u32);
        compressed.put_u32(chunk.len() as u32);
        compressed.extend_from_slice(&chunk);
    }
    Ok(compressed)
}

fn decompress_snappy(mut compressed: &[u8], max_bytes: usize) -> Result<Vec<u8>, DecompressError> {
    use DecompressError::{Malformed, TooLarge};
    let mut plain = Vec::new();
    while !compressed.is_empty() {
        let block_end = plain.len() + compressed.try_get_u32().or(Err(Malformed))? as usize;
        if block_end > max_bytes {
            return Err(TooLarge);
        }
        while plain.len() < block_end {
            let chunk_len = compressed.try_get_u32().or(Err(Malformed))? as usize;
            let chunk = compressed.split_off(..chunk_len).ok_or(Malformed)?;
            let (start, len) = (plain.len(), snap::raw::decompress_len(chunk).or(Err(Malformed))?);
            if len > (block_end - start).min(chunk_len * SNAPPY_MAX_RATIO) {
                return Err(Malformed);
            }
            plain.resize(start + len, 0);
            snap::raw::Decoder::new().decompress(chunk, &mut plain[start..]).or(Err(Malformed))?;
        }
    }
    Ok(plain)
}
