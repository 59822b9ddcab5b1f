//! Where a region's scanners agree with its flushes and compactions on which old cells may go.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

use parking_lot::Mutex;

use super::Snapshot;
use crate::{cell::SequenceId, region::Region};

pub struct ReadPoints(Mutex<Registry>);

struct Registry {
    /// Those of open scanners, each with how many share it.
    open: BTreeMap<SequenceId, usize>,
    /// Files may lack cells that an earlier one would see. A scanner that asks for one gets this instead: it had better
    /// see a row's later state than no row at all.
    earliest: SequenceId,
    /// What `earliest` may become by the flush and the compactions under way.
    pinned: Vec<SequenceId>,
}

impl ReadPoints {
    pub fn new(earliest: SequenceId) -> Self {
        Self(Mutex::new(Registry { open: BTreeMap::new(), earliest, pinned: Vec::new() }))
    }
}

impl Registry {
    fn oldest(&self, region: &Region) -> SequenceId {
        self.open.keys().next().copied().unwrap_or(SequenceId::MAX).min(region.read_point())
    }
}

impl Region {
    pub(in crate::region) fn oldest_read_point(&self) -> SequenceId {
        self.read_points.0.lock().oldest(self)
    }

    pub(in crate::region) fn pin_oldest_read_point(&self) -> Pin<'_> {
        let mut registry = self.read_points.0.lock();
        let read_point = registry.oldest(self);
        registry.pinned.push(read_point);
        Pin { points: &self.read_points, read_point }
    }
}

/// The oldest read point in use. While this lives, no scanner gets an earlier one.
pub struct Pin<'a> {
    points: &'a ReadPoints,
    read_point: SequenceId,
}

impl Pin<'_> {
    pub fn read_point(&self) -> SequenceId {
        self.read_point
    }

    /// Returns the earliest read point that still sees all it did.
    pub fn release(self, has_dropped_cells: bool) -> SequenceId {
        let mut registry = self.points.0.lock();
        if has_dropped_cells {
            registry.earliest = registry.earliest.max(self.read_point);
        }
        registry.earliest
    }
}

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        let pinned = &mut self.points.0.lock().pinned;
        pinned.swap_remove(pinned.iter().position(|point| *point == self.read_point).expect("it was pinned"));
    }
}

/// Keeps flushes and compactions from dropping what a scanner sees.
pub struct Registration {
    pub region: Arc<Region>,
    pub read_point: SequenceId,
}

impl Registration {
    pub fn new(region: Arc<Region>, snapshot: Snapshot) -> Self {
        let mut registry = region.read_points.0.lock();
        let earliest = registry.pinned.iter().copied().fold(registry.earliest, SequenceId::max);
        let read_point = snapshot.read_point(region.read_point()).max(earliest);
        *registry.open.entry(read_point).or_default() += 1;
        drop(registry);
        Self { region, read_point }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.region.read_points.0.lock().open.entry(self.read_point) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
