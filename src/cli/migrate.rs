//! `grampus import` and `grampus export`. The work runs where the storage is owned: in a server, or else here.

use std::{
    ffi::OsStr,
    io::{IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use clap::{Args, FromArgMatches};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use tokio::runtime::{Handle, Runtime};

use super::{
    DataArgument, Place, ServeArguments, policy,
    serve::{Signals, start_node},
    settings::Settings,
    site::Site,
};
use crate::{
    catalog,
    env::Env,
    error::{Error, Result},
    migrate::{Ask, Client, Export, Import, Migrations, Status, Work},
    rpc::Gate,
    security::Secret,
    storage::{self, Directory, ExternalRoots, Location},
};

const RPC_PORT: u16 = 16000;
/// Between lines of progress, where there is no terminal to draw a bar on.
const LINE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct ImportArguments {
    /// HBase's root directory, or a folder that a snapshot was exported to: a path, or an s3a: or hdfs: URI
    #[arg(required_unless_present = "discard")]
    source: Option<String>,
    /// Import this snapshot's table [default: all tables of a root, or the only snapshot of any other folder]
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    /// Import only these tables of a root
    #[arg(long, value_name = "TABLE", value_delimiter = ',')]
    table: Vec<String>,
    /// Give the one table another name
    #[arg(long = "as", value_name = "TABLE")]
    new_name: Option<String>,
    /// Leave out the tables that exist here
    #[arg(long)]
    skip_existing: bool,
    /// Import tables without the coprocessors that Grampus cannot run
    #[arg(long)]
    drop_coprocessors: bool,
    /// Import tables without their region replicas
    #[arg(long)]
    drop_replicas: bool,
    /// HBase's hbase.wal.dir, if that is not its root
    #[arg(long, value_name = "DIR|URI")]
    wal_dir: Option<String>,
    /// Import nothing, and delete the files that unfinished imports have copied
    #[arg(long, conflicts_with = "source")]
    discard: bool,
    #[command(flatten)]
    owner: Owner,
}

#[derive(Args)]
pub struct ExportArguments {
    /// A snapshot that Grampus has taken
    snapshot: String,
    /// HBase's root directory, or any other folder: a path, or an s3a: or hdfs: URI
    destination: String,
    #[command(flatten)]
    owner: Owner,
}

#[derive(Args)]
struct Owner {
    /// The RPC port of a running server, which then does the work in place of --data. Paths are those of its machine
    #[arg(long, value_name = "HOST[:PORT]")]
    server: Option<String>,
    #[command(flatten)]
    data: DataArgument,
    /// The server's hbase-site.xml, if it has TLS or Kerberos. --data must then name its storage too
    #[arg(long, env = "GRAMPUS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// One of the server's settings, as for serve
    #[arg(short = 'D', env = "GRAMPUS_D", value_name = "KEY=VALUE", value_delimiter = '\n', hide_env_values = true)]
    define: Vec<String>,
    /// Use a bucket that was not stopped cleanly. A server that is still running on it will exit
    #[arg(long, conflicts_with = "server")]
    take_over: bool,
}

pub fn import(arguments: ImportArguments) -> Result<()> {
    let Some(source) = arguments.source else { return run(&arguments.owner, Work::Discard(())) };
    let request = Import {
        source: absolute(&source)?,
        snapshot: arguments.snapshot,
        tables: arguments.table,
        new_name: arguments.new_name,
        skips_existing: arguments.skip_existing,
        drops_coprocessors: arguments.drop_coprocessors,
        drops_replicas: arguments.drop_replicas,
        wal_root: arguments.wal_dir.as_deref().map(absolute).transpose()?,
    };
    run(&arguments.owner, Work::Import(request))
}

pub fn export(ExportArguments { snapshot, destination, owner }: ExportArguments) -> Result<()> {
    run(&owner, Work::Export(Export { snapshot, destination: absolute(&destination)? }))
}

pub fn exit_code(outcome: Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    error.to_string().lines().for_each(|line| eprintln!("grampus: {line}"));
    ExitCode::FAILURE
}

fn absolute(text: &str) -> Result<String> {
    Ok(match Location::parse(text)? {
        Location::Local(path) => std::path::absolute(path)
            .map_err(|cause| Error::storage("find", format!("{text:?}"), cause))?
            .display()
            .to_string(),
        remote => remote.to_string(),
    })
}

fn run(owner: &Owner, work: Work) -> Result<()> {
    let runtime = Runtime::new().map_err(|cause| Error::storage("start", "threads", cause))?;
    let outcome = runtime.block_on(async {
        let Some(server) = &owner.server else { return run_here(owner, work).await };
        let has_port = server.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let address = if has_port { server.clone() } else { format!("{server}:{RPC_PORT}") };
        let mut client = Client::new(address, tokio::task::block_in_place(|| gate(owner))?);
        follow(work, async |ask| client.ask(ask).await).await
    });
    // What still runs has been acknowledged to no one.
    std::mem::forget(runtime);
    outcome
}

/// Whoever can read the storage needs no ticket.
fn gate(owner: &Owner) -> Result<Option<Gate>> {
    let Some(policy) = policy::take_for_caller(&mut Site::load(owner.config.as_deref(), &owner.define)?)? else {
        return Ok(None);
    };
    let storage = owner.data.places()?.0.visit(&Handle::current(), false)?;
    storage::check_format(&*storage)?;
    Ok(Some(Gate { policy: policy.into(), secret: Secret::new(Env::system(), storage) }))
}

/// Opens the storage as `serve` would in this environment, but takes no port.
async fn run_here(owner: &Owner, work: Work) -> Result<()> {
    let mut words = vec![OsStr::new("serve"), OsStr::new("--data"), owner.data.data.as_os_str()];
    words.extend(owner.data.wal.iter().flat_map(|wal| [OsStr::new("--wal"), wal.as_os_str()]));
    let arguments = ServeArguments::augment_args(clap::Command::new("serve")).try_get_matches_from(words);
    let arguments = arguments.and_then(|matches| ServeArguments::from_arg_matches(&matches));
    let mut settings = Settings::resolve(arguments.map_err(|cause| Error::CannotStart(cause.to_string()))?)?;
    // Whoever can open the storage needs no leave from a server.
    settings.external_roots = ExternalRoots { roots: None };
    (settings.disk_cache, settings.etcd) = (None, None);
    tokio::task::block_in_place(|| check_storage(&settings.data, owner, &work))?;
    let node = start_node(&settings, RPC_PORT, 0).await?;
    node.switch_compactions(false);
    let migrations = Migrations::new(node.clone());
    let outcome = tokio::select! {
        outcome = follow(work, async |ask| migrations.ask(ask).await) => outcome,
        error = node.failed() => return Err(error),
    };
    outcome.and(node.stop().await)
}

fn check_storage(data: &Place, owner: &Owner, work: &Work) -> Result<()> {
    let refuse = |why: String| Err(Error::CannotStart(format!("{why}. To have that server do the work, use --server")));
    let storage = data.visit(&Handle::current(), false)?;
    let may_be_served = || {
        let state = Handle::current().block_on(catalog::peek(Env::system(), storage.clone()));
        state.map(|state| state.cluster.is_serving)
    };
    // Only an import may create storage.
    if !matches!(work, Work::Import(_)) {
        storage::check_format(&*storage)?;
    }
    match data {
        Place::Directory(path) => match Directory::lock(path) {
            Err(Error::CannotStart(in_use)) => refuse(in_use),
            locked => locked.map(drop),
        },
        // To open a bucket is to fence its server.
        Place::Bucket(url) if !owner.take_over && may_be_served()? => {
            refuse(format!("{url} may be in use by a Grampus server; if it is not, use --take-over"))
        }
        Place::Bucket(_) => Ok(()),
        Place::Memory => Err(Place::not_for_tools()),
    }
}

/// A first signal cancels the job and waits for it to stop. A second does not wait.
async fn follow(work: Work, mut ask: impl AsyncFnMut(Ask) -> Result<Status>) -> Result<()> {
    let (mut signals, mut display) = (Signals::listen()?, Display::new());
    let mut next = Ask { work: Some(work), ..Ask::default() };
    let status = loop {
        let mut cancels = next.cancels;
        let mut answer = std::pin::pin!(ask(next));
        let status = loop {
            tokio::select! {
                status = &mut answer => break status?,
                () = signals.next() => if std::mem::replace(&mut cancels, true) {
                    return Err(Error::CannotStart("interrupted".into()));
                },
            }
        };
        if status.has_ended {
            break status;
        }
        display.show(&status);
        next = Ask { work: None, job: status.job, cancels };
    };
    drop(display);
    // The work is done, whether or not anyone reads of it.
    status.report.iter().for_each(|line| drop(writeln!(std::io::stdout(), "{line}")));
    status.failure.map_or(Ok(()), |failure| Err(Error::Invalid(failure)))
}

struct Display {
    bar: ProgressBar,
    last_line_at: Instant,
}

impl Display {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} Reading what there is to copy").expect("it is well formed");
        let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        Self { bar, last_line_at: Instant::now() }
    }

    fn show(&mut self, &Status { done_bytes, total_bytes, .. }: &Status) {
        if total_bytes > 0 && self.bar.length().is_none() {
            let template = "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
            self.bar.set_style(ProgressStyle::with_template(template).expect("it is well formed"));
            self.bar.set_length(total_bytes);
            self.bar.reset_eta();
        }
        self.bar.set_position(done_bytes);
        self.bar.tick();
        if !std::io::stderr().is_terminal() && total_bytes > 0 && self.last_line_at.elapsed() >= LINE_PERIOD {
            self.last_line_at = Instant::now();
            let _ = writeln!(std::io::stderr(), "Copied {} of {}", HumanBytes(done_bytes), HumanBytes(total_bytes));
        }
    }
}
