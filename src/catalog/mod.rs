//! The one record of what exists: tables, their regions and files, snapshots, and the WALs that hold the rest.
//!
//! ```text
//! catalog/<n>       a log of edits
//! checkpoint/<n>    the state that the frames before n add up to, with a spare
//! ```
//!
//! Each change of state is one commit, in one frame, so a crash leaves the old state or the new. The state in memory
//! holds only what is durable. To open the catalog is to take it over from whoever wrote it last.

pub mod checkpoint;
mod claims;
mod edit;
mod state;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use edit::Edit;
pub use edit::{
    Change, Cluster, Compaction, Flush, RegionRecord, Replacement, Snapshot, SnapshotInfo, SnapshotKind, Switch,
    Switched, TableRecord, Wal,
};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use prost::Message;
pub use state::{State, StoredRegion, Table};

use crate::{
    env::Env,
    error::{Error, Result},
    log::{Frame, Log, LogOptions, LogPlace, LogReader, Position},
    storage::{CATALOG_FOLDER, Storage, persist},
};

pub const LOG_ID: u64 = u64::from_le_bytes(*b"catalog\0");
/// A checkpoint is due when the log since the last weighs this much, or as much as that checkpoint if it is larger.
const CHECKPOINT_WEIGHT: u64 = if cfg!(test) { 2 << 10 } else { 2 << 20 };
/// What a start adds to that weight: an object to list and to read.
const START_WEIGHT: u64 = 64 << 10;

type Admit<'a> = dyn Fn(&State) -> Result<()> + Sync + 'a;

pub struct Catalog {
    place: LogPlace,
    log: Arc<Log>,
    state: RwLock<State>,
    /// Taken before `state`.
    progress: Mutex<Progress>,
}

struct Progress {
    /// Appended, and not yet applied.
    pending: VecDeque<(Position, Vec<Change>)>,
    /// The state holds exactly the frames before this.
    applied: Position,
    /// The log's weight at which the next checkpoint is due.
    checkpoint_at_weight: u64,
}

impl Catalog {
    /// If `admit` refuses what it finds, a live owner is left alone.
    pub async fn open(env: Env, storage: Arc<dyn Storage>, admit: &Admit<'_>) -> Result<Self> {
        let place = log_place(env, storage);
        let mut checkpoint = newest_checkpoint(&place).await?;
        let (mut state, position, tail_weight) = loop {
            let loaded = load(&place, checkpoint, Some(admit)).await;
            // A live owner may have written a checkpoint meanwhile and deleted the frames before it. We may then have
            // met a gap, or even put our marker in it, where it fences no one.
            let newest = newest_checkpoint(&place).await?;
            match loaded {
                Ok((_, position, _)) if newest < Some(position) => break loaded?,
                _ if newest == checkpoint => break loaded?,
                _ => checkpoint = newest,
            }
        };
        state.claims.take_released();
        let checkpoint_at_weight = CHECKPOINT_WEIGHT.saturating_sub(tail_weight);
        let progress = Mutex::new(Progress { pending: VecDeque::new(), applied: position, checkpoint_at_weight });
        let options = LogOptions { always_sync: true, frames_in_flight: 1, frame_interval: Duration::ZERO };
        let log = Log::start(place.clone(), position, options);
        Ok(Self { place, log, state: RwLock::new(state), progress })
    }

    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    /// Makes the changes durable, all or none, and then applies them. An error is the end of this catalog.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        let mut record = Vec::new();
        changes.iter().for_each(|change| encode(change.clone(), &mut record));
        let position = {
            let mut progress = self.progress.lock();
            let position = self.log.append(true, |out| out.extend_from_slice(&record)).position;
            progress.pending.push_back((position, changes));
            position
        };
        self.log.wait_for(position).await?;
        let (mut progress, mut state) = (self.progress.lock(), self.state.write());
        let durable = self.log.acknowledged();
        progress.applied = durable;
        while let Some((_, changes)) = progress.pending.pop_front_if(|(position, _)| *position < durable) {
            changes
                .into_iter()
                .for_each(|change| state.apply(change).expect("changes are checked before their commit"));
        }
        Ok(())
    }

    /// The files that commits have let go of since the last call.
    pub fn take_released(&self) -> Vec<String> {
        self.state.write().claims.take_released()
    }

    pub fn make_checkpoint_due(&self) {
        self.progress.lock().checkpoint_at_weight = 0;
    }

    /// Writes a checkpoint if the log has grown enough, and deletes what it replaces.
    pub async fn checkpoint_if_due(&self) -> Result<()> {
        let weight = self.log.weight();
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
        let next = self.log.next_position();
        if let Some(last) = next.0.checked_sub(1) {
            self.log.wait_for(Position(last)).await?;
        }
        if !self.place.is_taken(next).await? {
            return Ok(());
        }
        if self.log.next_position() == next {
            self.log.fail(Error::Fenced(self.place.storage.location()));
        }
        self.log.wait_for(next).await
    }

    /// Waits until it can take no more commits, and says why.
    pub async fn failed(&self) -> Error {
        self.log.failed().await
    }
}

/// Reads the catalog and fences no one. Beside a live owner it may fail, or be a little behind.
pub async fn peek(env: Env, storage: Arc<dyn Storage>) -> Result<State> {
    let place = log_place(env, storage);
    Ok(load(&place, newest_checkpoint(&place).await?, None).await?.0)
}

async fn newest_checkpoint(place: &LogPlace) -> Result<Option<Position>> {
    persist(&place.env, &place.storage, checkpoint::newest).await
}

/// Reads a checkpoint and the log after it, and fences the log if `admit` allows. Returns its first free position, and
/// its weight.
async fn load(
    place: &LogPlace,
    checkpoint: Option<Position>,
    admit: Option<&Admit<'_>>,
) -> Result<(State, Position, u64)> {
    let mut state = State::default();
    if let Some(position) = checkpoint {
        let [name, _] = checkpoint::names(position);
        let read = move |storage: &dyn Storage| {
            checkpoint::read(storage, &name)?.ok_or_else(|| Error::corrupt(&name, "it is missing"))
        };
        apply_frame(&mut state, &persist(&place.env, &place.storage, read).await?)?;
    }
    let (mut reader, mut weight) = (LogReader::open(place.clone(), checkpoint.unwrap_or_default()).await?, 0);
    loop {
        let mut frame = reader.next().await?;
        if let (None, Some(admit)) = (&frame, admit) {
            admit(&state)?;
            frame = reader.fence().await?.filter(|frame| !reader.is_own_marker(frame));
        }
        let Some(frame) = frame else { break };
        let boot = state.cluster.boot;
        apply_frame(&mut state, &frame)?;
        weight += place.frame_weight() + frame.byte_len() as u64 + (state.cluster.boot - boot) * START_WEIGHT;
    }
    Ok((state, reader.position(), weight))
}

fn encode(change: Change, record: &mut Vec<u8>) {
    Edit { change: Some(change) }.encode_length_delimited(record).expect("a Vec grows");
}

fn apply_frame(state: &mut State, frame: &Frame) -> Result<()> {
    frame.records().flat_map(changes_in).try_for_each(|change| state.apply(change?).map_err(damaged))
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
