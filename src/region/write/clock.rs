//! The time with which a region stamps cells. It never goes back.
//!
//! Two of HBase's rules go wrong more often the faster a server is. A put that is stamped in the same millisecond as
//! an earlier delete is hidden by it. A counter is stamped past its last value, so a hot one runs ahead of the clock,
//! and a put or delete then has no effect on it. So the clock remembers such stamps, by column, and a write that would
//! fall foul of one waits until it has passed. Stamping the write ahead of time instead would make time ranges and
//! TTLs lie.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};

use super::{MutationKind, Write};
use crate::cell::{Cell, Timestamp};

/// No write waits longer. Under a counter that is further ahead than this, a put or delete is lost, as in HBase.
pub const LONGEST_WAIT_MS: Timestamp = 1000;

#[derive(Clone, Copy, Hash)]
enum Cause {
    Delete,
    Counter,
}

/// A row and a family, and a qualifier or else all of them.
type Place<'a> = (&'a [u8], &'a [u8], Option<&'a [u8]>);

pub struct Clock {
    time: Timestamp,
    /// By the hash of a cause and a place, the first time at which it troubles no write. A collision only adds a wait.
    clear_at: HashMap<u64, Timestamp>,
    /// The greatest of those.
    all_clear_at: Timestamp,
    sweep_at_len: usize,
    hasher: RandomState,
}

impl Clock {
    /// `last` is the time of the region's last write, whose markers are no longer known.
    pub fn after(last: Timestamp) -> Self {
        let (clear_at, hasher) = Default::default();
        Self { time: last + 1, clear_at, all_clear_at: 0, sweep_at_len: 0, hasher }
    }

    pub fn time(&self) -> Timestamp {
        self.time
    }

    pub fn advance_to(&mut self, time: Timestamp) -> Timestamp {
        self.time = self.time.max(time);
        self.time
    }

    /// The first time, from now on, with which `write` may be stamped.
    pub fn time_for(&self, write: &Write, family_names: impl Iterator<Item = impl AsRef<[u8]>> + Clone) -> Timestamp {
        let mut time = self.time;
        if time >= self.all_clear_at {
            return time;
        }
        let mut clear = |cause: Cause, place: Place<'_>| {
            time = self.clear_at.get(&self.hasher.hash_one((cause, place))).map_or(time, |at| time.max(*at));
        };
        for mutation in &write.mutations {
            if mutation.kind == MutationKind::Delete && mutation.cell_block.is_empty() {
                family_names.clone().for_each(|family| clear(Cause::Counter, (&mutation.row, family.as_ref(), None)));
            }
            for cell in mutation.cells().filter(|cell| cell.timestamp() == crate::cell::LATEST) {
                if cell.is_put() {
                    clear(Cause::Delete, place_of(cell));
                    clear(Cause::Delete, (cell.row(), cell.family(), None));
                }
                if !mutation.is_delta() {
                    clear(Cause::Counter, place_of(cell));
                }
            }
        }
        time
    }

    /// Notes a cell of a write that has just been stamped: a marker, or else the new value of a counter.
    pub fn note(&mut self, cell: Cell<'_>) {
        if cell.is_put() {
            self.avoid_until(Cause::Counter, place_of(cell), cell.timestamp());
            self.avoid_until(Cause::Counter, (cell.row(), cell.family(), None), cell.timestamp());
        } else {
            self.avoid_until(Cause::Delete, place_of(cell), cell.timestamp().saturating_add(1));
        }
    }

    fn avoid_until(&mut self, cause: Cause, place: Place<'_>, clear_at: Timestamp) {
        let now = self.time;
        if clear_at <= now || clear_at > now + LONGEST_WAIT_MS {
            return;
        }
        if self.clear_at.len() >= self.sweep_at_len {
            self.clear_at.retain(|_, at| *at > now);
            self.sweep_at_len = (self.clear_at.len() * 2).max(16);
            self.clear_at.shrink_to(self.sweep_at_len);
        }
        let entry = self.clear_at.entry(self.hasher.hash_one((cause, place))).or_default();
        *entry = clear_at.max(*entry);
        self.all_clear_at = clear_at.max(self.all_clear_at);
    }
}

fn place_of(cell: Cell<'_>) -> Place<'_> {
    (cell.row(), cell.family(), (!cell.kind().is_family_marker()).then(|| cell.qualifier()))
}
