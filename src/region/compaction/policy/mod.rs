//! Chooses the files of a store to compact, from their descriptions alone.
//!
//! A read pays for the files that cover its row, not for those of the store. So the size-ratio rule looks at each set
//! of files that share a row, and files with rows of their own, as rising keys give, are left as they are.

use super::Dead;
use crate::{
    cell::Timestamp,
    region::{Reference, stored::MARKERS_KEPT_MS},
    schema::{CompactionSettings, FamilyDescriptor, KeepDeleted},
};

/// How many times larger than the others together one file of a minor compaction may be. This is HBase's.
const RATIO: f32 = 1.2;
/// The same while flushes keep coming, so that a rewrite more than triples a cell's file.
const BUSY_RATIO: f32 = 0.4;
const BUSY_MS: Timestamp = 60_000;
/// Files that are smaller together are merged whatever their ratio. HBase takes the flush size, and so rewrites a large
/// file for every two small flushes.
const SMALL_BYTES: u64 = 1 << 20;
/// Neighbouring files are joined if each is below this share of its store, which bounds their number.
const SLIVERS_PER_STORE: u64 = 128;
const LARGEST_SLIVER_BYTES: u64 = 32 << 20;
/// A file that is about to expire whole is not worth rewriting.
const SOON_MS: Timestamp = 60_000;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub reference: &'a Reference,
    /// Whether a compaction is reading it, or it cannot be read.
    pub is_busy: bool,
    pub dead: Dead,
    /// Whether most of the file is outside the range of every reference to it.
    pub is_remnant: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Drops the files unread.
    Expiry,
    Minor,
    Major,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub kind: Kind,
    /// Rising indexes of files.
    pub inputs: Vec<usize>,
}

pub struct Policy<'a> {
    /// Oldest first.
    pub files: &'a [Candidate<'a>],
    pub family: &'a FamilyDescriptor,
    pub settings: &'a CompactionSettings,
    pub flush_size_bytes: u64,
    /// The most that a compaction which nobody has asked for may read, and write.
    pub most_input_bytes: u64,
    pub most_output_bytes: u64,
    pub now: Timestamp,
    /// From 0 to 1, fixed for the region, so that regions do not all come due together.
    pub jitter: f64,
}

impl Policy<'_> {
    /// What `compact` or `major_compact` does in HBase. No file may be busy.
    pub fn requested(&self, is_major: bool) -> Option<Plan> {
        let all = self.free(|_| true);
        if is_major {
            return plan(Kind::Major, all);
        }
        if self.files.iter().any(|file| file.reference.part.is_some()) {
            return plan(Kind::Minor, all);
        }
        let small_bytes = self.settings.min_bytes.unwrap_or(self.flush_size_bytes);
        let explored = || self.explore(&all, self.settings.ratio.unwrap_or(RATIO), small_bytes, |_| true);
        explored().and_then(|inputs| plan(Kind::Minor, inputs)).or_else(|| self.expired())
    }

    pub fn unasked(&self) -> Option<Plan> {
        if self.settings.holds_back(self.files.len()) {
            return None;
        }
        let minor = || self.mostly_dead().or_else(|| self.overlapping()).or_else(|| self.slivers());
        let periodic = || self.periodic().filter(|plan| self.fits(&plan.inputs));
        self.expired().or_else(periodic).or_else(|| plan(Kind::Minor, minor()?))
    }

    fn fits(&self, inputs: &[usize]) -> bool {
        let bytes = self.bytes(inputs);
        bytes <= self.most_input_bytes && bytes.saturating_sub(self.dead_bytes(inputs)) <= self.most_output_bytes
    }

    fn dead_bytes(&self, files: &[usize]) -> u64 {
        files.iter().map(|&index| (self.files[index].dead.all * self.bytes(&[index]) as f64) as u64).sum()
    }

    fn expired(&self) -> Option<Plan> {
        plan(Kind::Expiry, self.free(|file| self.has_expired_by(file, self.now)))
    }

    fn has_expired_by(&self, file: &Candidate<'_>, time: Timestamp) -> bool {
        self.settings.drops_expired_files
            && self.family.min_versions == 0
            && file.reference.max_timestamp < self.family.oldest_unexpired(time)
    }

    fn periodic(&self) -> Option<Plan> {
        let period_ms = (self.settings.major_period_ms as f64 * (1.0 + self.jitter / 2.0)) as Timestamp;
        let age_ms = self.now - self.files.iter().map(|file| file.reference.created_at).min()?;
        let can_change = match self.files {
            [Candidate { reference, .. }] if reference.is_major => {
                reference.markers > 0 && self.family.keep_deleted != KeepDeleted::True && age_ms >= MARKERS_KEPT_MS
            }
            files => files.iter().all(|file| !file.is_busy),
        };
        (period_ms > 0 && age_ms >= period_ms && can_change).then(|| plan(Kind::Major, self.free(|_| true)))?
    }

    fn mostly_dead(&self) -> Option<Vec<usize>> {
        let is_worth_it = |file: &Candidate<'_>| !self.has_expired_by(file, self.now + SOON_MS);
        let alone = self.free(|file| (file.dead.expired >= 0.5 || file.is_remnant) && is_worth_it(file));
        if let Some(alone) = alone.chunks(1).find(|alone| self.fits(alone)) {
            return Some(alone.into());
        }
        // All together first, or the markers that they share would be rewritten with each.
        let dead = self.free(|file| file.dead.all >= 0.5 && is_worth_it(file));
        let mut choices = std::iter::once(&dead[..]).chain(dead.chunks(1)).map(|dead| self.with_killers(dead));
        choices.find(|inputs| {
            !inputs.is_empty()
                && inputs.iter().all(|&index| !self.files[index].is_busy)
                && self.dead_bytes(inputs) >= self.bytes(inputs) / 4
                && self.fits(inputs)
        })
    }

    fn with_killers(&self, dead: &[usize]) -> Vec<usize> {
        let reference = |index: usize| self.files[index].reference;
        let is_needed = |index: &usize| {
            dead.iter().any(|&victim| {
                self.family.new_version_behavior || (*index >= victim && reference(*index).overlaps(reference(victim)))
            })
        };
        (0..self.files.len()).filter(is_needed).collect()
    }

    fn overlapping(&self) -> Option<Vec<usize>> {
        let free = self.free(|_| true);
        let is_being_written = self.files.last()?.reference.created_at > self.now - BUSY_MS;
        let ratio = self.settings.ratio.unwrap_or(if is_being_written { BUSY_RATIO } else { RATIO });
        let small_bytes = self.settings.min_bytes.unwrap_or(SMALL_BYTES);
        let mut stacks = stacks(&free.iter().map(|&index| self.files[index].reference).collect::<Vec<_>>());
        stacks.sort_by_key(|stack| std::cmp::Reverse(stack.len()));
        stacks.into_iter().find_map(|stack| {
            let stack: Vec<_> = stack.into_iter().map(|place| free[place]).collect();
            let explored = self.explore(&stack, ratio, small_bytes, |inputs| self.suits(inputs));
            let smallest = || {
                stack
                    .windows(self.settings.min_files)
                    .filter(|inputs| self.fits(inputs))
                    .min_by_key(|inputs| self.bytes(inputs))
            };
            explored
                .or_else(|| smallest().filter(|_| stack.len() >= self.settings.blocking_files / 4 * 3).map(Vec::from))
        })
    }

    /// Files far apart in time are better left to expire whole, each in its turn.
    fn suits(&self, inputs: &[usize]) -> bool {
        let references = || inputs.iter().map(|&index| self.files[index].reference);
        let oldest = references().map(|file| file.earliest_put).min().unwrap_or(0);
        let newest = references().map(|file| file.max_timestamp).max().unwrap_or(0);
        let ttl_ms = self.now.saturating_sub(self.family.oldest_unexpired(self.now));
        let expire_together = self.family.min_versions > 0 || newest.saturating_sub(oldest) <= ttl_ms / 4;
        self.fits(inputs) && (expire_together || self.bytes(inputs) < SMALL_BYTES)
    }

    fn slivers(&self) -> Option<Vec<usize>> {
        let mut by_row = self.free(|_| true);
        let sliver_bytes = (self.flush_size_bytes / 4).min(LARGEST_SLIVER_BYTES);
        let sliver_bytes = sliver_bytes.max(self.bytes(&by_row) / SLIVERS_PER_STORE);
        by_row.sort_by_key(|&index| &self.files[index].reference.first_row);
        let runs = by_row.split(|&index| self.bytes(&[index]) >= sliver_bytes);
        let small_bytes = self.settings.min_bytes.unwrap_or(SMALL_BYTES);
        // They cost reads nothing, so there is time to wait for as many as one compaction takes.
        let is_ripe = |inputs: &[usize]| inputs.len() == self.settings.max_files || self.bytes(inputs) < small_bytes;
        let explore = |run| self.explore(run, BUSY_RATIO, small_bytes, |inputs| is_ripe(inputs) && self.suits(inputs));
        runs.into_iter().find_map(explore).map(|mut inputs| {
            inputs.sort_unstable();
            inputs
        })
    }

    /// The run of `files` that has the most, and then the fewest bytes, of those in which none outweighs the others.
    fn explore(
        &self,
        files: &[usize],
        ratio: f32,
        small_bytes: u64,
        allows: impl Fn(&[usize]) -> bool,
    ) -> Option<Vec<usize>> {
        let CompactionSettings { min_files, max_files, max_bytes, .. } = *self.settings;
        let is_in_ratio = |run: &&[usize]| {
            let (bytes, largest) = (self.bytes(run), run.chunks(1).map(|one| self.bytes(one)).max().unwrap_or(0));
            let is_balanced = largest as f64 <= (bytes - largest) as f64 * f64::from(ratio);
            bytes <= max_bytes && (bytes < small_bytes || is_balanced) && allows(run)
        };
        let mut lengths = (min_files..=max_files.min(files.len())).rev();
        lengths.find_map(|len| files.windows(len).filter(is_in_ratio).min_by_key(|run| self.bytes(run))).map(Vec::from)
    }

    fn free(&self, accepts: impl Fn(&Candidate<'_>) -> bool) -> Vec<usize> {
        (0..self.files.len()).filter(|&index| !self.files[index].is_busy && accepts(&self.files[index])).collect()
    }

    fn bytes(&self, files: &[usize]) -> u64 {
        files.iter().map(|&index| self.files[index].reference.share_bytes()).sum()
    }
}

fn plan(kind: Kind, inputs: Vec<usize>) -> Option<Plan> {
    (!inputs.is_empty()).then_some(Plan { kind, inputs })
}

/// The largest sets of files that have a row in common, as rising indexes.
pub fn stacks(files: &[&Reference]) -> Vec<Vec<usize>> {
    let mut by_row: Vec<_> = (0..files.len()).collect();
    by_row.sort_by_key(|&index| &files[index].first_row);
    let (mut stacks, mut open) = (Vec::new(), Vec::<usize>::new());
    for index in by_row {
        let has_ended = |other: &usize| files[*other].ends_before(&files[index].first_row);
        if open.iter().any(has_ended) {
            stacks.push(open.clone());
            open.retain(|other| !has_ended(other));
        }
        open.insert(open.partition_point(|other| *other < index), index);
    }
    stacks.push(open);
    stacks
}

#[cfg(test)]
mod tests;
