//! Visibility under `NEW_VERSION_BEHAVIOR`, where no answer depends on flushes or compactions.
//!
//! A put lives from its own sequence id until a later marker or a later put of the same key ends it. It also dies at
//! the first moment when the family's VERSIONS of greater timestamps are alive beside it, and stays dead if those are
//! then deleted. Their number can only fall at a marker for one version, so it is enough to count just before each
//! such marker, and at the present.

use std::{collections::BTreeMap, ops::Bound};

use smallvec::SmallVec;

use crate::cell::{Cell, Kind, SequenceId, Timestamp};

const PRESENT: SequenceId = SequenceId(u64::MAX);

pub struct WriteOrder {
    max_versions: usize,
    /// By falling timestamp, each with the greatest sequence id among it and those before it.
    family_markers: Vec<(Timestamp, SequenceId)>,
    /// By falling timestamp, and then by falling sequence id.
    family_version_markers: Vec<(Timestamp, SequenceId)>,
    /// The same, for the current column.
    version_markers: Vec<(Timestamp, SequenceId)>,
    /// The last write of a marker for this column that we have passed.
    column_marker: Option<SequenceId>,
    /// For each moment that matters, the puts passed so far that were alive at it.
    alive: BTreeMap<SequenceId, SmallVec<[SequenceId; 3]>>,
    /// The timestamp of the last put, and the last write with that timestamp.
    newest_of_key: Option<(Timestamp, SequenceId)>,
}

impl WriteOrder {
    pub fn new(max_versions: u32) -> Self {
        Self {
            max_versions: max_versions as usize,
            family_markers: Vec::new(),
            family_version_markers: Vec::new(),
            version_markers: Vec::new(),
            column_marker: None,
            alive: BTreeMap::new(),
            newest_of_key: None,
        }
    }

    pub fn start_row(&mut self) {
        self.family_markers.clear();
        self.family_version_markers.clear();
    }

    pub fn start_column(&mut self) {
        self.version_markers.clear();
        (self.column_marker, self.newest_of_key) = (None, None);
        let moments = self.family_version_markers.iter().map(|(_, sequence)| *sequence).chain([PRESENT]);
        self.alive = moments.map(|moment| (moment, SmallVec::new())).collect();
    }

    pub fn add(&mut self, marker: Cell<'_>) {
        let (timestamp, sequence) = (marker.timestamp(), marker.sequence());
        match marker.kind() {
            Kind::DeleteFamily => {
                let last = self.family_markers.last().map_or(sequence, |(_, last)| sequence.max(*last));
                return self.family_markers.push((timestamp, last));
            }
            Kind::DeleteColumn => return self.column_marker = self.column_marker.max(Some(sequence)),
            Kind::DeleteFamilyVersion => self.family_version_markers.push((timestamp, sequence)),
            Kind::DeleteVersion => self.version_markers.push((timestamp, sequence)),
            Kind::Put => unreachable!("a put is no marker"),
        }
        let (_, next) = self.alive.range(sequence..).next().expect("the present comes last");
        let alive = next.iter().copied().filter(|put| *put < sequence).collect();
        self.alive.insert(sequence, alive);
    }

    pub fn hides(&mut self, put: Cell<'_>) -> bool {
        let (timestamp, born) = (put.timestamp(), put.sequence());
        let replaced = self.newest_of_key.filter(|(last, _)| *last == timestamp).map(|(_, newest)| newest);
        self.newest_of_key = Some((timestamp, replaced.unwrap_or(born)));

        // Such a put need not be counted: the same marker hides all that it could have pushed out.
        let covering = self.family_markers.partition_point(|(marked, _)| *marked >= timestamp);
        let family_marker = self.family_markers[..covering].last().map(|(_, sequence)| *sequence);
        if family_marker.max(self.column_marker) >= Some(born) {
            return true;
        }

        let first_marker = |markers: &[(Timestamp, SequenceId)]| {
            let end = markers.partition_point(|marker| *marker >= (timestamp, born));
            markers[..end].last().filter(|(marked, _)| *marked == timestamp).map(|(_, sequence)| *sequence)
        };
        let ends = [replaced, first_marker(&self.version_markers), first_marker(&self.family_version_markers)];
        let died = ends.into_iter().flatten().min();
        let life = (Bound::Included(born), Bound::Included(died.unwrap_or(PRESENT).max(born)));
        for (_, alive) in self.alive.range_mut(life) {
            if alive.len() >= self.max_versions {
                return true;
            }
            if alive.last() != Some(&born) || replaced.is_none() {
                alive.push(born);
            }
        }
        died.is_some()
    }
}
