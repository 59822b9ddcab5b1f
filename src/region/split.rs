//! Finds the row at which to split a region, and divides its references there. Both read only indexes.

use bytes::Bytes;

use super::{Flushed, Region};
use crate::{
    error::Result,
    schema::{SplitPolicy, Values},
};

/// Odd, so that the middle of a lone file is among them.
const SAMPLES_PER_FILE: u64 = 15;

impl Region {
    /// The disabled policy refuses a split that is asked for too.
    pub fn is_splittable(&self) -> bool {
        self.limits.split.policy != SplitPolicy::Disabled
    }

    /// Whether it has outgrown its table's policy, in a table of so many regions.
    pub fn is_due_to_split(&self, regions: usize) -> bool {
        self.file_totals().1 > self.limits.split.limit_bytes(regions, self.limits.flush_size_bytes)
    }

    /// The row with half of the files' bytes before it. `None` if they are one block, or one row. It may wait.
    pub fn middle_row(&self) -> Result<Option<Bytes>> {
        let files = self.view.load().files();
        let mut samples = Vec::new();
        for file in &files {
            let (reference, share_bytes) = (&file.reference, file.reference.share_bytes());
            for step in 0..SAMPLES_PER_FILE {
                let offset = reference.offsets().start + share_bytes * (2 * step + 1) / (2 * SAMPLES_PER_FILE);
                let row = file.hfile.row_at(offset)?.filter(|row| reference.contains(row));
                samples.push((row.map_or(reference.first_row.clone(), Bytes::from), share_bytes));
            }
        }
        samples.sort();
        let mut before_middle = samples.iter().map(|(_, weight)| weight).sum::<u64>() / 2;
        let past_middle = samples.into_iter().skip_while(|(_, weight)| {
            before_middle = before_middle.saturating_sub(*weight);
            before_middle > 0
        });
        let first_row = files.iter().map(|file| &file.reference.first_row).min();
        let mut rows =
            past_middle.map(|(row, _)| self.limits.split.shorten(row, Values::of_table(self.table.schema())));
        Ok(rows.find(|row| Some(row) > first_row && *row > self.info.start_key))
    }

    /// What the daughters start with, given what the catalog has of this region once it is closed. It may wait.
    pub fn divide(&self, flushed: &Flushed, row: &Bytes) -> [Flushed; 2] {
        let mut daughters = [(); 2].map(|()| Flushed { files: Vec::new(), ..flushed.clone() });
        for reference in &flushed.files {
            // The offset is only an estimate, and a damaged index must not keep a region from splitting.
            let middle = reference.offsets().start + reference.share_bytes() / 2;
            let halves = reference.split(row, || self.host.open_file(reference).offset_of(row).unwrap_or(middle));
            daughters.iter_mut().zip(halves).for_each(|(daughter, half)| daughter.files.extend(half));
        }
        daughters
    }
}
