//! The scanners that clients have open, and their leases.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use dashmap::DashMap;
use foldhash::fast::RandomState;

use super::scan::OpenScan;
use crate::{
    env::Env,
    error::{Error, Result},
    region::{Charge, Gauge},
    rpc::Peer,
    schema::TableName,
};

const MAX_SCANNERS: usize = 100_000;
/// When there is no room for another, those idle this long lose their lease. Their clients open them again.
const IDLE_WHEN_FULL: Duration = Duration::from_secs(2);
const SWEEP_PERIOD: Duration = Duration::from_secs(1);
/// In the id of a scan that its first call finished, which then needs no entry.
const FINISHED_BIT: u64 = 1;

pub struct Scanners {
    env: Env,
    lease: Duration,
    entries: DashMap<u64, Entry, RandomState>,
    used_bytes: Arc<Gauge>,
    max_bytes: usize,
    next_id: AtomicU64,
}

/// Who has opened a scanner, and on what.
#[derive(Clone)]
pub struct Origin {
    pub peer: Arc<Peer>,
    pub table: TableName,
}

struct Entry {
    /// Only where calls pass a gate.
    origin: Option<Origin>,
    last_used: Duration,
    next_call: u64,
    state: State,
    charge: Option<Charge>,
}

enum State {
    Idle(Box<OpenScan>),
    InCall,
    /// Remembered for clients that go on until they get an empty reply.
    Finished,
}

impl Scanners {
    pub fn start(env: &Env, boot: u64, lease: Duration, max_bytes: usize) -> Arc<Self> {
        // An id from before a restart must not name someone else's scanner.
        let (entries, used_bytes, next_id) =
            (DashMap::default(), Arc::default(), AtomicU64::new((boot % (1 << 19)) << 44));
        let scanners = Arc::new(Self { env: env.clone(), lease, entries, used_bytes, max_bytes, next_id });
        let swept = scanners.clone();
        env.spawn(async move {
            loop {
                swept.env.sleep(SWEEP_PERIOD).await;
                swept.sweep();
            }
        });
        scanners
    }

    pub fn id_for_finished(&self) -> u64 {
        self.new_id() | FINISHED_BIT
    }

    /// `bytes` is what the scan is thought to hold.
    pub fn insert(&self, scan: OpenScan, origin: Option<Origin>, bytes: usize, next_call: u64) -> Result<u64> {
        if self.is_full() {
            return Err(Error::RegionTooBusy(format!(
                "Too many scanners are open: the limit is {MAX_SCANNERS}, or {} bytes. Close those that are done",
                self.max_bytes
            )));
        }
        let (id, state, charge) =
            (self.new_id(), State::Idle(Box::new(scan)), Charge::new(self.used_bytes.clone(), bytes));
        self.entries.insert(id, Entry { origin, last_used: self.env.uptime(), next_call, state, charge: Some(charge) });
        Ok(id)
    }

    /// For an id that has no entry.
    pub fn check_finished(id: u64) -> Result<()> {
        if id & FINISHED_BIT != 0 { Ok(()) } else { Err(Error::UnknownScanner(id)) }
    }

    pub fn origin(&self, id: u64) -> Option<Origin> {
        self.entries.get(&id)?.origin.clone()
    }

    /// Counts a call and renews the lease. Unless the scan has finished, `takes` it until it is [put back](Self::put_back).
    pub fn begin_call(&self, id: u64, call: Option<u64>, takes: bool) -> Result<Option<Box<OpenScan>>> {
        if id & FINISHED_BIT != 0 {
            return Ok(None);
        }
        let now = self.env.uptime();
        let mut entry = self
            .entries
            .get_mut(&id)
            .filter(|entry| !entry.has_idled(now, self.lease))
            .ok_or(Error::UnknownScanner(id))?;
        entry.last_used = now;
        if let Some(received) = call {
            if received != entry.next_call {
                return Err(Error::OutOfOrderScannerNext { expected: entry.next_call, received });
            }
            entry.next_call += 1;
        }
        if !takes || matches!(entry.state, State::Finished) {
            return Ok(None);
        }
        match std::mem::replace(&mut entry.state, State::InCall) {
            State::Idle(scan) => Ok(Some(scan)),
            _ => Err(Error::ScannerReset(format!("Scanner {id} is still answering an earlier call"))),
        }
    }

    /// With `None` if the scan has finished, or its client has closed it.
    pub fn put_back(&self, id: u64, scan: Option<Box<OpenScan>>) {
        if scan.is_none() && self.entries.len() > MAX_SCANNERS / 2 {
            return self.remove(id);
        }
        if let Some(mut entry) = self.entries.get_mut(&id).filter(|entry| !matches!(entry.state, State::Finished)) {
            entry.charge.take_if(|_| scan.is_none());
            (entry.last_used, entry.state) = (self.env.uptime(), scan.map_or(State::Finished, State::Idle));
        }
    }

    pub fn remove(&self, id: u64) {
        self.entries.remove(&id);
    }

    fn new_id(&self) -> u64 {
        self.next_id.fetch_add(2, Ordering::Relaxed)
    }

    fn is_full(&self) -> bool {
        self.used_bytes.get() >= self.max_bytes || self.entries.len() >= MAX_SCANNERS
    }

    fn sweep(&self) {
        let (now, lease) =
            (self.env.uptime(), if self.is_full() { self.lease.min(IDLE_WHEN_FULL) } else { self.lease });
        self.entries.retain(|_, entry| !entry.has_idled(now, lease));
        if self.entries.is_empty() {
            self.entries.shrink_to_fit();
        }
    }
}

impl Entry {
    fn has_idled(&self, now: Duration, limit: Duration) -> bool {
        !matches!(self.state, State::InCall) && now > self.last_used + limit
    }
}
