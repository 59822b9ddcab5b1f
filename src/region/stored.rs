//! What storage holds of a region, as the catalog records it, and how a compaction, split or merge changes that.

use bytes::Bytes;

use super::{NonceFile, Reference};
use crate::cell::{SequenceId, Timestamp};

const DAY_MS: Timestamp = 24 * 3600 * 1000;
/// How long a compaction that nobody asked for keeps a marker. HBase drops them at its weekly major compaction.
pub const MARKERS_KEPT_MS: Timestamp = 7 * DAY_MS;

/// What flushes have made of a region. One flush reports the same, with only its own HFiles.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Flushed {
    /// Every write up to this sequence id is in the files.
    #[prost(uint64, tag = "1")]
    pub sequence: u64,
    /// None of those writes was stamped later by the server.
    #[prost(int64, tag = "2")]
    pub clock: Timestamp,
    /// Oldest first.
    #[prost(message, repeated, tag = "3")]
    pub files: Vec<Reference>,
    /// All that are still needed, oldest first.
    #[prost(message, repeated, tag = "4")]
    pub nonce_files: Vec<NonceFile>,
    /// The files may lack cells that an earlier read point would see.
    #[prost(uint64, tag = "5")]
    pub earliest_read_point: u64,
    /// The last flush of each recent day, oldest first. A marker's timestamp is the client's, so only these can say
    /// how long ago it was written.
    #[prost(message, repeated, tag = "6")]
    pub milestones: Vec<Milestone>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct Milestone {
    #[prost(int64, tag = "1")]
    pub time: Timestamp,
    /// No write up to this one was made later.
    #[prost(uint64, tag = "2")]
    pub sequence: u64,
}

impl Milestone {
    /// `earlier` with this after them, less those that say nothing more.
    pub(super) fn after(self, earlier: &[Self]) -> Vec<Self> {
        let old = earlier.iter().take_while(|milestone| milestone.time <= self.time - MARKERS_KEPT_MS).count();
        let kept = earlier[old.saturating_sub(1)..].iter().copied();
        kept.filter(|milestone| milestone.time / DAY_MS < self.time / DAY_MS).chain([self]).collect()
    }

    /// The last write that is sure to have been made by `time`.
    pub(super) fn last_by(milestones: &[Self], time: Timestamp) -> Option<SequenceId> {
        milestones.iter().rfind(|milestone| milestone.time <= time).map(|milestone| SequenceId(milestone.sequence))
    }
}

impl Flushed {
    /// For a region that takes over the files and nothing else, as a clone does.
    pub fn files_alone(&self) -> Self {
        Self { nonce_files: Vec::new(), earliest_read_point: self.sequence, ..self.clone() }
    }

    /// Each parent counted its own sequence ids, so their read points and milestones mean nothing in the whole.
    pub fn merge(parents: &[&Self]) -> Self {
        let sequence = parents.iter().map(|parent| parent.sequence).max().unwrap_or(0);
        let clock = parents.iter().map(|parent| parent.clock).max().unwrap_or(0);
        let mut nonce_files: Vec<_> = parents.iter().flat_map(|parent| parent.nonce_files.iter().cloned()).collect();
        NonceFile::put_in_order(&mut nonce_files);
        let files = parents.iter().flat_map(|parent| parent.files.iter().cloned()).collect();
        let last_times = parents.iter().filter_map(|parent| parent.milestones.last()).map(|last| last.time);
        let milestones = vec![Milestone { time: last_times.fold(clock, Timestamp::max), sequence }];
        Self { sequence, clock, files, nonce_files, earliest_read_point: sequence, milestones }
    }

    pub fn share_bytes(&self) -> u64 {
        self.files.iter().map(Reference::share_bytes).sum()
    }

    /// The name of each file that it needs, with the bytes that it needs of it.
    pub fn claims(&self) -> impl Iterator<Item = (&str, u64)> {
        self.files.iter().map(Reference::claim).chain(self.nonce_files.iter().map(NonceFile::claim))
    }
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Compacted {
    #[prost(message, repeated, tag = "1")]
    pub inputs: Vec<Input>,
    /// Absent if no cell was worth keeping.
    #[prost(message, optional, tag = "2")]
    pub output: Option<Reference>,
    #[prost(uint64, tag = "3")]
    pub earliest_read_point: u64,
}

/// Names a reference. After a split and a merge, a region may have two to one file.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Input {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "bytes", tag = "2")]
    pub first_row: Bytes,
}

impl Input {
    pub fn of(reference: &Reference) -> Self {
        Self { name: reference.name.clone(), first_row: reference.first_row.clone() }
    }
}

impl Compacted {
    /// Whether `files` has all its inputs.
    pub fn fits(&self, files: &[Reference]) -> bool {
        let (probe, mut files) = (Self { output: None, ..self.clone() }, files.iter().collect());
        probe.apply_to(&mut files, |file| file, |_| unreachable!("it has no output")).len() == self.inputs.len()
    }

    /// Puts the output where the newest input was in `files`, which are oldest first, and returns the inputs.
    pub fn apply_to<T>(
        &self,
        files: &mut Vec<T>,
        reference_of: impl Fn(&T) -> &Reference,
        open: impl FnOnce(Reference) -> T,
    ) -> Vec<T> {
        let inputs: foldhash::HashSet<_> = self.inputs.iter().map(|input| (&input.name, &input.first_row)).collect();
        let is_input = |file: &T| inputs.contains(&(&reference_of(file).name, &reference_of(file).first_row));
        let newer = files.iter().rev().take_while(|file| !is_input(file)).count();
        let inputs = files.extract_if(.., |file| is_input(file)).collect();
        if let Some(output) = self.output.clone() {
            files.insert(files.len() - newer, open(output));
        }
        inputs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milestones_stay_few_and_date_a_write_to_within_a_day() {
        let mut milestones = Vec::new();
        for hour in 0..24 * 30 {
            let time = hour * 3_600_000;
            milestones = Milestone { time, sequence: hour as u64 }.after(&milestones);
            assert!(milestones.len() <= 9);
            let week_old = Milestone::last_by(&milestones, time - MARKERS_KEPT_MS).map(|last| hour - last.0 as i64);
            assert!(week_old.map_or(hour < 24 * 8, |hours| (24 * 7..24 * 8).contains(&hours)), "{hour} {week_old:?}");
        }
    }
}
