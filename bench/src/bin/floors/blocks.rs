//! What a block costs that is not in the block cache.

use std::{fs::File, hint::black_box, io, os::unix::fs::FileExt};

use grampus::cell::{CellBlock, Timestamp};
use grampus_bench::rows;

use crate::{FILE_BYTES, cpu_micros};

const BLOCK_BYTES: usize = 64 << 10;
/// An HFile has a checksum for each span of a block.
const CHECKSUM_SPAN: usize = 16 << 10;
/// Too many for a branch predictor to learn.
const BLOCKS: usize = 64;
const WRITTEN_AT: Timestamp = 1_700_000_000_000;

pub fn read(file: &File) -> io::Result<f64> {
    let (mut block, mut random) = (vec![0; BLOCK_BYTES], fastrand::Rng::with_seed(0));
    cpu_micros(|| {
        file.read_exact_at(&mut block, random.u64(..FILE_BYTES - BLOCK_BYTES as u64))?;
        for span in block.chunks(CHECKSUM_SPAN) {
            black_box(crc_fast::crc32_iscsi(span));
        }
        Ok(1)
    })
}

pub fn decompress() -> io::Result<f64> {
    let (mut cells, mut row) = (CellBlock::default(), 0);
    while cells.byte_len() < BLOCKS * BLOCK_BYTES {
        rows::push(row, WRITTEN_AT, &mut cells);
        row += 1;
    }
    let plain: Vec<u8> = cells.cells().flat_map(|cell| cell.key_value()).copied().collect();
    let compress = |block| zstd::bulk::compress(block, zstd::DEFAULT_COMPRESSION_LEVEL);
    let stored = plain.chunks_exact(BLOCK_BYTES).map(compress).collect::<io::Result<Vec<_>>>()?;
    let (mut decompressor, mut block) = (zstd::bulk::Decompressor::new()?, Vec::with_capacity(BLOCK_BYTES));
    cpu_micros(|| {
        for stored in &stored {
            assert_eq!(decompressor.decompress_to_buffer(stored, &mut block)?, BLOCK_BYTES);
        }
        Ok(stored.len())
    })
}
