//! Evens out a table's regions, by the rules of HBase's `SimpleRegionNormalizer`: a region of over twice the average
//! size is split, and neighbours that together are no larger than the average are merged.

use std::ops::Range;

use super::Node;
use crate::{
    catalog::{StoredRegion, Switch},
    error::Result,
    region::megabytes,
    schema::{TableName, Values},
};

const DAY_MS: u64 = 24 * 3600 * 1000;

/// A table's settings override the server's. Sizes are in whole megabytes, as the status shows them.
#[derive(Clone, Copy, Debug)]
pub struct NormalizerSettings {
    is_enabled: bool,
    splits: bool,
    merges: bool,
    /// Either stands in for the average. The size wins.
    target_mb: Option<u64>,
    target_count: Option<u64>,
    /// Nothing is merged in a table of fewer regions, and no region that is younger or smaller.
    min_count: u64,
    min_age_days: u64,
    min_mb: u64,
    max_merged: u64,
}

impl NormalizerSettings {
    pub const HBASE: Self = Self {
        is_enabled: false,
        splits: true,
        merges: true,
        target_mb: None,
        target_count: None,
        min_count: 3,
        min_age_days: 3,
        min_mb: 1,
        max_merged: 100,
    };

    pub fn overridden_by(self, values: Values<'_>) -> Result<Self> {
        // The first key wins. As in HBase, a number below `least` counts as unset.
        let number = |keys: &[&str], least: u64| -> Result<_> {
            let given = keys.iter().map(|key| values.parse::<i64>(key)).collect::<Result<Vec<_>>>()?;
            Ok(given.into_iter().flatten().filter_map(|number| u64::try_from(number).ok()).find(|n| *n >= least))
        };
        let is_enabled = values.is_true_or("hbase.table.normalization.enabled", self.is_enabled);
        let min_count = ["hbase.normalizer.merge.min.region.count", "hbase.normalizer.min.region.count"];
        let max_merged = ["hbase.normalizer.merge.merge_request_max_number_of_regions"];
        Ok(Self {
            is_enabled: values.is_true_or("NORMALIZATION_ENABLED", is_enabled),
            splits: values.is_true_or("hbase.normalizer.split.enabled", self.splits),
            merges: values.is_true_or("hbase.normalizer.merge.enabled", self.merges),
            target_mb: number(&["NORMALIZER_TARGET_REGION_SIZE_MB", "NORMALIZER_TARGET_REGION_SIZE"], 1)?,
            target_count: number(&["NORMALIZER_TARGET_REGION_COUNT"], 1)?,
            min_count: number(&min_count, 1)?.unwrap_or(self.min_count),
            min_age_days: number(&["hbase.normalizer.merge.min_region_age.days"], 0)?.unwrap_or(self.min_age_days),
            min_mb: number(&["hbase.normalizer.merge.min_region_size.mb"], 0)?.unwrap_or(self.min_mb),
            max_merged: number(&max_merged, 2)?.unwrap_or(self.max_merged),
        })
    }

    /// `regions` are all of the table's, in order. `None` stands for one that is not open.
    fn plan(&self, regions: &[Option<Measured>]) -> Plan {
        let total_mb: u64 = regions.iter().flatten().map(|region| region.mb).sum();
        let mean = total_mb as f64 / self.target_count.unwrap_or(regions.len() as u64) as f64;
        let average_mb = self.target_mb.map_or(mean, |target| target as f64);
        let is_split = |region: &Measured| self.splits && region.mb as f64 > 2.0 * average_mb;
        let splits = (0..regions.len()).filter(|&index| regions[index].as_ref().is_some_and(is_split)).collect();

        let mut merges = Vec::new();
        if self.merges && regions.len() as u64 >= self.min_count && average_mb as u64 >= self.min_mb {
            let may_merge = |region: &Measured| {
                region.age_ms / DAY_MS >= self.min_age_days && region.mb >= self.min_mb && !is_split(region)
            };
            let (mut run, mut run_mb) = (0..0, 0);
            for (index, region) in regions.iter().enumerate() {
                let Some(Measured { mb, .. }) = region.filter(may_merge) else { continue };
                // An empty region joins a neighbour of any size.
                let fits = mb == 0 || (run.len() == 1 && run_mb == 0) || run_mb + mb <= average_mb as u64;
                if run.end != index || !fits || run.len() as u64 == self.max_merged {
                    merges.push(std::mem::replace(&mut run, index..index));
                    run_mb = 0;
                }
                run.end += 1;
                run_mb += mb;
            }
            merges.push(run);
            merges.retain(|run| run.len() > 1);
        }
        Plan { splits, merges }
    }
}

#[derive(Clone, Copy)]
struct Measured {
    mb: u64,
    age_ms: u64,
}

/// By each region's place in the table.
#[derive(Debug, PartialEq, Eq)]
struct Plan {
    splits: Vec<usize>,
    merges: Vec<Range<usize>>,
}

impl Node {
    /// One round. A split or merge that cannot be done, as when a region is all one row, is left out.
    pub async fn normalize_table(&self, name: &TableName, defaults: NormalizerSettings) -> Result<()> {
        let now = self.env().now().cast_unsigned();
        let (names, plan) = {
            let state = self.catalog.state();
            let Some(table) = state.tables.get(name).filter(|table| table.is_enabled) else { return Ok(()) };
            let values = Values::of_table(table.descriptor.schema());
            let mut settings = defaults.overridden_by(values)?;
            if !settings.is_enabled || name.is_system() {
                return Ok(());
            }
            settings.splits &= state.is_on(Switch::Split) && table.descriptor.is_split_enabled;
            settings.merges &= state.is_on(Switch::Merge) && table.descriptor.is_merge_enabled;
            let regions = table.regions_in_order();
            let measure = |region: &&StoredRegion| {
                let (mb, age_ms) = (megabytes(region.flushed.share_bytes()), now.saturating_sub(region.info.id));
                (!region.is_unassigned).then_some(Measured { mb, age_ms })
            };
            let plan = settings.plan(&regions.iter().map(measure).collect::<Vec<_>>());
            (regions.iter().map(|region| region.info.name().clone()).collect::<Vec<_>>(), plan)
        };
        let left_out = |error| tracing::warn!("the normalizer leaves part of {name} as it is: {error}");
        for index in plan.splits {
            self.split_region(&names[index], None).await.unwrap_or_else(left_out);
        }
        for run in plan.merges {
            self.merge_regions(&names[run], false).await.unwrap_or_else(left_out);
        }
        Ok(())
    }
}

#[cfg(test)]
#[allow(clippy::single_range_in_vec_init, reason = "the lists are of ranges")]
mod tests {
    use super::*;

    const OLD: u64 = 4 * DAY_MS;

    fn plan(settings: NormalizerSettings, sizes: &[u64]) -> (Vec<usize>, Vec<Range<usize>>) {
        let plan = settings.plan(&sizes.iter().map(|&mb| Some(Measured { mb, age_ms: OLD })).collect::<Vec<_>>());
        (plan.splits, plan.merges)
    }

    #[test]
    fn large_regions_split_and_small_neighbours_merge() {
        let usual = NormalizerSettings::HBASE;
        assert_eq!(plan(usual, &[10, 10, 10]), (vec![], vec![]));
        assert_eq!(plan(usual, &[8, 6, 10, 30]), (vec![3], vec![]));
        assert_eq!(plan(usual, &[15, 5, 5, 15, 16]), (vec![], vec![1..3]));
        assert_eq!(plan(usual, &[1, 1, 1, 100, 2, 2]), (vec![3], vec![0..3, 4..6]));
        assert_eq!(plan(NormalizerSettings { splits: false, merges: false, ..usual }, &[1, 1, 100]), (vec![], vec![]));
    }

    #[test]
    fn targets_stand_in_for_the_average() {
        let usual = NormalizerSettings::HBASE;
        assert_eq!(plan(NormalizerSettings { target_mb: Some(4), ..usual }, &[10, 8, 9]), (vec![0, 2], vec![]));
        assert_eq!(plan(NormalizerSettings { target_count: Some(2), ..usual }, &[5; 4]), (vec![], vec![0..2, 2..4]));
        let few_at_once = NormalizerSettings { target_mb: Some(99), max_merged: 3, ..usual };
        assert_eq!(plan(few_at_once, &[1; 7]), (vec![], vec![0..3, 3..6]));
    }

    #[test]
    fn pre_splits_are_spared() {
        let usual = NormalizerSettings { target_mb: Some(10), ..NormalizerSettings::HBASE };
        assert_eq!(plan(usual, &[0, 0, 0, 5]), (vec![], vec![]));
        assert_eq!(plan(NormalizerSettings { min_mb: 0, ..usual }, &[0, 15, 0, 9]), (vec![], vec![0..3]));
        assert_eq!(plan(usual, &[1, 1]), (vec![], vec![]));
        let (old, young) = (Some(Measured { mb: 1, age_ms: OLD }), Some(Measured { mb: 1, age_ms: DAY_MS }));
        assert_eq!(usual.plan(&[old, young, old, None, old, old]).merges, [4..6]);
    }
}
