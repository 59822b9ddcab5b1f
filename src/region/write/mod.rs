//! The one write path.
//!
//! A write takes the region's `writer`, resolves itself from the cache, joins the WAL's open frame, enters the
//! memstores and lets go: microseconds in all, with no wait for storage, so that even a hot counter commits in groups.
//! Only if it has to wait, for a block or for the clock, does it lock its rows and let other writes by.
//!
//! Nothing is ever rolled back. If the WAL fails, the server stops, and what was not durable was never visible.

mod clock;
mod mutation;
mod resolve;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use bytes::Bytes;
use foldhash::HashSet;
pub use mutation::{Condition, Expectation, Mutation, MutationKind, Write};
use tokio::sync::{Notify, OwnedMutexGuard};

use self::{
    clock::{Clock, LONGEST_WAIT_MS},
    resolve::Edit,
};
use super::{Pace, Record, Region, Snapshot, nonces::MAX_RESULTS_BYTES};
use crate::{
    cell::{Cell, CellBlock, Cells, SequenceId, Timestamp},
    error::{Error, Result},
    log::{Position, Records},
    schema::Durability,
};

pub(super) struct Writer {
    /// That of the last write applied.
    pub sequence: SequenceId,
    /// The WAL frame of the last write that asked to be durable.
    awaited: Option<Position>,
    clock: Clock,
    locked_rows: HashSet<Bytes>,
    rows_unlocked: Arc<Notify>,
    /// The nonces since the last flush began, each as a record without cells.
    pub nonces: Records,
}

impl Writer {
    pub fn new(sequence: SequenceId, last_time: Timestamp) -> Self {
        let (locked_rows, rows_unlocked, nonces) = Default::default();
        Self { sequence, awaited: None, clock: Clock::after(last_time), locked_rows, rows_unlocked, nonces }
    }

    pub fn time(&self) -> Timestamp {
        self.clock.time()
    }

    /// What must be durable before anything that has been applied may be seen.
    pub fn pending(&self) -> Pending {
        Pending { sequence: self.sequence, frame: self.awaited }
    }
}

/// A write that is in the memstores, but neither visible nor fit to acknowledge until it is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[must_use = "a write is not durable until it is settled"]
pub struct Pending {
    sequence: SequenceId,
    frame: Option<Position>,
}

pub struct Applied {
    /// False if a condition failed. That answer too must wait, for the writes that it read.
    pub passed: bool,
    /// Of its increments and appends.
    pub results: CellBlock,
    pub pending: Pending,
}

/// How far a write got without waiting.
enum Attempt {
    Applied(Applied),
    /// It was applied before, perhaps with a known sequence id, and its results were not kept.
    Repeated(Option<SequenceId>, Pending),
    /// It must be resolved on a thread that may wait, and not before this time.
    Delayed(Timestamp),
}

impl Region {
    /// Applies a write whose mutations have been checked, and waits until it is durable.
    pub async fn write(self: &Arc<Self>, write: Write) -> Result<Applied> {
        let applied = self.apply(write).await?;
        self.settle(applied.pending).await?;
        Ok(applied)
    }

    /// The first half of [`write`](Self::write), so that several can share one wait. It must be polled to its end.
    pub async fn apply(self: &Arc<Self>, write: Write) -> Result<Applied> {
        if self.table.read_only {
            return Err(Error::Invalid("region is read only".into()));
        }
        self.host.check_space()?;
        if !self.has_room() {
            Box::pin(self.admit(write.cell_bytes())).await?;
        }
        let mut writer = self.lock_writer(&write).await;
        let (attempt, writer, write) = if write.is_large() {
            let region = self.clone();
            Box::pin(self.host.env.blocking(move || (region.attempt(&mut writer, &write), writer, write))).await
        } else {
            (self.attempt(&mut writer, &write), writer, write)
        };
        match attempt? {
            Attempt::Applied(applied) => Ok(applied),
            Attempt::Delayed(time) => Box::pin(self.apply_slowly(writer, write, time)).await,
            Attempt::Repeated(sequence, pending) => {
                drop(writer);
                Box::pin(self.repeat(write, sequence, pending)).await
            }
        }
    }

    /// Waits until a write, and so every earlier one, is durable, and makes them visible.
    pub async fn settle(&self, pending: Pending) -> Result<()> {
        if let Some(frame) = pending.frame {
            self.host.wal.wait_for(frame).await?;
        }
        self.read_point.fetch_max(pending.sequence.0, Ordering::Release);
        Ok(())
    }

    /// Applies a record of an earlier start's WAL, unless a flush has covered it.
    pub async fn replay(&self, record: &Record<'_>) -> Result<()> {
        let writer = &mut *self.writer.lock().await;
        if record.sequence > writer.sequence {
            record.cells.clone().try_for_each(|cell| self.family_index(cell.family()).map(drop))?;
            writer.clock.advance_to(record.time + 1);
            self.absorb(writer, record);
            self.unflushed.lock().active.is_replayed = true;
            self.read_point.store(record.sequence.0, Ordering::Release);
        }
        Ok(())
    }

    async fn lock_writer(&self, write: &Write) -> OwnedMutexGuard<Writer> {
        loop {
            let writer = self.writer.clone().lock_owned().await;
            if writer.locked_rows.is_empty() || !write.rows().any(|row| writer.locked_rows.contains(row)) {
                return writer;
            }
            let unlocked = writer.rows_unlocked.clone().notified_owned();
            drop(writer);
            unlocked.await;
        }
    }

    fn attempt(&self, writer: &mut Writer, write: &Write) -> Result<Attempt> {
        self.check_open()?;
        let now = writer.clock.advance_to(self.host.env.now());
        if let Some(first) = write.nonce.map_or(Ok(None), |nonce| self.host.nonces.get(nonce, now))? {
            // A nonce is only the client's word, and must not fetch what another write has returned.
            let is_ours = |cell: Cell<'_>| write.rows().any(|row| row == cell.row());
            if !Cells::checked_before(&first.results).next().is_some_and(is_ours) {
                return Ok(Attempt::Repeated(first.sequence, writer.pending()));
            }
            let mut results = CellBlock::default();
            results.extend(Cells::checked_before(&first.results));
            return Ok(Attempt::Applied(Applied { passed: true, results, pending: writer.pending() }));
        }
        let time = writer.clock.time_for(write, self.table.families.iter().map(|family| &family.name));
        if time > now {
            return Ok(Attempt::Delayed(time));
        }
        match self.resolve(write, now, &mut Pace::inline()) {
            Err(Error::WouldBlock) => Ok(Attempt::Delayed(now)),
            edit => Ok(Attempt::Applied(self.commit(writer, write, edit?))),
        }
    }

    async fn apply_slowly(
        self: &Arc<Self>,
        mut writer: OwnedMutexGuard<Writer>,
        write: Write,
        time: Timestamp,
    ) -> Result<Applied> {
        writer.locked_rows.extend(write.rows().cloned());
        drop(writer);
        let env = &self.host.env;
        if let wait_ms @ 1..=LONGEST_WAIT_MS = time - env.now() {
            env.sleep(Duration::from_millis(wait_ms.cast_unsigned())).await;
        }
        let (region, time) = (self.clone(), time.max(env.now()));
        let cached =
            if write.is_large() { Err(Error::WouldBlock) } else { self.resolve(&write, time, &mut Pace::inline()) };
        let (edit, write) = match cached {
            Err(Error::WouldBlock) => {
                env.read(move || (region.resolve(&write, time, &mut Pace::patient()), write)).await
            }
            edit => (edit, write),
        };

        let (region, mut writer) = (self.clone(), self.writer.clone().lock_owned().await);
        let is_large = write.is_large();
        let finish = move || {
            for row in write.rows() {
                writer.locked_rows.remove(row);
            }
            writer.locked_rows.shrink_to(16);
            writer.rows_unlocked.notify_waiters();
            writer.clock.advance_to(time);
            region.check_open()?;
            Ok(region.commit(&mut writer, &write, edit?))
        };
        if is_large { env.blocking(finish).await } else { finish() }
    }

    /// Reads back what a write answered the first time. If a flush has dropped that, the present values must do.
    async fn repeat(self: &Arc<Self>, write: Write, sequence: Option<SequenceId>, pending: Pending) -> Result<Applied> {
        self.settle(pending).await?;
        let region = self.clone();
        let read = move || match region.read_results(&write, sequence.map_or(Snapshot::Committed, Snapshot::AsOf))? {
            results if results.is_empty() => region.read_results(&write, Snapshot::Committed),
            results => Ok(results),
        };
        Ok(Applied { passed: true, results: self.host.env.read(read).await?, pending })
    }

    fn commit(&self, writer: &mut Writer, write: &Write, edit: Option<Edit>) -> Applied {
        let Some(edit) = edit else {
            return Applied { passed: false, results: CellBlock::default(), pending: writer.pending() };
        };
        if !edit.cells.is_empty() {
            let keeps_results = write.nonce.is_some() && edit.results.byte_len() <= MAX_RESULTS_BYTES;
            let record = Record {
                region: self.info.id,
                sequence: SequenceId(writer.sequence.0 + 1),
                time: edit.time,
                nonce: write.nonce,
                results: if keeps_results { edit.results.cells() } else { Cells::default() },
                cluster_ids: &write.mutations[0].cluster_ids,
                cells: edit.cells.cells(),
            };
            let durabilities =
                write.mutations.iter().map(|mutation| mutation.durability.unwrap_or(self.table.durability));
            let durability = durabilities.max().unwrap_or(self.table.durability);
            // The floor of the WAL must not pass the record between its append and the note that we need it.
            let mut unflushed = self.unflushed.lock();
            let ticket = (durability != Durability::SkipWal)
                .then(|| self.host.wal.append(durability == Durability::FsyncWal, |out| record.encode(out)));
            unflushed.active.first_record = unflushed.active.first_record.or(ticket);
            drop(unflushed);
            if durability >= Durability::SyncWal {
                writer.awaited = ticket.map(|ticket| ticket.position);
            }
            self.absorb(writer, &record);
            edit.stamped_cells().for_each(|cell| writer.clock.note(cell));
            self.requests.count_writes(write.mutations.len() as u64);
        }
        Applied { passed: true, results: edit.results, pending: writer.pending() }
    }

    /// Makes a record part of the region's state in memory.
    fn absorb(&self, writer: &mut Writer, record: &Record<'_>) {
        writer.sequence = record.sequence;
        let mut bytes = self.view.load().insert(&self.table, record.cells.clone(), record.sequence);
        if record.nonce.is_some() {
            self.host.nonces.remember(record);
            let len_before = writer.nonces.byte_len();
            writer
                .nonces
                .push(|out| Record { cluster_ids: &[], cells: Cells::default(), ..record.clone() }.encode(out));
            let added = writer.nonces.byte_len() - len_before;
            self.host.memstores.add(added);
            bytes += added;
        }
        self.note_growth(bytes);
    }
}
