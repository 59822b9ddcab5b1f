//! The one record of what exists: tables, their regions and files, snapshots, the WALs that hold the rest,
//! rights and quotas.
//!
//! ```text
//! catalog/<n>       a log of edits
//! checkpoint/<n>    the state that the frames before n add up to, with a spare
//! ```
//!
//! Each change of state is one commit, in one frame, so a crash leaves the old state or the new. The state in memory
//! holds only what is durable. Only the master writes it, having taken it over from whoever did last. Every other
//! node of a cluster keeps a copy, to which it applies the edits that the master passes on.

pub mod checkpoint;
mod claims;
mod edit;
mod owners;
mod quotas;
mod right;
mod rights;
mod state;
mod usage;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use arc_swap::{ArcSwap, Guard};
use bytes::Bytes;
use edit::Edit;
pub use edit::{
    Change, Cluster, Compaction, Flush, Member, NewStanding, Receipt, RegionRecord, RegionSet, Replacement, Snapshot,
    SnapshotInfo, SnapshotKind, Standing, Switch, Switched, TableRecord, Wal,
};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use prost::Message;
pub use quotas::{EXCEED_ROW, QUOTA_TABLE, QuotaRecord, Quotas, Subject, ThrottleSwitches, Violation};
pub use right::{ACL_TABLE, Actions, Grant, Place, Right, Scope, holder_name};
pub use rights::{Rights, Who};
pub use state::{State, StoredRegion, Table};
use tokio::sync::SetOnce;
pub use usage::Usage;

use crate::{
    env::{Bell, Env},
    error::{Error, Result},
    log::{Log, LogOptions, LogPlace, LogReader, Position},
    storage::{CATALOG_FOLDER, Storage, persist},
};

pub const LOG_ID: u64 = u64::from_le_bytes(*b"catalog\0");
/// A checkpoint is due when the log since the last weighs this much, or as much as that checkpoint if it is larger.
const CHECKPOINT_WEIGHT: u64 = if cfg!(test) { 2 << 10 } else { 2 << 20 };
/// What a start adds to that weight: an object to list and to read.
const START_WEIGHT: u64 = 64 << 10;

/// Of the latest edits, this much is kept for the other nodes. One that is further behind reads storage.
const RECENT_BYTES: usize = if cfg!(test) { 2 << 10 } else { 16 << 20 };

type Admit<'a> = dyn Fn(&State) -> Result<()> + Sync + 'a;

pub struct Catalog {
    place: LogPlace,
    /// Set once it has been taken over.
    log: SetOnce<Arc<Log>>,
    state: RwLock<State>,
    /// Those of `state`, which every call may read without its lock.
    rights: ArcSwap<Rights>,
    quotas: ArcSwap<Quotas>,
    /// Taken before `state`.
    progress: Mutex<Progress>,
    /// Rung when the state has changed.
    bell: Bell,
}

#[derive(Default)]
struct Progress {
    /// Appended, and not yet applied. Each comes as it is stored, and decoded.
    pending: VecDeque<(Position, Bytes, Vec<Change>)>,
    /// The state holds exactly the frames before this.
    applied: Position,
    /// All the records from `recent_from` on.
    recent: VecDeque<(Position, Bytes)>,
    recent_from: Position,
    recent_bytes: usize,
    /// The log's weight at which the next checkpoint is due.
    checkpoint_at_weight: u64,
}

impl Catalog {
    /// Empty, until it is read or taken over.
    pub fn new(env: Env, storage: Arc<dyn Storage>, bell: Bell) -> Self {
        let (state, rights, quotas, progress) = Default::default();
        Self { place: log_place(env, storage), log: SetOnce::new(), state, rights, quotas, progress, bell }
    }

    /// If `admit` refuses what it finds, a live owner is left alone.
    pub async fn take_over(&self, admit: &Admit<'_>) -> Result<()> {
        let (state, progress) = load_newest(&self.place, Some(admit)).await?;
        let position = progress.applied;
        self.replace(state, progress);
        let options = LogOptions { always_sync: true, frames_in_flight: 1, frame_interval: Duration::ZERO };
        assert!(self.log.set(Log::start(self.place.clone(), position, options)).is_ok(), "it is taken over once");
        Ok(())
    }

    pub fn is_taken_over(&self) -> bool {
        self.log.initialized()
    }

    /// Brings a copy up to date from storage, and fences no one.
    pub async fn read(&self) -> Result<()> {
        let (state, Progress { applied, .. }) = load_newest(&self.place, None).await?;
        if applied >= self.position() {
            self.replace(state, Progress { applied, recent_from: applied, ..Progress::default() });
        }
        Ok(())
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    pub fn rights(&self) -> Arc<Rights> {
        self.rights.load_full()
    }

    pub fn quotas(&self) -> Guard<Arc<Quotas>> {
        self.quotas.load()
    }

    /// The state holds exactly the frames before this.
    pub fn position(&self) -> Position {
        self.progress.lock().applied
    }

    /// Makes the changes durable, all or none, and then applies them. An error is the end of this catalog.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        let (log, record) = (self.log()?, encode_all(&changes));
        let position = {
            let mut progress = self.progress.lock();
            let position = log.append(true, |out| out.extend_from_slice(&record)).position;
            progress.pending.push_back((position, record, changes));
            position
        };
        log.wait_for(position).await?;
        let (mut progress, mut state) = (self.progress.lock(), self.state.write());
        let durable = log.acknowledged();
        progress.applied = durable;
        while let Some((position, record, changes)) =
            progress.pending.pop_front_if(|(position, ..)| *position < durable)
        {
            changes
                .into_iter()
                .for_each(|change| state.apply(change).expect("changes are checked before their commit"));
            progress.keep(position, record, &state);
        }
        self.publish(&state);
        Ok(())
    }

    /// The position, with the records that lead to it from `start`, unless they have been forgotten.
    pub fn records_from(&self, start: Position) -> (Position, Option<Vec<Bytes>>) {
        let Progress { applied, recent, recent_from, .. } = &*self.progress.lock();
        let records = recent.range(recent.partition_point(|(position, _)| *position < start)..);
        (*applied, (start >= *recent_from).then(|| records.map(|(_, record)| record.clone()).collect()))
    }

    /// Applies to a copy what [`records_from`](Self::records_from) gave for its position.
    pub fn follow(&self, records: &[Bytes], position: Position) -> Result<()> {
        let (mut progress, mut state) = (self.progress.lock(), self.state.write());
        apply_records(&mut state, records.iter().map(|record| &record[..]))?;
        // They are the master's to delete.
        state.claims.released.clear();
        progress.applied = position;
        self.publish(&state);
        Ok(())
    }

    /// Counts as released those of the files that nothing refers to.
    pub fn release(&self, names: impl IntoIterator<Item = String>) {
        let claims = &mut self.state.write().claims;
        names.into_iter().for_each(|name| claims.release_unless_claimed(name));
    }

    pub fn note_deleted(&self, names: &[String]) {
        let claims = &mut self.state.write().claims;
        names.iter().for_each(|name| drop(claims.released.take(name)));
    }

    pub fn make_checkpoint_due(&self) {
        self.progress.lock().checkpoint_at_weight = 0;
    }

    /// Writes a checkpoint if the log has grown enough, and deletes what it replaces.
    pub async fn checkpoint_if_due(&self) -> Result<()> {
        let weight = self.log()?.weight();
        let (position, records) = {
            let progress = self.progress.lock();
            if weight < progress.checkpoint_at_weight {
                return Ok(());
            }
            (progress.applied, checkpoint::of(&self.state()))
        };
        let (storage, size_bytes) = (self.place.storage.clone(), records.byte_len() as u64);
        let write = move || {
            checkpoint::write(&*storage, position, &records.seal())?;
            checkpoint::delete_before(&*storage, position)
        };
        self.place.env.blocking(write).await?;
        self.progress.lock().checkpoint_at_weight = weight + CHECKPOINT_WEIGHT.max(size_bytes);
        self.place.delete_before(Some(position)).await
    }

    /// Succeeds only if no one had taken the catalog over when it was called. Only a bucket needs asking.
    pub async fn confirm_ownership(&self) -> Result<()> {
        self.log()?.confirm_ownership(&self.place).await
    }

    /// Waits until it has been taken over and can take no more commits, and says why.
    pub async fn failed(&self) -> Error {
        self.log.wait().await.failed().await
    }

    fn log(&self) -> Result<&Log> {
        self.log.get().map(|log| &**log).ok_or_else(|| Error::NotMaster("this node is not the master".into()))
    }

    fn replace(&self, mut new: State, new_progress: Progress) {
        let (mut progress, mut state) = (self.progress.lock(), self.state.write());
        new.layout_version = state.layout_version + 1;
        (*state, *progress) = (new, new_progress);
        self.publish(&state);
    }

    fn publish(&self, state: &State) {
        if !Arc::ptr_eq(&self.rights.load(), &state.rights) {
            self.rights.store(state.rights.clone());
        }
        if !Arc::ptr_eq(&self.quotas.load(), &state.quotas) {
            self.quotas.store(state.quotas.clone());
        }
        self.bell.ring();
    }
}

impl Progress {
    fn keep(&mut self, position: Position, record: Bytes, state: &State) {
        let most_bytes = if state.cluster.epoch == 0 { 0 } else { RECENT_BYTES };
        self.recent_bytes += record.len();
        self.recent.push_back((position, record));
        while self.recent_bytes > most_bytes
            && let Some((position, record)) = self.recent.pop_front()
        {
            (self.recent_from, self.recent_bytes) = (position.next(), self.recent_bytes - record.len());
        }
    }
}

/// Reads the catalog and fences no one. Beside a live owner it may be a little behind.
pub async fn peek(env: Env, storage: Arc<dyn Storage>) -> Result<State> {
    Ok(load_newest(&log_place(env, storage), None).await?.0)
}

async fn load_newest(place: &LogPlace, admit: Option<&Admit<'_>>) -> Result<(State, Progress)> {
    let mut checkpoint = newest_checkpoint(place).await?;
    loop {
        let loaded = load(place, checkpoint, admit).await;
        // A live owner may have written a checkpoint meanwhile and deleted the frames before it. We may then have
        // met a gap, or even put our marker in it, where it fences no one.
        let newest = newest_checkpoint(place).await?;
        match loaded {
            Ok((_, Progress { applied, .. })) if newest < Some(applied) => return loaded,
            _ if newest == checkpoint => return loaded,
            _ => checkpoint = newest,
        }
    }
}

async fn newest_checkpoint(place: &LogPlace) -> Result<Option<Position>> {
    persist(&place.env, &place.storage, checkpoint::newest).await
}

/// Reads a checkpoint and the log after it, and fences the log if `admit` allows.
async fn load(place: &LogPlace, checkpoint: Option<Position>, admit: Option<&Admit<'_>>) -> Result<(State, Progress)> {
    let mut state = State::default();
    if let Some(position) = checkpoint {
        let [name, _] = checkpoint::names(position);
        let read = move |storage: &dyn Storage| {
            checkpoint::read(storage, &name)?.ok_or_else(|| Error::corrupt(&name, "it is missing"))
        };
        apply_records(&mut state, persist(&place.env, &place.storage, read).await?.records())?;
    }
    let (mut reader, mut weight) = (LogReader::open(place.clone(), checkpoint.unwrap_or_default()).await?, 0);
    let mut progress = Progress { recent_from: reader.position(), ..Progress::default() };
    loop {
        let mut frame = reader.next().await?;
        if let (None, Some(admit)) = (&frame, admit) {
            admit(&state)?;
            frame = reader.fence().await?.filter(|frame| !reader.is_own_marker(frame));
        }
        let Some(frame) = frame else { break };
        let boot = state.cluster.boot;
        apply_records(&mut state, frame.records())?;
        frame.records().for_each(|record| progress.keep(frame.position(), Bytes::copy_from_slice(record), &state));
        weight += place.frame_weight() + frame.byte_len() as u64 + (state.cluster.boot - boot) * START_WEIGHT;
    }
    let checkpoint_at_weight = CHECKPOINT_WEIGHT.saturating_sub(weight);
    Ok((state, Progress { applied: reader.position(), checkpoint_at_weight, ..progress }))
}

fn encode(change: Change, record: &mut Vec<u8>) {
    Edit { change: Some(change) }.encode_length_delimited(record).expect("a Vec grows");
}

/// One record, which [`changes_in`] reads.
pub fn encode_all(changes: &[Change]) -> Bytes {
    let mut record = Vec::new();
    changes.iter().for_each(|change| encode(change.clone(), &mut record));
    record.into()
}

fn apply_records<'a>(state: &mut State, records: impl Iterator<Item = &'a [u8]>) -> Result<()> {
    records.flat_map(changes_in).try_for_each(|change| state.apply(change?).map_err(damaged))
}

/// Ends at the first that is malformed.
pub fn changes_in(mut record: &[u8]) -> impl Iterator<Item = Result<Change>> {
    let too_new = || Error::CannotStart("the catalog was written by a later release of Grampus".into());
    std::iter::from_fn(move || {
        let edit = (!record.is_empty()).then(|| Edit::decode_length_delimited(&mut record))?;
        Some(edit.inspect_err(|_| record = &[]).map_err(damaged).and_then(|edit| edit.change.ok_or_else(too_new)))
    })
}

pub fn log_place(env: Env, storage: Arc<dyn Storage>) -> LogPlace {
    LogPlace { env, storage, folder: CATALOG_FOLDER.into(), id: LOG_ID }
}

fn damaged(cause: impl ToString) -> Error {
    Error::corrupt("the catalog", cause)
}
