//! What the master wants of the regions' owners, beyond what the catalog says.
//!
//! An errand stays on the master's board until whoever posted it lets go, and each node mirrors those that are for it.
//! A node learns that an errand has gone only together with the commits made before that. So regions that were closed
//! for a change stay closed until the change is in their owner's catalog, or never can be, even if the master dies.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use foldhash::HashSet;
use parking_lot::Mutex;

use super::Node;
use crate::{env::Bell, error::Result, schema::RegionInfo};

/// An id is the boot that posted the errand, and a count in this many bits.
const COUNT_BITS: u32 = 36;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Errand {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(enumeration = "Duty", tag = "2")]
    pub duty: i32,
    /// Ids. Those that the node does not own are passed over.
    #[prost(uint64, repeated, tag = "3")]
    pub regions: Vec<u64>,
    #[prost(string, repeated, tag = "4")]
    pub files: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Duty {
    /// Done once the regions are open.
    Open = 0,
    Flush = 1,
    /// Flushes the regions, and keeps them closed to all but gets.
    Close = 2,
    /// To gets as well, as another node may next write their rows.
    Evict = 3,
    /// Finds which of the files some read still holds.
    Forget = 4,
    /// Finds how busy the node's regions are.
    Measure = 5,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Findings {
    #[prost(string, repeated, tag = "1")]
    pub held_files: Vec<String>,
    /// Rows a second, by region id.
    #[prost(btree_map = "uint64, uint64", tag = "2")]
    pub rates: BTreeMap<u64, u64>,
}

pub struct Board {
    /// By id. Taken before the catalog's state.
    entries: Mutex<BTreeMap<u64, Entry>>,
    own_boot: u64,
    count: AtomicU64,
    bell: Bell,
}

struct Entry {
    /// Of the node that is to do it.
    boot: u64,
    errand: Arc<Errand>,
    outcome: Option<Result<Findings>>,
}

/// Keeps an errand on the board.
pub struct Posted<'a> {
    board: &'a Board,
    id: u64,
    boot: u64,
}

impl Errand {
    pub fn new(duty: Duty, regions: Vec<u64>) -> Self {
        Self { duty: duty.into(), regions, ..Self::default() }
    }

    pub fn closes(&self) -> bool {
        matches!(self.duty(), Duty::Close | Duty::Evict)
    }
}

impl Board {
    pub fn new(own_boot: u64, bell: Bell) -> Self {
        Self { entries: Mutex::default(), own_boot, count: AtomicU64::new(0), bell }
    }

    pub fn post(&self, boot: u64, errand: Errand) -> Posted<'_> {
        let id = self.own_boot << COUNT_BITS | self.count.fetch_add(1, Ordering::Relaxed);
        self.entries.lock().insert(id, Entry { boot, errand: Arc::new(Errand { id, ..errand }), outcome: None });
        self.bell.ring();
        Posted { board: self, id, boot }
    }

    /// In the order of their ids.
    pub fn errands_for(&self, boot: u64) -> Vec<Arc<Errand>> {
        self.entries.lock().values().filter(|entry| entry.boot == boot).map(|entry| entry.errand.clone()).collect()
    }

    pub fn finish(&self, boot: u64, id: u64, outcome: Result<Findings>) {
        if let Some(entry) = self.entries.lock().get_mut(&id).filter(|entry| entry.boot == boot) {
            entry.outcome.get_or_insert(outcome);
        }
        self.bell.ring();
    }

    /// Lets `look` see the regions that have been closed for a change. None of those changes ends meanwhile.
    pub fn with_closed<T>(&self, look: impl FnOnce(&HashSet<u64>) -> T) -> T {
        let entries = self.entries.lock();
        let closed = entries.values().filter(|entry| entry.errand.closes() && matches!(entry.outcome, Some(Ok(_))));
        look(&closed.flat_map(|entry| entry.errand.regions.iter().copied()).collect())
    }

    /// The ids of the errands that another node has posted.
    pub fn mirrored(&self) -> Vec<u64> {
        self.entries.lock().keys().copied().filter(|id| !self.is_own(*id)).collect()
    }

    /// Of those, one that has ended and is not among the `reported`.
    pub fn unreported(&self, reported: &mut HashSet<u64>) -> Option<(u64, Result<Findings>)> {
        let entries = self.entries.lock();
        reported.retain(|id| entries.contains_key(id));
        let mut others = entries.iter().filter(|(id, _)| !self.is_own(**id) && !reported.contains(id));
        others.find_map(|(id, entry)| Some((*id, entry.outcome.clone()?)))
    }

    /// `ids` are in order, and are all that the master has for this node. `new` are those that it lacks.
    pub fn mirror(&self, ids: &[u64], new: Vec<Errand>) {
        let mut entries = self.entries.lock();
        entries.retain(|id, _| self.is_own(*id) || ids.binary_search(id).is_ok());
        for errand in new.into_iter().map(Arc::new) {
            entries.entry(errand.id).or_insert(Entry { boot: self.own_boot, errand, outcome: None });
        }
        self.bell.ring();
    }

    fn is_own(&self, id: u64) -> bool {
        id >> COUNT_BITS == self.own_boot
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.board.entries.lock().remove(&self.id);
        self.board.bell.ring();
    }
}

/// How an errand stands.
enum Progress {
    Waiting,
    Ended(Result<Findings>),
    Orphaned,
}

impl Node {
    /// Has the regions' owners do it. If one dies first, its heirs do. A region that is no longer to be open is passed
    /// over, as it was flushed when it closed. Regions stay closed until what this returns is dropped.
    pub(super) async fn dispatch(&self, duty: Duty, regions: &[RegionInfo]) -> Result<Vec<Posted<'_>>> {
        let (mut unsent, mut sent, mut done) = (Vec::from_iter(regions), Vec::new(), Vec::new());
        let look = || {
            for (posted, regions) in std::mem::take(&mut sent) {
                match self.progress_of(&posted) {
                    Progress::Waiting => sent.push((posted, regions)),
                    Progress::Ended(Ok(_)) => done.push(posted),
                    Progress::Ended(Err(error)) => return Some(Err(error)),
                    Progress::Orphaned => unsent.extend(regions),
                }
            }
            let (state, mut by_owner) = (self.catalog.state(), BTreeMap::<_, Vec<_>>::new());
            unsent.retain(|info| {
                state.servable_region(info).is_some_and(|region| {
                    state.owner_of(region).map(|owner| by_owner.entry(owner.boot).or_default().push(*info)).is_none()
                })
            });
            drop(state);
            for (boot, regions) in by_owner {
                let errand = Errand::new(duty, regions.iter().map(|info| info.id).collect());
                sent.push((self.board.post(boot, errand), regions));
            }
            (unsent.is_empty() && sent.is_empty()).then_some(Ok(()))
        };
        self.unless_failed(self.bell.find(look)).await??;
        Ok(done)
    }

    /// What each member finds. One that dies meanwhile is left out.
    pub(super) async fn ask_every_member(&self, errand: &Errand) -> Result<Vec<Findings>> {
        let boots: Vec<_> = self.catalog.state().members.keys().copied().collect();
        let mut findings = Vec::new();
        for posted in boots.into_iter().map(|boot| self.board.post(boot, errand.clone())).collect::<Vec<_>>() {
            findings.extend(self.outcome_of(&posted).await?);
        }
        Ok(findings)
    }

    /// Needs no master's word.
    pub(super) async fn run_on_own_regions(&self, duty: Duty) -> Result<Posted<'_>> {
        let ids = self.catalog.state().regions_on(self.boot()).map(|region| region.info.id).collect();
        let posted = self.board.post(self.boot(), Errand::new(duty, ids));
        self.outcome_of(&posted).await.map(|_| posted)
    }

    async fn outcome_of(&self, posted: &Posted<'_>) -> Result<Option<Findings>> {
        let look = || match self.progress_of(posted) {
            Progress::Waiting => None,
            Progress::Ended(outcome) => Some(outcome.map(Some)),
            Progress::Orphaned => Some(Ok(None)),
        };
        self.unless_failed(self.bell.find(look)).await?
    }

    /// No report is taken from the buried, so membership is read first.
    fn progress_of(&self, posted: &Posted<'_>) -> Progress {
        let is_member = self.catalog.state().members.contains_key(&posted.boot);
        match self.board.entries.lock()[&posted.id].outcome.clone() {
            Some(outcome) => Progress::Ended(outcome),
            None if is_member => Progress::Waiting,
            None => Progress::Orphaned,
        }
    }
}
