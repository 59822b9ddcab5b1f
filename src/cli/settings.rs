//! Everything that `serve` is told, checked before it touches a port or the storage.

use std::{net::IpAddr, num::NonZero, path::PathBuf, sync::Arc, time::Duration};

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{
    Place, ServeArguments, WalSync, advertise::Advertised, logging::Audit, policy, site::Site, tunables::Tunables,
};
use crate::{
    access::Mode,
    cluster::EtcdOptions,
    error::{Error, Result},
    region::Memory,
    rpc,
    security::Policy,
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
    pub advertised: Advertised,
    pub policy: Arc<Policy>,
    pub is_insecure: bool,
    audit_log: Option<PathBuf>,
    pub prints_json: bool,
    pub ends_with_input: bool,
    pub zookeeper_port: u16,
    /// One more, for clients that are told to look for TLS there.
    pub secure_zookeeper_port: Option<u16>,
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
        if wal == Some(Place::Memory) || (data == Place::Memory && wal.is_some()) {
            return Err(Error::CannotStart("memory: is for the data and its WAL together, with no --wal".into()));
        }
        // The file wins, since an image sets a default for the other.
        let advertised = match (arguments.advertise_file, arguments.advertise) {
            (Some(file), _) => Advertised::InFile(file),
            (_, Some(address)) => Advertised::parse("--advertise", &address)?,
            _ if arguments.bind.is_unspecified() => {
                Advertised::Address(System::host_name().unwrap_or_else(|_| "localhost".into()), None)
            }
            _ => Advertised::Address(arguments.bind.to_string(), None),
        };
        let policy = Arc::new(policy::take(&mut site, advertised.host())?);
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
            // There is nothing to sync, and each sync would cost a thread's wake-up.
            syncs_wal: arguments.wal_sync == WalSync::Fsync && data != Place::Memory,
            data,
            wal,
            wal_puts_per_second: arguments.wal_puts_per_second,
            etcd: (!endpoints.is_empty()).then_some(EtcdOptions { endpoints, authority, certificate_and_key }),
            lease_term: Duration::from_secs(cluster.lease_seconds),
            may_end_cluster: cluster.leave_cluster,
            bind: arguments.bind,
            advertised,
            prints_json: arguments.json,
            ends_with_input: arguments.until_input_ends,
            zookeeper_port: arguments
                .zookeeper_port
                .or(site.take("hbase.zookeeper.property.clientPort")?)
                .unwrap_or(2181),
            secure_zookeeper_port: site.take(policy::SECURE_ZOOKEEPER_PORT)?,
            rpc_port: arguments.rpc_port.or(site.take("hbase.master.port")?).unwrap_or(16000),
            http_port: arguments.http_port.or(info_port).unwrap_or(16010),
            memory,
            znode_parent: site.take("zookeeper.znode.parent")?.unwrap_or_else(|| "/hbase".into()),
            tunables,
            policy,
            is_insecure: arguments.insecure,
            audit_log: arguments.audit_log,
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

    pub fn audit(&self) -> Audit<'_> {
        let is_secured = self.policy.is_secured() || self.tunables.access.mode != Mode::Off;
        self.audit_log.as_deref().map_or(if is_secured { Audit::InLog } else { Audit::Off }, Audit::InFile)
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

fn default_memory() -> Result<ByteSize> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let system =
        system.map_err(|cause| Error::CannotStart(format!("cannot size the memory; give --memory: {cause}")))?;
    let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    Ok(ByteSize::b(limit / 2).max(LEAST_MEMORY))
}
