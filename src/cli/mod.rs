//! The command line, and the wiring of everything below it.

mod advertise;
mod greeting;
mod health;
mod inspect;
mod logging;
mod migrate;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod name_service;
mod place;
mod policy;
mod rejoin;
mod serve;
mod services;
mod settings;
mod site;
mod tunables;
mod verify;

use std::{io::Write, net::IpAddr, num::NonZero, path::PathBuf, process::ExitCode};

use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, builder::BoolishValueParser, value_parser};
use clap_complete::Shell;
use tokio::runtime::{Handle, Runtime};

use self::{
    logging::{Audit, LogArguments},
    place::Place,
    settings::Settings,
};
use crate::error::{Error, Result};

/// What `inspect` and `verify` exit with when they could not do their job, as `clap` does. Damage is 1.
const TROUBLE: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  grampus serve
      Serves this machine's clients from ./grampus-data. They need no configuration. See http://localhost:16010/
  grampus serve --data s3://bucket/prefix --bind 0.0.0.0 --advertise db.example.com --insecure
      Serves a trusted network from a bucket. Its clients set hbase.zookeeper.quorum=db.example.com
  grampus serve --data s3://bucket/prefix --bind 0.0.0.0 --etcd etcd.example.com:2379 --config hbase-site.xml
      On each machine of a cluster, with the Kerberos or mutual TLS that the file sets up
  grampus serve --data memory: --zookeeper-port 0 --rpc-port 0 --http-port 0 --json
      A throwaway server for a test, which prints the ports that it took";

/// One binary that stock HBase clients take for an HBase cluster.
#[derive(Parser)]
#[command(name = "grampus", version, after_help = EXAMPLES)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogArguments,
}

#[derive(Subcommand)]
enum Command {
    /// Serve HBase clients from a directory, an S3 bucket or memory.
    #[command(after_help = EXAMPLES)]
    Serve(Box<ServeArguments>),
    /// Print an HFile, or a log segment, checkpoint or nonce file.
    #[command(after_help = "Exits with 0 if the file is sound, 1 if it is damaged, and 2 if it could not be read.")]
    Inspect(inspect::InspectArguments),
    /// Check every stored checksum and reference, and on request salvage what is damaged.
    #[command(
        after_help = "Exits with 0 if the storage is sound or salvaged, 1 if it is damaged, and 2 if it could not be checked."
    )]
    Verify(verify::VerifyArguments),
    /// Bring in an HBase snapshot, or the tables of a stopped HBase.
    Import(migrate::ImportArguments),
    /// Write a snapshot in the layout that HBase clones.
    Export(migrate::ExportArguments),
    /// Exit with 0 if the server on this machine is ready, and otherwise with 1.
    Health(health::HealthArguments),
    /// Print completions for a shell, as in `source <(grampus completions bash)`.
    Completions { shell: Shell },
}

#[derive(Args)]
struct DataArgument {
    /// A directory; s3://bucket/prefix, with the AWS_* variables set; or memory: for data that ends with the server
    #[arg(long, env = "GRAMPUS_DATA", default_value = "./grampus-data", value_name = "DIR|URL")]
    data: PathBuf,
    /// Keep the WAL elsewhere: in a faster bucket, or on a local disk that must then not be lost [default: with the data]
    #[arg(long, env = "GRAMPUS_WAL", value_name = "DIR|URL")]
    wal: Option<PathBuf>,
}

impl DataArgument {
    /// Those of the data, and of the WAL if it is elsewhere.
    fn places(&self) -> Result<(Place, Option<Place>)> {
        let data = Place::parse("--data", self.data.clone())?;
        let wal = self.wal.clone().map(|wal| Place::parse("--wal", wal)).transpose()?.filter(|wal| *wal != data);
        Ok((data, wal))
    }
}

#[derive(Args)]
struct ServeArguments {
    #[command(flatten)]
    data: DataArgument,
    /// The address to listen on
    #[arg(long, env = "GRAMPUS_BIND", default_value = "127.0.0.1", value_name = "ADDRESS")]
    bind: IpAddr,
    /// Listen beyond loopback although callers are not authenticated, so that whoever reaches a port can do anything
    #[arg(long, env = "GRAMPUS_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
    /// Append denials and admin actions to this file, as JSON [default: the log, if any security is on]
    #[arg(long, env = "GRAMPUS_AUDIT_LOG", value_name = "FILE")]
    audit_log: Option<PathBuf>,
    /// Where clients are told to find the RPC port [default: the address bound, or this machine's name for 0.0.0.0]
    #[arg(long, env = "GRAMPUS_ADVERTISE", value_name = "HOST[:PORT]")]
    advertise: Option<String>,
    /// Wait until HOST:PORT is written to this file, and advertise that. For a container whose port is mapped after its start
    #[arg(long, env = "GRAMPUS_ADVERTISE_FILE", value_name = "FILE")]
    advertise_file: Option<PathBuf>,
    /// For clients' discovery. 0 takes a free port, as for the next two [default: 2181]
    #[arg(long, env = "GRAMPUS_ZOOKEEPER_PORT", value_name = "PORT")]
    zookeeper_port: Option<u16>,
    /// For the master and the region server. It answers ZooKeeper too [default: 16000]
    #[arg(long, env = "GRAMPUS_RPC_PORT", value_name = "PORT")]
    rpc_port: Option<u16>,
    /// For the web UI, /metrics and health checks [default: 16010]
    #[arg(long, env = "GRAMPUS_HTTP_PORT", value_name = "PORT")]
    http_port: Option<u16>,
    /// For memstores, cache and calls together, such as 4GiB [default: half the machine's or the container's]
    #[arg(long, env = "GRAMPUS_MEMORY", value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Where to keep copies of a bucket's files, across restarts
    #[arg(long, env = "GRAMPUS_CACHE_DIR", default_value = "./grampus-cache", value_name = "DIR")]
    cache_dir: PathBuf,
    /// The most that those may take. 0 keeps none
    #[arg(long, env = "GRAMPUS_CACHE_SIZE", default_value = "32GiB", value_name = "SIZE")]
    cache_size: ByteSize,
    /// The most PUTs that a WAL in a bucket makes. More cost more, and shorten writes' waits
    #[arg(long, env = "GRAMPUS_WAL_PUTS_PER_SECOND", default_value = "80", value_name = "COUNT")]
    wal_puts_per_second: NonZero<u32>,
    /// When a write to a WAL in a directory is acknowledged
    #[arg(long, env = "GRAMPUS_WAL_SYNC", default_value = "fsync", ignore_case = true)]
    wal_sync: WalSync,
    /// A folder or URI under which clients may have files loaded, imported and exported. The variable takes one on each line [default: anywhere on a loopback address, nowhere on any other]
    #[arg(long, env = "GRAMPUS_EXTERNAL_ROOT", value_name = "DIR|URL", value_delimiter = '\n')]
    external_root: Vec<String>,
    /// An hbase-site.xml to take settings from
    #[arg(long, env = "GRAMPUS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// An HBase setting, which wins over the file's. The variable takes one on each line
    #[arg(short = 'D', env = "GRAMPUS_D", value_name = "KEY=VALUE", value_delimiter = '\n', hide_env_values = true)]
    define: Vec<String>,
    /// Once serving, print the ports as one line of JSON
    #[arg(long, env = "GRAMPUS_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// Stop when standard input ends, as it does when the program that started the server dies
    #[arg(long)]
    until_input_ends: bool,
    #[command(flatten)]
    cluster: ClusterArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
struct ClusterArguments {
    /// Be one node of the cluster that shares this etcd and the bucket. Separate several endpoints by commas
    #[arg(long, env = "GRAMPUS_ETCD", value_name = "URL", value_delimiter = ',')]
    etcd: Vec<String>,
    /// The PEM file of the authority that has signed etcd's certificate [default: the system's]
    #[arg(long, env = "GRAMPUS_ETCD_CA", value_name = "FILE", requires = "etcd")]
    etcd_ca: Option<PathBuf>,
    /// The PEM file of the certificate to show to etcd
    #[arg(long, env = "GRAMPUS_ETCD_CERT", value_name = "FILE", requires_all = ["etcd", "etcd_key"])]
    etcd_cert: Option<PathBuf>,
    /// The PEM file of its key
    #[arg(long, env = "GRAMPUS_ETCD_KEY", value_name = "FILE", requires = "etcd_cert")]
    etcd_key: Option<PathBuf>,
    /// How long a node may be silent before the others take its regions
    #[arg(long, env = "GRAMPUS_LEASE_SECONDS", default_value = "2", value_name = "COUNT", value_parser = value_parser!(u64).range(2..=600))]
    lease_seconds: u64,
    /// Serve a cluster's bucket alone. Any node that still runs is fenced, and exits
    #[arg(long, conflicts_with = "etcd")]
    leave_cluster: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum WalSync {
    /// Once it is on the disk
    Fsync,
    /// Once the kernel has it, which survives kill -9 but not a power cut, like HBase's hflush
    Buffered,
}

pub fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    name_service::use_only_built_in_modules();
    let CommandLine { command, log } = CommandLine::parse();
    // The server's settings decide where its audit goes.
    if !matches!(command, Command::Serve(_)) {
        drop(log.start(Audit::Off));
    }
    match command {
        Command::Serve(arguments) => {
            let run = |settings: Settings| log.start(settings.audit()).and_then(|()| serve::run(settings));
            exit_code(Settings::resolve(*arguments).and_then(run), log)
        }
        Command::Health(arguments) => exit_code(health::run(arguments), log),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut CommandLine::command(), "grampus", &mut script);
            std::io::stdout().write_all(&script).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
        }
        Command::Inspect(arguments) => run_tool(|runtime| inspect::run(arguments, runtime)),
        Command::Verify(arguments) => run_tool(|runtime| verify::run(arguments, runtime)),
        Command::Import(arguments) => migrate::exit_code(migrate::import(arguments)),
        Command::Export(arguments) => migrate::exit_code(migrate::export(arguments)),
    }
}

fn exit_code(outcome: Result<()>, log: LogArguments) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let advice = match error {
        Error::Corrupt { .. } => {
            ". Run `grampus verify` with the same --data and --wal to see what is lost, and how to go on"
        }
        _ => "",
    };
    log.report(&format!("{error}{advice}"));
    ExitCode::FAILURE
}

/// The tool runs outside the runtime, so it may wait for storage.
fn run_tool(tool: impl FnOnce(&Handle) -> Result<()>) -> ExitCode {
    let runtime = Runtime::new().map_err(|cause| Error::storage("start", "threads", cause));
    let Err(error) = runtime.and_then(|runtime| tool(runtime.handle())) else { return ExitCode::SUCCESS };
    eprintln!("grampus: {error}");
    if matches!(error, Error::Corrupt { .. }) { ExitCode::FAILURE } else { ExitCode::from(TROUBLE) }
}
