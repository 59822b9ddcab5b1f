//! Everything that `serve` is told, checked before it touches a port or the storage.

use std::{net::IpAddr, num::NonZero, path::PathBuf, time::Duration};

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{Place, ServeArguments, WalSync, site::Site, tunables::Tunables};
use crate::{
    cluster::EtcdOptions,
    error::{Error, Result},
    region::Memory,
    rpc,
    storage::{ExternalRoots, Location},
};

const LEAST_MEMORY: ByteSize = ByteSize::mib(16);
/// A frame's length is a Java `int`.
const LARGEST_REQUEST_BYTES: usize = 1 << 30;

pub struct Settings {
    pub data: Place,
    /// Unless it is with the data.
    pub wal: Option<Place>,
    pub wal_puts_per_second: NonZero<u32>,
    /// With its size, if the data is in a bucket.
    pub disk_cache: Option<(PathBuf, ByteSize)>,
    /// Absent for a lone server.
    pub etcd: Option<EtcdOptions>,
    pub lease_term: Duration,
    pub may_end_cluster: bool,
    pub bind: IpAddr,
    pub advertised_host: String,
    pub advertised_port: Option<u16>,
    pub zookeeper_port: u16,
    pub rpc_port: u16,
    pub http_port: u16,
    pub memory: Memory,
    pub syncs_wal: bool,
    pub external_roots: ExternalRoots,
    pub znode_parent: String,
    pub tunables: Tunables,
    pub scanner_lease: Duration,
    pub max_result_bytes: usize,
    pub rpc_limits: rpc::Limits,
    /// The names of the HBase settings that were given and mean nothing here.
    pub ignored: Vec<String>,
    config: Option<PathBuf>,
    defines: Vec<String>,
    /// The HBase settings other than `tunables`, as they were given.
    fixed: Site,
}

impl Settings {
    pub fn resolve(arguments: ServeArguments) -> Result<Self> {
        let mut site = Site::load(arguments.config.as_deref(), &arguments.define)?;
        let (tunables, fixed) = (Tunables::take(&mut site)?, site.clone());
        let (data, wal) = arguments.data.places()?;
        if wal.as_ref().unwrap_or(&data).is_bucket() && arguments.wal_sync == WalSync::Buffered {
            return Err(Error::CannotStart("--wal-sync buffered is for directories only".into()));
        }
        let cluster = arguments.cluster;
        let endpoints: Vec<_> =
            cluster.etcd.iter().map(|url| url.trim().to_owned()).filter(|url| !url.is_empty()).collect();
        let is_shared = data.is_bucket() && wal.as_ref().is_none_or(Place::is_bucket);
        if !endpoints.is_empty() && !is_shared {
            return Err(Error::CannotStart(
                "with --etcd, --data and any --wal must be buckets, which all nodes share".into(),
            ));
        }
        let (authority, certificate_and_key) = (cluster.etcd_ca, cluster.etcd_cert.zip(cluster.etcd_key));
        let (advertised_host, advertised_port) = match arguments.advertise.as_deref() {
            Some(address) => parse_address(address.trim())?,
            None if arguments.bind.is_unspecified() => {
                (System::host_name().unwrap_or_else(|_| "localhost".into()), None)
            }
            None => (arguments.bind.to_string(), None),
        };
        let memory = arguments.memory.map_or_else(default_memory, Ok)?;
        if memory < LEAST_MEMORY {
            return Err(Error::CannotStart(format!("--memory is {memory}, and must be at least {LEAST_MEMORY}")));
        }
        let memory = Memory { total_bytes: memory.as_u64() as usize };

        let rpc = rpc::Limits::default();
        let max_request_bytes =
            site.take_if("hbase.ipc.max.request.size", |size| (1..=LARGEST_REQUEST_BYTES).contains(size))?;
        let lease_ms =
            site.take_if("hbase.client.scanner.timeout.period", |period: &u32| *period > 0)?.unwrap_or(60_000);
        // HBase's -1 turns its web pages off.
        let info_port = site
            .take_if("hbase.master.info.port", |port: &i32| (-1..=65535).contains(port))?
            .map(|port| port.max(0) as u16);
        let roots = arguments.external_root.iter().map(|root| root.trim()).filter(|root| !root.is_empty());
        let roots = roots.map(Location::parse).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            external_roots: ExternalRoots {
                roots: (!roots.is_empty() || !arguments.bind.is_loopback()).then_some(roots),
            },
            disk_cache: (data.is_bucket() && arguments.cache_size.as_u64() > 0)
                .then_some((arguments.cache_dir, arguments.cache_size)),
            data,
            wal,
            wal_puts_per_second: arguments.wal_puts_per_second,
            etcd: (!endpoints.is_empty()).then_some(EtcdOptions { endpoints, authority, certificate_and_key }),
            lease_term: Duration::from_secs(cluster.lease_seconds),
            may_end_cluster: cluster.leave_cluster,
            bind: arguments.bind,
            advertised_host,
            advertised_port,
            zookeeper_port: arguments
                .zookeeper_port
                .or(site.take("hbase.zookeeper.property.clientPort")?)
                .unwrap_or(2181),
            rpc_port: arguments.rpc_port.or(site.take("hbase.master.port")?).unwrap_or(16000),
            http_port: arguments.http_port.or(info_port).unwrap_or(16010),
            memory,
            syncs_wal: arguments.wal_sync == WalSync::Fsync,
            znode_parent: site.take("zookeeper.znode.parent")?.unwrap_or_else(|| "/hbase".into()),
            tunables,
            scanner_lease: Duration::from_millis(lease_ms.into()),
            max_result_bytes: site
                .take_if("hbase.server.scanner.max.result.size", |size| *size > 0)?
                .unwrap_or(100 << 20),
            rpc_limits: rpc::Limits {
                max_request_bytes: max_request_bytes.unwrap_or(rpc.max_request_bytes),
                in_flight_bytes: memory.in_flight_bytes(),
                ..rpc
            },
            ignored: site.into_ignored(),
            config: arguments.config,
            defines: arguments.define,
            fixed,
        })
    }

    /// Reads the file again. If anything in it is wrong, nothing changes.
    pub fn reload(&self) -> Result<Tunables> {
        // A client would retry an error of storage.
        let refuse = |error| Error::Invalid(format!("The settings are unchanged: {error}"));
        let mut site = Site::load(self.config.as_deref(), &self.defines).map_err(refuse)?;
        let tunables = Tunables::take(&mut site).map_err(refuse)?;
        let changed = site.differences(&self.fixed);
        if !changed.is_empty() {
            tracing::warn!("these settings have changed, and are not read until the next start: {changed:?}");
        }
        Ok(tunables)
    }
}

fn parse_address(address: &str) -> Result<(String, Option<u16>)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port.parse().unwrap_or(0))),
        _ => (address, None),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let is_name =
        !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
    if (is_name || host.parse::<IpAddr>().is_ok()) && port != Some(0) {
        Ok((host.to_owned(), port))
    } else {
        Err(Error::CannotStart(format!("--advertise takes HOST or HOST:PORT, not {address:?}")))
    }
}

fn default_memory() -> Result<ByteSize> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let system =
        system.map_err(|cause| Error::CannotStart(format!("cannot size the memory; give --memory: {cause}")))?;
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    Ok(ByteSize::b(limit / 2).max(LEAST_MEMORY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advertised_address_may_have_a_port() {
        for (address, host, port) in [
            ("db", "db", None),
            ("db.example:1", "db.example", Some(1)),
            ("::1", "::1", None),
            ("[::1]:2", "::1", Some(2)),
        ] {
            assert_eq!(parse_address(address), Ok((host.into(), port)));
        }
        for address in ["", "db:", "db:0", "db:70000", "a,b", "http://db:1"] {
            assert!(parse_address(address).is_err(), "{address}");
        }
    }
}
