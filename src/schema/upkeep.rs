//! The settings that say when a store is compacted and a region split. A family's override its table's, and those the
//! server's.

use bytes::Bytes;

use super::Values;
use crate::error::Result;

const DAY_MS: i64 = 24 * 3600 * 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionSettings {
    /// How many files a minor compaction takes.
    pub min_files: usize,
    pub max_files: usize,
    /// How many times larger than the others together one of them may be, where the user has said.
    pub ratio: Option<f32>,
    /// Files that are smaller than this together are exempt from the ratio, where the user has said.
    pub min_bytes: Option<u64>,
    pub max_bytes: u64,
    /// With more files than this over one row, writers are slowed.
    pub blocking_files: usize,
    /// 0 or less for never.
    pub major_period_ms: i64,
    /// No compaction drops a marker whose timestamp is younger.
    pub purge_deletes_ms: i64,
    pub drops_expired_files: bool,
}

impl CompactionSettings {
    pub const HBASE: Self = Self {
        min_files: 3,
        max_files: 10,
        ratio: None,
        min_bytes: None,
        max_bytes: u64::MAX,
        blocking_files: 16,
        major_period_ms: 7 * DAY_MS,
        purge_deletes_ms: 0,
        drops_expired_files: true,
    };

    pub fn overridden_by(self, values: Values<'_>) -> Result<Self> {
        let files = |key| Ok::<_, crate::error::Error>(values.parse::<i64>(key)?.map(|count| count.max(2) as usize));
        let min_files = files("hbase.hstore.compaction.min")?.or(files("hbase.hstore.compactionThreshold")?);
        Ok(Self {
            min_files: min_files.unwrap_or(self.min_files),
            max_files: files("hbase.hstore.compaction.max")?.unwrap_or(self.max_files),
            ratio: values.decode("hbase.hstore.compaction.ratio", java_float)?.or(self.ratio),
            min_bytes: values.parse("hbase.hstore.compaction.min.size")?.or(self.min_bytes),
            max_bytes: values.parse("hbase.hstore.compaction.max.size")?.unwrap_or(self.max_bytes),
            blocking_files: files("hbase.hstore.blockingStoreFiles")?.unwrap_or(self.blocking_files),
            major_period_ms: values.parse("hbase.hregion.majorcompaction")?.unwrap_or(self.major_period_ms),
            purge_deletes_ms: values.parse("hbase.hstore.time.to.purge.deletes")?.unwrap_or(self.purge_deletes_ms),
            drops_expired_files: values.is_true_or("hbase.store.delete.expired.storefile", self.drops_expired_files),
        })
    }

    /// Whether the user has raised the least number of files, which holds back every compaction that nobody asks for.
    pub fn holds_back(&self, files: usize) -> bool {
        self.min_files > Self::HBASE.min_files && files < self.min_files
    }
}

/// Which may end in a letter for its type: hbase-default.xml has `1.2F`.
fn java_float(text: &str) -> Option<f32> {
    text.strip_suffix(['F', 'f', 'D', 'd']).unwrap_or(text).parse().ok()
}

/// HBase's `RegionSplitPolicy` classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitPolicy {
    ConstantSize,
    Stepping,
    IncreasingToUpperBound,
    KeyPrefix,
    DelimitedKeyPrefix,
    Disabled,
}

impl SplitPolicy {
    fn from_class(class: &str) -> Option<Self> {
        Some(match class.strip_prefix("org.apache.hadoop.hbase.regionserver.")? {
            "ConstantSizeRegionSplitPolicy" => Self::ConstantSize,
            "SteppingSplitPolicy" => Self::Stepping,
            // The second also splits a region whose writers wait, so that the halves can go to two servers.
            "IncreasingToUpperBoundRegionSplitPolicy" | "BusyRegionSplitPolicy" => Self::IncreasingToUpperBound,
            "KeyPrefixRegionSplitPolicy" => Self::KeyPrefix,
            "DelimitedKeyPrefixRegionSplitPolicy" => Self::DelimitedKeyPrefix,
            "DisabledRegionSplitPolicy" => Self::Disabled,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitSettings {
    pub policy: SplitPolicy,
    pub max_bytes: u64,
    /// The size at which a table's only region splits, if not twice the flush size.
    pub initial_bytes: Option<u64>,
}

impl SplitSettings {
    pub const HBASE: Self = Self { policy: SplitPolicy::Stepping, max_bytes: 10 << 30, initial_bytes: None };

    pub fn overridden_by(self, values: Values<'_>) -> Result<Self> {
        let policy = |key| values.decode(key, SplitPolicy::from_class);
        Ok(Self {
            policy: policy("SPLIT_POLICY")?
                .or(policy("hbase.regionserver.region.split.policy")?)
                .unwrap_or(self.policy),
            max_bytes: values
                .size("MAX_FILESIZE")?
                .or(values.size("hbase.hregion.max.filesize")?)
                .unwrap_or(self.max_bytes),
            initial_bytes: values.size("hbase.increasing.policy.initial.size")?.or(self.initial_bytes),
        })
    }

    /// The size past which a region splits, in a table of so many.
    pub fn limit_bytes(&self, regions: usize, flush_size_bytes: u64) -> u64 {
        let initial_bytes = self.initial_bytes.unwrap_or(flush_size_bytes.saturating_mul(2));
        match self.policy {
            SplitPolicy::Disabled => u64::MAX,
            SplitPolicy::Stepping if regions == 1 => initial_bytes.min(self.max_bytes),
            SplitPolicy::Stepping | SplitPolicy::ConstantSize => self.max_bytes,
            _ if regions > 100 => self.max_bytes,
            _ => initial_bytes.saturating_mul(regions.pow(3) as u64).min(self.max_bytes),
        }
    }

    /// Shortens a row that the server has chosen to split at, so that rows with one prefix stay together.
    pub fn shorten(&self, row: Bytes, table: Values<'_>) -> Bytes {
        let length = ["KeyPrefixRegionSplitPolicy.prefix_length", "prefix_split_key_policy.prefix_length"];
        let row = match self.policy {
            SplitPolicy::KeyPrefix => to_length(row, length.iter().find_map(|key| table.size(key).ok()?)),
            SplitPolicy::DelimitedKeyPrefix => {
                to_delimiter(row, table.get("DelimitedKeyPrefixRegionSplitPolicy.delimiter"))
            }
            _ => row,
        };
        restrict_split_row(row, table)
    }
}

/// HBase's `RegionSplitRestriction`, which also shortens a row that the user has chosen.
pub fn restrict_split_row(row: Bytes, table: Values<'_>) -> Bytes {
    match table.get("hbase.regionserver.region.split_restriction.type") {
        Some(b"KeyPrefix") => {
            to_length(row, table.size("hbase.regionserver.region.split_restriction.prefix_length").ok().flatten())
        }
        Some(b"DelimitedKeyPrefix") => {
            to_delimiter(row, table.get("hbase.regionserver.region.split_restriction.delimiter"))
        }
        _ => row,
    }
}

fn to_length(row: Bytes, len: Option<u64>) -> Bytes {
    row.slice(..len.map_or(row.len(), |len| row.len().min(len as usize)))
}

fn to_delimiter(row: Bytes, delimiter: Option<&[u8]>) -> Bytes {
    let at = delimiter.and_then(|delimiter| memchr::memmem::find(&row, delimiter));
    row.slice(..at.unwrap_or(row.len()))
}

#[cfg(test)]
mod tests {
    use hbase_protos as pb;

    use super::*;

    fn table(pairs: &[(&str, &str)]) -> pb::TableSchema {
        let pair = |&(name, value): &(&str, &str)| pb::NameStringPair { name: name.into(), value: value.into() };
        pb::TableSchema { configuration: pairs.iter().map(pair).collect(), ..Default::default() }
    }

    fn with_policy(class: &str, key: &str, value: &str) -> (SplitSettings, pb::TableSchema) {
        let schema = table(&[("SPLIT_POLICY", &format!("org.apache.hadoop.hbase.regionserver.{class}")), (key, value)]);
        (SplitSettings::HBASE.overridden_by(Values::of_table(&schema)).unwrap(), schema)
    }

    #[test]
    fn each_policy_has_hbases_sizes() {
        let limits = |class| {
            let (settings, _) = with_policy(class, "MAX_FILESIZE", "1000");
            [1, 2, 3, 4].map(|regions| settings.limit_bytes(regions, 10))
        };
        assert_eq!(limits("SteppingSplitPolicy"), [20, 1000, 1000, 1000]);
        assert_eq!(limits("IncreasingToUpperBoundRegionSplitPolicy"), [20, 160, 540, 1000]);
        assert_eq!(limits("ConstantSizeRegionSplitPolicy"), [1000; 4]);
        assert_eq!(limits("DisabledRegionSplitPolicy"), [u64::MAX; 4]);
        assert!(SplitSettings::HBASE.overridden_by(Values::of_table(&table(&[("SPLIT_POLICY", "my.Own")]))).is_err());
    }

    #[test]
    fn prefix_policies_keep_rows_together() {
        let shortened = |class, key, value| {
            let (settings, schema) = with_policy(class, key, value);
            settings.shorten("user--17".into(), Values::of_table(&schema))
        };
        assert_eq!(shortened("KeyPrefixRegionSplitPolicy", "KeyPrefixRegionSplitPolicy.prefix_length", "2"), "us");
        assert_eq!(
            shortened("KeyPrefixRegionSplitPolicy", "KeyPrefixRegionSplitPolicy.prefix_length", "x"),
            "user--17"
        );
        let delimiter = "DelimitedKeyPrefixRegionSplitPolicy.delimiter";
        assert_eq!(shortened("DelimitedKeyPrefixRegionSplitPolicy", delimiter, "--"), "user");
        assert_eq!(shortened("SteppingSplitPolicy", delimiter, "--"), "user--17");
    }
}
