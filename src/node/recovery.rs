//! Brings regions back to where their last acknowledged write left them.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, stream};

use super::Node;
use crate::{
    catalog::{Change, RegionSet, State, StoredRegion, Wal},
    env::{Flaw, is_planted},
    error::{Error, Result},
    log::{LogReader, Position},
    region::{NonceFile, Record, Region},
    storage::persist,
};

const NONCE_FILES_AT_ONCE: usize = 128;

/// What must be read before some regions can serve.
#[derive(Default)]
pub(super) struct Arrears {
    pub regions: Vec<Arc<Region>>,
    /// Each with the id of a region that needs it.
    pub nonce_files: Vec<(u64, NonceFile)>,
    /// By the order of replay, each with the regions that list it, by id.
    wals: BTreeMap<u64, (Wal, HashMap<u64, Arc<Region>>)>,
}

impl Arrears {
    /// False if the region needs nothing. The nonces of the files that are `known`, or were written here, are in memory.
    pub fn add(&mut self, region: &Arc<Region>, stored: &StoredRegion, state: &State, known: &HashSet<String>) -> bool {
        let is_new = |file: &&NonceFile| !known.contains(&file.name) && file.boot() != Some(stored.owner);
        let known_before = self.nonce_files.len();
        self.nonce_files
            .extend(stored.flushed.nonce_files.iter().filter(is_new).map(|file| (stored.info.id, file.clone())));
        for wal in stored.logs.iter().filter_map(|boot| state.wals.get(boot)) {
            let (_, regions) = self.wals.entry(wal.burial).or_insert_with(|| (*wal, HashMap::default()));
            regions.insert(region.info.id, region.clone());
        }
        let is_behind = self.nonce_files.len() > known_before || !stored.logs.is_empty();
        self.regions.extend(is_behind.then(|| region.clone()));
        is_behind
    }
}

impl Node {
    /// Returns why some regions could not be, by id. Those commit nothing more, so they can be opened afresh.
    pub(super) async fn recover(&self, arrears: &Arrears) -> HashMap<u64, Error> {
        let unread = self.load_nonces(arrears.nonce_files.iter().map(|(_, file)| file.clone()).collect()).await;
        let needs = arrears.nonce_files.iter();
        let mut failures: HashMap<_, _> =
            needs.filter_map(|(id, file)| Some((*id, unread.get(&file.name)?.clone()))).collect();
        for (wal, regions) in arrears.wals.values() {
            // A flush after a WAL that was passed over would lose its writes for good.
            let mut regions = regions.clone();
            regions.retain(|id, _| !failures.contains_key(id));
            if let Err(error) = self.replay(*wal, &regions, &arrears.regions).await {
                failures.extend(regions.into_keys().map(|id| (id, error.clone())));
            }
        }
        for region in arrears.regions.iter().filter(|region| failures.contains_key(&region.info.id)) {
            region.abandon().await;
        }
        failures
    }

    /// Lets go of the WALs that regions have replayed, and since flushed.
    pub(super) async fn note_recovered(&self) -> Result<()> {
        if self.catalog.state().wals.values().all(|wal| wal.burial == 0) {
            return Ok(());
        }
        let changes: Vec<_> = {
            let (state, online) = (self.catalog.state(), self.online.read());
            let is_done = |stored: &&StoredRegion| {
                !stored.logs.is_empty()
                    && online.get(stored.info.encoded_name()).is_some_and(|region| !region.unflushed().is_replayed)
            };
            let done = state.regions_on(self.boot()).filter(is_done);
            let logs = done.flat_map(|stored| stored.logs.iter().map(|log| (&stored.info, *log)));
            RegionSet::group(logs).map(Change::Recovered).collect()
        };
        if changes.is_empty() { Ok(()) } else { self.commit(changes).await }
    }

    /// Returns why some could not be read, by name.
    async fn load_nonces(&self, mut files: Vec<NonceFile>) -> HashMap<String, Error> {
        NonceFile::put_in_order(&mut files);
        let (env, host) = (self.env(), &self.host);
        let needed = NonceFile::needed(&files, env.now(), host.memory.nonce_bytes());
        let fetch = |index: usize| {
            let file = needed[index].clone();
            persist(env, &host.storage, move |storage| file.fetch(storage))
        };
        let mut fetched = stream::iter(0..needed.len()).map(fetch).buffered(NONCE_FILES_AT_ONCE);
        let mut unread = HashMap::default();
        for file in needed {
            let contents = fetched.next().await.expect("there is one for each");
            let outcome = contents.and_then(|contents| file.visit(&contents, |record| host.nonces.remember(record)));
            unread.extend(outcome.err().map(|error| (file.name.clone(), error)));
        }
        unread
    }

    /// Each of a dead node's heirs reads its whole WAL. The first to reach the end fences it there for all.
    async fn replay(&self, wal: Wal, regions: &HashMap<u64, Arc<Region>>, recovering: &[Arc<Region>]) -> Result<()> {
        let place = self.wal_place(wal);
        let mut reader = LogReader::open(place.clone(), Position(wal.floor)).await?;
        let mut next = reader.next().await?;
        if next.is_none() {
            let wal = format!("{}/{}", place.storage.location(), place.folder);
            return Err(Error::corrupt(wal, "it is missing, and may hold acknowledged writes"));
        }
        while let Some(frame) = next.filter(|frame| !frame.is_marker()) {
            for record in
                frame.records().filter(|record| Record::region_of(record).is_some_and(|id| regions.contains_key(&id)))
            {
                let record =
                    Record::decode(record).ok_or_else(|| Error::corrupt(&place.folder, "a record is malformed"))?;
                regions[&record.region].replay(&record).await?;
            }
            // The dead may have had more memory to spare.
            if self.host.memstores.get() >= self.host.memstore_limit_bytes() {
                self.flush_regions(&[recovering, &self.regions()].concat()).await?;
            }
            next = if is_planted(Flaw::SkippedFence) { reader.next().await? } else { reader.next_or_fence().await? };
        }
        Ok(())
    }
}
