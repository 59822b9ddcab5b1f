//! The settings that `update_config` changes in a running server.

use std::{num::NonZero, time::Duration};

use super::site::{ACCESS_CONTROLLER, Site};
use crate::{
    access::{AccessOptions, Mode},
    error::Result,
    master::{MasterOptions, Sanity},
    node::NormalizerSettings,
    quota::{CapacityUnits, QuotaOptions},
    regionserver::{SlowLogOptions, Thresholds},
    schema::TableDefaults,
};

/// The release whose answers we give.
const HBASE_VERSION: &str = concat!("2.6.4-grampus-", env!("CARGO_PKG_VERSION"));
const MAX_SLOW_LOG_RECORDS: usize = 10_000;

// Tables override these, and read them with the same code.
const COMPACTION_KEYS: [&str; 10] = [
    "hbase.hstore.compaction.min",
    "hbase.hstore.compactionThreshold",
    "hbase.hstore.compaction.max",
    "hbase.hstore.compaction.ratio",
    "hbase.hstore.compaction.min.size",
    "hbase.hstore.compaction.max.size",
    "hbase.hstore.blockingStoreFiles",
    "hbase.hregion.majorcompaction",
    "hbase.hstore.time.to.purge.deletes",
    "hbase.store.delete.expired.storefile",
];
const SPLIT_KEYS: [&str; 3] =
    ["hbase.regionserver.region.split.policy", "hbase.hregion.max.filesize", "hbase.increasing.policy.initial.size"];
const NORMALIZER_KEYS: [&str; 8] = [
    "hbase.table.normalization.enabled",
    "hbase.normalizer.split.enabled",
    "hbase.normalizer.merge.enabled",
    "hbase.normalizer.min.region.count",
    "hbase.normalizer.merge.min.region.count",
    "hbase.normalizer.merge.min_region_age.days",
    "hbase.normalizer.merge.min_region_size.mb",
    "hbase.normalizer.merge.merge_request_max_number_of_regions",
];

pub struct Tunables {
    pub master: MasterOptions,
    pub slow_log: SlowLogOptions,
    pub table_defaults: TableDefaults,
    pub access: AccessOptions,
    pub quotas: QuotaOptions,
}

impl Tunables {
    pub fn take(site: &mut Site) -> Result<Self> {
        Ok(Self {
            master: master(site)?,
            slow_log: slow_log(site)?,
            table_defaults: table_defaults(site)?,
            access: access(site)?,
            quotas: quotas(site)?,
        })
    }
}

fn master(site: &mut Site) -> Result<MasterOptions> {
    // Clients split it at its dots, and read the first two parts as numbers.
    let is_version = |text: &String| {
        let mut parts = text.split(['.', '-']);
        [parts.next(), parts.next()].iter().all(|part| part.is_some_and(|part| part.parse::<u16>().is_ok()))
    };
    let normalizer_period_ms = site.take_if("hbase.normalizer.period", |period| *period > 0)?.unwrap_or(300_000);
    Ok(MasterOptions {
        hbase_version: site.take_if("grampus.hbase.version", is_version)?.unwrap_or_else(|| HBASE_VERSION.into()),
        sanity: Sanity {
            is_checked: site.take_switch("hbase.table.sanity.checks")?.unwrap_or(true),
            least_max_file_bytes: site.take("hbase.hregion.max.filesize.limit")?.unwrap_or(2 << 20),
            least_flush_bytes: site.take("hbase.hregion.memstore.flush.size.limit")?.unwrap_or(1 << 20),
        },
        snapshot_ttl_seconds: site.take("hbase.master.snapshot.ttl")?.unwrap_or(0),
        normalizer: site.take_values(&NORMALIZER_KEYS, |values| NormalizerSettings::HBASE.overridden_by(values))?,
        normalizer_period: Duration::from_millis(normalizer_period_ms),
    })
}

fn access(site: &mut Site) -> Result<AccessOptions> {
    let names_controller = site.take_built_in_coprocessors().contains(&ACCESS_CONTROLLER);
    let mode = match site.take_switch("hbase.security.authorization")? {
        Some(true) => Mode::Enforcing,
        _ if names_controller => Mode::Passive,
        _ => Mode::Off,
    };
    let superusers = site.take_list("hbase.superuser")?;
    let checks_exec = site.take_switch("hbase.security.exec.permission.checks")?.unwrap_or(false);
    Ok(AccessOptions { mode, superusers, checks_exec })
}

fn quotas(site: &mut Site) -> Result<QuotaOptions> {
    const UNIT_BYTES: NonZero<u64> = NonZero::new(1024).expect("it is not 0");
    let read_bytes = site.take("hbase.quota.read.capacity.unit")?.unwrap_or(UNIT_BYTES);
    let write_bytes = site.take("hbase.quota.write.capacity.unit")?.unwrap_or(UNIT_BYTES);
    let is_on = site.take_switch("hbase.quota.enabled")?.unwrap_or(false);
    Ok(QuotaOptions { is_on, units: CapacityUnits { read_bytes, write_bytes } })
}

fn slow_log(site: &mut Site) -> Result<SlowLogOptions> {
    let mut thresholds = |suffix: &str, default: Thresholds| -> Result<_> {
        // -1 is no limit.
        let mut limit = |what: &str, default| -> Result<_> {
            let given = site.take::<i64>(&format!("hbase.ipc.warn.response.{what}{suffix}"))?;
            Ok(given.map_or(default, |limit| u64::try_from(limit).ok()))
        };
        Ok(Thresholds { time_ms: limit("time", default.time_ms)?, size_bytes: limit("size", default.size_bytes)? })
    };
    let others = thresholds("", Thresholds { time_ms: Some(10_000), size_bytes: Some(100 << 20) })?;
    let scans = thresholds(".scan", others)?;
    let is_kept = site.take_switch("hbase.regionserver.slowlog.buffer.enabled")?.unwrap_or(false);
    let capacity = site.take_if("hbase.regionserver.slowlog.ringbuffer.size", |size| *size <= MAX_SLOW_LOG_RECORDS)?;
    Ok(SlowLogOptions { scans, others, capacity: is_kept.then_some(capacity.unwrap_or(256)) })
}

fn table_defaults(site: &mut Site) -> Result<TableDefaults> {
    let usual = TableDefaults::default();
    let flush_size_bytes = site.take_if("hbase.hregion.memstore.flush.size", |size| *size > 0)?;
    Ok(TableDefaults {
        flush_size_bytes: flush_size_bytes.unwrap_or(usual.flush_size_bytes),
        max_cell_bytes: site.take("hbase.server.keyvalue.maxsize")?.unwrap_or(usual.max_cell_bytes),
        max_row_bytes: site.take("hbase.table.max.rowsize")?.unwrap_or(usual.max_row_bytes),
        compaction: site.take_values(&COMPACTION_KEYS, |values| usual.compaction.overridden_by(values))?,
        split: site.take_values(&SPLIT_KEYS, |values| usual.split.overridden_by(values))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(define: &str) -> Result<String> {
        let mut site = Site::load(None, &[define.to_owned()])?;
        let Tunables { master, slow_log, table_defaults, access, .. } = Tunables::take(&mut site)?;
        assert_eq!(site.into_ignored(), [""; 0]);
        Ok(format!("{master:?} {slow_log:?} {table_defaults:?} {access:?}"))
    }

    #[test]
    fn every_key_that_tables_share_has_an_effect() {
        for key in COMPACTION_KEYS.iter().chain(&SPLIT_KEYS).chain(&NORMALIZER_KEYS) {
            let value = match *key {
                "hbase.regionserver.region.split.policy" => {
                    "org.apache.hadoop.hbase.regionserver.DisabledRegionSplitPolicy"
                }
                "hbase.table.normalization.enabled" => "TRUE",
                // As hbase-default.xml writes it.
                "hbase.hstore.compaction.ratio" => "1.5F",
                _ => "77",
            };
            assert_ne!(take(&format!("{key}={value}")).unwrap(), take("").unwrap(), "{key}");
        }
    }

    #[test]
    fn rights_are_enforced_only_with_authorization() {
        let controller = format!("hbase.coprocessor.master.classes={ACCESS_CONTROLLER}");
        for (define, mode) in
            [("", "Off"), (&controller, "Passive"), ("hbase.security.authorization=True", "Enforcing")]
        {
            assert!(take(define).unwrap().contains(&format!("mode: {mode}")), "{define}");
        }
        assert!(take("hbase.superuser= ann ,@ops,").unwrap().contains(r#""ann", "@ops"]"#));
    }

    #[test]
    fn an_unusable_value_names_its_key() {
        for key in ["hbase.hstore.compaction.min", "hbase.regionserver.region.split.policy", "grampus.hbase.version"] {
            let message = take(&format!("{key}=three")).unwrap_err().to_string();
            assert!(message.contains(key), "{message}");
        }
    }
}
