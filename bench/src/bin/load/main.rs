//! A load generator that is light enough to saturate a server from one core.

mod calls;
mod connection;
mod latencies;

use std::{
    error::Error,
    num::NonZero,
    process::ExitCode,
    sync::Arc,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum, value_parser};
use grampus_bench::linux::thread_cpu;
use tokio::task::JoinSet;

use crate::{
    calls::Region,
    connection::{Connection, Tally},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Gets and puts random rows of the benchmark's table, and prints what it measured as lines of a name, a tab and a
/// number. A wrong answer ends it with an error.
#[derive(Parser)]
struct Plan {
    /// The region server, as HOST:PORT
    #[arg(long)]
    server: String,
    /// FIRST_ROW_NUMBER:NAME, for each of the table's regions in order
    #[arg(long = "region", required = true)]
    regions: Vec<Region>,
    /// Rows are drawn from those below this number. For reads, the table must hold exactly those
    #[arg(long)]
    rows: NonZero<u32>,
    /// For how long calls are started
    #[arg(long, value_parser = value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// How many calls in a hundred are puts
    #[arg(long, default_value = "0", value_parser = value_parser!(u8).range(..=100))]
    put_percent: u8,
    #[arg(long, default_value = "1")]
    connections: NonZero<u16>,
    /// The most gets and puts in flight on a connection
    #[arg(long)]
    depth: NonZero<u16>,
    /// Calls a second on each connection. They fall due whether or not earlier ones are answered, and latency counts
    /// from then. Without a rate, each answer starts the next call
    #[arg(long)]
    rate: Option<NonZero<u32>>,
    /// Long calls to make as well, one after another, on each connection
    #[arg(long)]
    beside: Option<Beside>,
    #[arg(long, default_value = "0")]
    seed: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Beside {
    Scan,
    GetBatches,
    PutBatches,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run(Arc::new(Plan::parse())).await.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(plan: Arc<Plan>) -> Result<()> {
    if plan.regions[0].first_row != 0 || !plan.regions.is_sorted_by(|a, b| a.first_row < b.first_row) {
        return Err("the regions' first rows must rise from 0".into());
    }
    let mut seeds = fastrand::Rng::with_seed(plan.seed);
    let mut connections = Vec::new();
    for _ in 0..plan.connections.get() {
        connections.push(Connection::open(Arc::clone(&plan), seeds.fork()).await?);
    }
    let start = Instant::now();
    let end = start + Duration::from_secs(plan.seconds);
    let mut running: JoinSet<_> = connections.into_iter().map(|connection| connection.run(start, end)).collect();
    let mut total = Tally::default();
    while let Some(tally) = running.join_next().await {
        total.add(tally??);
    }
    println!("seconds\t{}", start.elapsed().as_secs_f64());
    println!("own CPU seconds\t{}", thread_cpu()?.as_secs_f64());
    println!("calls\t{}\nrefusals\t{}\nrows beside\t{}", total.calls, total.refusals, total.rows_beside);
    for (name, micros) in total.latencies.percentiles() {
        println!("{name}\t{micros}");
    }
    Ok(())
}
