//! Opens and closes this node's regions, to match the catalog, and runs its errands.
//!
//! It looks at how things stand, and not at what has changed, so it may miss any number of changes. A region that has
//! been closed is never used again: once its errand has gone, whatever the catalog then says is opened in its place.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use super::{
    Node,
    errands::{Duty, Errand, Findings},
    flusher::FLUSHES_AT_ONCE,
    online::ByEncodedName,
    recovery::Arrears,
};
use crate::{
    error::{Error, Result},
    region::Region,
};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
const MEASURING_TIME: Duration = Duration::from_secs(2);

struct Steward<'a> {
    node: &'a Node,
    /// By id.
    regions: BTreeMap<u64, (Arc<Region>, Stage)>,
    /// The version of the catalog's layout that `regions` match.
    matched: Option<u64>,
    /// The ids of the errands that are on the board, and have been begun.
    begun: HashSet<u64>,
    /// Other nodes' nonce files that have been read here.
    nonce_files: HashSet<String>,
    running: FuturesUnordered<BoxFuture<'a, Event>>,
}

#[derive(Clone, PartialEq)]
enum Stage {
    Recovering,
    /// Until it is tried again.
    Failed(Error),
    Open,
    Closing,
    Closed {
        errand: u64,
    },
}

enum Event {
    /// With why some could not be, by id.
    Recovered(Arrears, HashMap<u64, Error>),
    PauseEnded(Vec<Arc<Region>>),
    Ran(Arc<Errand>, Vec<Arc<Region>>, Result<Findings>),
}

impl Node {
    pub(super) async fn run_steward(self: Arc<Self>) {
        let (regions, begun, nonce_files, running) = Default::default();
        let mut steward = Steward { node: &self, regions, matched: None, begun, nonce_files, running };
        loop {
            let ring = self.bell.next_ring();
            // Before the catalog, which is then at least as new.
            let errands = self.board.errands_for(self.boot());
            let ids: HashSet<_> = errands.iter().map(|errand| errand.id).collect();
            let has_lost_errands = steward.begun.extract_if(|id| !ids.contains(id)).count() > 0;
            if has_lost_errands || steward.matched != Some(self.catalog.state().layout_version) {
                steward.match_catalog(&ids);
            }
            errands.into_iter().for_each(|errand| steward.begin_if_ready(errand));
            tokio::select! {
                biased;
                Some(event) = steward.running.next() => steward.note(event),
                () = ring => {}
            }
        }
    }

    /// Stops the regions' writes and compactions, and flushes them. If that fails they carry on.
    async fn quiesce(&self, regions: &[Arc<Region>]) -> Result<()> {
        // What would take long is flushed first while writes go on, which shortens their wait.
        let is_slow = |region: &&Arc<Region>| {
            regions.len() > FLUSHES_AT_ONCE || region.unflushed().bytes > region.flush_size_bytes() / 16
        };
        self.flush_regions(&regions.iter().filter(is_slow).cloned().collect::<Vec<_>>()).await?;
        for region in regions {
            region.set_open(false).await;
        }
        if let Err(error) = self.flush_regions(regions).await {
            for region in regions {
                region.set_open(true).await;
            }
            return Err(error);
        }
        self.note_recovered().await
    }

    async fn run_errand(&self, errand: &Errand, regions: &[Arc<Region>]) -> Result<Findings> {
        let mut findings = Findings::default();
        match errand.duty() {
            Duty::Open => {}
            Duty::Flush => self.flush_regions(regions).await?,
            Duty::Close | Duty::Evict => self.quiesce(regions).await?,
            Duty::Forget => {
                let (host, files) = (self.host.clone(), errand.files.iter().cloned());
                let (free, held): (Vec<_>, _) = files.partition(|name| host.forget_file(name));
                findings.held_files = held;
                self.env().blocking(move || host.files.drop_copies(&free)).await;
            }
            Duty::Measure => {
                let count = |region: &Arc<Region>| region.requests.reads() + region.requests.writes();
                let before: HashMap<_, _> = self.regions().iter().map(|it| (it.info.id, count(it))).collect();
                self.env().sleep(MEASURING_TIME).await;
                let rate = |region: &Arc<Region>| {
                    let rows = count(region).checked_sub(*before.get(&region.info.id)?)?;
                    Some((region.info.id, rows / MEASURING_TIME.as_secs()))
                };
                findings.rates.extend(self.regions().iter().filter_map(rate));
            }
        }
        Ok(findings)
    }
}

impl<'a> Steward<'a> {
    /// In one step, so that a get never meets an old region after a new one has taken a write.
    fn match_catalog(&mut self, errands: &HashSet<u64>) {
        let node = self.node;
        let (state, mut online) = (node.catalog.state(), node.online.write());
        let is_over = |_: &u64, (region, stage): &mut (Arc<Region>, Stage)| {
            matches!(stage, Stage::Closed { errand } if !errands.contains(errand))
                || state.servable_region(&region.info).is_none_or(|stored| stored.owner != node.boot())
        };
        let over: Vec<_> = self.regions.extract_if(.., is_over).map(|(_, (region, _))| region).collect();
        over.iter().for_each(|region| drop(online.swap_remove(region.info.encoded_name())));

        self.nonce_files.retain(|name| state.claims.contains(name));
        let (mut arrears, mut opened) = (Arrears::default(), Vec::new());
        for table in state.tables.values() {
            for stored in table.servable_regions().filter(|stored| stored.owner == node.boot()) {
                if self.regions.contains_key(&stored.info.id) {
                    continue;
                }
                let region =
                    Region::open(node.host.clone(), table.descriptor.clone(), stored.info.clone(), &stored.flushed);
                opened.extend((!over.is_empty()).then(|| region.clone()));
                let stage = match arrears.add(&region, stored, &state, &self.nonce_files) {
                    true => Stage::Recovering,
                    false => node.put_online(&mut online, &region),
                };
                self.regions.insert(stored.info.id, (region, stage));
            }
        }
        if !arrears.regions.is_empty() {
            let recover = async move {
                let outcome = node.recover(&arrears).await;
                Event::Recovered(arrears, outcome)
            };
            self.running.push(recover.boxed());
        }
        if self.matched.replace(state.layout_version) != Some(state.layout_version) {
            node.layout_changed.send_replace(());
        }
        // The compactor takes these locks in the other order.
        drop((state, online));
        for old in over.iter().filter(|old| old.compaction_state() != Default::default()) {
            for heir in opened.iter().filter(|region| region.info.overlaps(&old.info)) {
                heir.inherit_compaction_requests(old);
                node.look_at(heir);
            }
        }
        if !over.is_empty() {
            node.garbage_made.notify_one();
        }
    }

    fn begin_if_ready(&mut self, errand: Arc<Errand>) {
        if self.begun.contains(&errand.id) {
            return;
        }
        let (node, mut regions) = (self.node, Vec::new());
        for (region, stage) in errand.regions.iter().filter_map(|id| self.regions.get(id)) {
            match stage {
                Stage::Open => regions.push(region.clone()),
                Stage::Closed { .. } if errand.duty() == Duty::Flush => {}
                Stage::Failed(error) => {
                    self.begun.insert(errand.id);
                    return node.board.finish(node.boot(), errand.id, Err(error.clone()));
                }
                Stage::Recovering | Stage::Closing | Stage::Closed { .. } => return,
            }
        }
        self.begun.insert(errand.id);
        if errand.closes() {
            self.set_stage(&regions, |_| Stage::Closing);
        }
        let run = async move {
            let outcome = node.run_errand(&errand, &regions).await;
            Event::Ran(errand, regions, outcome)
        };
        self.running.push(run.boxed());
    }

    fn note(&mut self, event: Event) {
        let node = self.node;
        match event {
            Event::Recovered(arrears, failures) => {
                let mut online = node.online.write();
                self.set_stage(&arrears.regions, |region| match failures.get(&region.info.id) {
                    None => node.put_online(&mut online, region),
                    Some(error) => Stage::Failed(error.clone()),
                });
                node.host.flush_wanted.notify_one();
                node.garbage_made.notify_one();
                let failed: Vec<_> =
                    arrears.regions.into_iter().filter(|it| failures.contains_key(&it.info.id)).collect();
                let Some(first) = failed.first() else {
                    return self.nonce_files.extend(arrears.nonce_files.into_iter().map(|(_, file)| file.name));
                };
                // A lone server's start fails with the same words.
                if node.is_clustered() {
                    tracing::warn!(
                        "cannot open {} regions, and will try again: {}",
                        failed.len(),
                        failures[&first.info.id]
                    );
                }
                self.running.push(node.env().sleep(PAUSE_AFTER_FAILURE).map(|()| Event::PauseEnded(failed)).boxed());
            }
            Event::PauseEnded(regions) => {
                regions.iter().for_each(|region| drop(self.regions.remove(&region.info.id)));
                self.matched = None;
            }
            Event::Ran(errand, regions, outcome) => {
                if errand.closes() && outcome.is_err() {
                    self.set_stage(&regions, |_| Stage::Open);
                } else if errand.closes() {
                    self.set_stage(&regions, |_| Stage::Closed { errand: errand.id });
                    let evicted = regions.iter().filter(|_| errand.duty() == Duty::Evict);
                    let mut online = node.online.write();
                    evicted.for_each(|region| drop(online.swap_remove(region.info.encoded_name())));
                    // It may have left the board already.
                    self.begun.insert(errand.id);
                }
                node.board.finish(node.boot(), errand.id, outcome);
            }
        }
    }

    /// Passes over any that the catalog has taken away.
    fn set_stage(&mut self, regions: &[Arc<Region>], mut stage: impl FnMut(&Arc<Region>) -> Stage) {
        for region in regions {
            self.regions.entry(region.info.id).and_modify(|(_, old)| *old = stage(region));
        }
    }
}

impl Node {
    fn put_online(&self, online: &mut ByEncodedName, region: &Arc<Region>) -> Stage {
        online.insert(region.info.name().slice_ref(region.info.encoded_name()), region.clone());
        self.look_at(region);
        Stage::Open
    }
}
