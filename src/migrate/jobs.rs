//! The imports and exports of one process. A job outlives the call that started it, and its client.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{Ask, Status, Work, export, import, progress::Progress};
use crate::{
    error::{Error, Result},
    node::Node,
    rpc::{Call, Reply},
};

/// How often a client hears of progress.
const LONGEST_WAIT: Duration = Duration::from_millis(200);
const MOST_RUNNING: usize = 4;
/// With those that have ended, whose clients have yet to ask.
const MOST_KEPT: usize = 64;
/// Room for some 30,000 names of tables.
const MAX_REQUEST_BYTES: usize = 1 << 20;

pub struct Migrations {
    node: Arc<Node>,
    /// Oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
}

struct Job {
    id: u64,
    work: Work,
    progress: Arc<Progress>,
    outcome: SetOnce<Result<()>>,
}

impl Migrations {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, jobs: Mutex::default() }
    }

    /// For the audit log. A question about progress changes nothing.
    pub fn change_asked(call: &Call) -> Result<Option<String>> {
        if call.parameter.len() > MAX_REQUEST_BYTES {
            return Err(Error::Invalid(format!("A request to import may take {MAX_REQUEST_BYTES} bytes")));
        }
        let ask: Ask = call.decode()?;
        let work = ask.work.map(|work| format!("{:.1000}", format!("{work:?}")));
        Ok(work.or_else(|| ask.cancels.then(|| format!("cancels job {}", ask.job))))
    }

    pub async fn serve(&self, call: &Call) -> Result<Reply> {
        Ok(Reply::new(&self.ask(call.decode()?).await?))
    }

    pub async fn ask(&self, ask: Ask) -> Result<Status> {
        let unknown = || Error::Invalid("the server has restarted; the same command takes the work up again".into());
        let job = match ask.work {
            Some(work) => self.start(work)?,
            None => self.jobs.lock().iter().find(|job| job.id == ask.job).cloned().ok_or_else(unknown)?,
        };
        if ask.cancels {
            job.progress.cancel();
        }
        let (outcome, progress) = (self.node.env().timeout(LONGEST_WAIT, job.outcome.wait()).await, &job.progress);
        Ok(Status {
            job: job.id,
            total_bytes: progress.total_bytes.load(Relaxed),
            done_bytes: progress.done_bytes.load(Relaxed),
            has_ended: outcome.is_some(),
            report: outcome.map(|_| progress.report.lock().clone()).unwrap_or_default(),
            failure: outcome.and_then(|outcome| Some(outcome.as_ref().err()?.to_string())),
        })
    }

    fn start(&self, work: Work) -> Result<Arc<Job>> {
        self.node.check_lease()?;
        let mut jobs = self.jobs.lock();
        let running: Vec<_> = jobs.iter().filter(|job| !job.outcome.initialized()).collect();
        let has_receipts = |work: &Work| !matches!(work, Work::Export(_));
        if let Some(same) = running.iter().find(|job| job.work == work) {
            return Ok(Arc::clone(same));
        } else if has_receipts(&work) && running.iter().any(|job| has_receipts(&job.work)) {
            return Err(Error::Invalid("another import is running, and only one may".into()));
        } else if running.len() >= MOST_RUNNING {
            return Err(Error::Invalid(format!("{MOST_RUNNING} imports and exports are running, and no more may")));
        }
        if let Some(oldest) = jobs.iter().position(|job| job.outcome.initialized()).filter(|_| jobs.len() >= MOST_KEPT)
        {
            jobs.remove(oldest);
        }
        let job =
            Arc::new(Job { id: self.node.env().random(), work, progress: Arc::default(), outcome: SetOnce::new() });
        jobs.push(job.clone());
        self.node.env().spawn(job.clone().run(self.node.clone()));
        Ok(job)
    }
}

impl Job {
    async fn run(self: Arc<Self>, node: Arc<Node>) {
        let (env, progress) = (node.env().clone(), self.progress.clone());
        let outcome = match self.work.clone() {
            Work::Import(request) => import::run(node, request, progress).await,
            Work::Export(request) => env.background(move || export::run(&node, &request, &progress)).await,
            Work::Discard(()) => env.blocking(move || import::discard(&node, &progress)).await,
        };
        self.outcome.set(outcome).expect("a job runs once");
    }
}
