//! What no server can avoid: the CPU time of only the system calls, or only the codec, of each kind of work.

mod blocks;
mod exchange;

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Parser;
use grampus_bench::linux::{pin_thread, thread_cpu};

use crate::exchange::{Exchange, Log};

const TIME: Duration = Duration::from_millis(500);
/// Larger than a processor's cache.
const FILE_BYTES: u64 = 128 << 20;
/// A row's cells in a cell block.
const ROW_BYTES: usize = 1440;
/// About what surrounds the cells of a request, and of a reply.
const REQUEST_BYTES: usize = 120;
const REPLY_BYTES: usize = 20;

/// Prints lines of a name, a tab and microseconds of CPU.
#[derive(Parser)]
struct Options {
    /// Where the measured thread runs
    #[arg(long)]
    server_core: usize,
    /// Where its peer runs
    #[arg(long)]
    client_core: usize,
    /// A new file, on the servers' file system. It is left behind
    #[arg(long)]
    file: PathBuf,
}

fn main() -> io::Result<()> {
    let Options { server_core, client_core, file } = Options::parse();
    pin_thread(server_core)?;
    let mut file = File::create_new(file)?;
    // Page by page, as a larger write may make larger folios, all of which a later small write would dirty.
    for _ in 0..FILE_BYTES / 4096 {
        file.write_all(&[1; 4096])?;
    }
    file.sync_all()?;

    let get = Exchange { request_bytes: REQUEST_BYTES, reply_bytes: REPLY_BYTES + ROW_BYTES, depth: 1, log: Log::None };
    let put = |log| Exchange { request_bytes: REQUEST_BYTES + ROW_BYTES, reply_bytes: REPLY_BYTES, depth: 1, log };
    let measure = |exchange: Exchange| exchange.measure(client_core, &file);
    for (name, exchange) in [("get", get), ("put, buffered", put(Log::Buffered)), ("put, fdatasync", put(Log::Synced))]
    {
        for depth in [1, 16, 32] {
            println!("{name}, {depth} in flight\t{}", measure(Exchange { depth, ..exchange })?);
        }
        // So that one measurement's dirty pages are not the next one's.
        file.sync_data()?;
    }
    let rows = (2 << 20) / ROW_BYTES;
    println!("a row of a 2 MB reply\t{}", measure(Exchange { reply_bytes: rows * ROW_BYTES, ..get })? / rows as f64);
    println!("a 1 MB reply\t{}", measure(Exchange { reply_bytes: 1 << 20, ..get })?);
    println!("pread and CRC32C of a 64 KiB block\t{}", blocks::read(&file)?);
    println!("ZSTD decompression of a 64 KiB block\t{}", blocks::decompress()?);
    Ok(())
}

/// Repeats a step, which says how many operations it did, and returns this thread's microseconds for each.
fn cpu_micros(mut step: impl FnMut() -> io::Result<usize>) -> io::Result<f64> {
    let mut repeat = |time| {
        let (end, before, mut operations) = (Instant::now() + time, thread_cpu()?, 0);
        while operations == 0 || Instant::now() < end {
            operations += step()?;
        }
        Ok::<_, io::Error>((thread_cpu()? - before).as_secs_f64() * 1e6 / operations as f64)
    };
    // Buffers and TCP's windows grow at first.
    repeat(TIME / 5)?;
    repeat(TIME)
}
