//! The calls that set and list quotas. Clients read the settings themselves from `hbase:quota`.

use hbase_protos::{
    self as pb, SpaceViolationPolicy, ThrottleType, TimeUnit, get_quota_states_response as states,
    get_space_quota_region_sizes_response::RegionSizes, get_space_quota_snapshots_response::TableQuotaSnapshot,
};

use super::{
    QuotaKeeper,
    bucket::{KINDS, limit_of},
    throttles::EVERY_SERVER,
};
use crate::{
    catalog::{Change, QuotaRecord, Subject, ThrottleSwitches, Usage},
    error::{Error, Result},
    rpc::{Call, Reply},
};

/// Every node holds them all in memory.
const MAX_QUOTAS: usize = 20_000;
/// For the names of a user and of a table together.
const MAX_SUBJECT_LEN: usize = 2048;

impl QuotaKeeper {
    /// `None` for any other method.
    pub async fn serve(&self, call: &Call) -> Result<Option<Reply>> {
        Ok(Some(match &*call.method {
            // The shell looks for these words.
            "SetQuota" | "SwitchRpcThrottle" | "SwitchExceedThrottleQuota" if !self.is_on() => {
                let words = "java.lang.UnsupportedOperationException: quota support disabled";
                return Err(Error::Invalid(format!("{words}. Set hbase.quota.enabled to true")));
            }
            "SetQuota" => {
                self.set(&call.decode()?).await?;
                Reply::new(&pb::SetQuotaResponse {})
            }
            "SwitchRpcThrottle" => {
                let is_off = !call.decode::<pb::SwitchRpcThrottleRequest>()?.rpc_throttle_enabled;
                let old = self.switch(|old| Ok(ThrottleSwitches { is_off, ..old })).await?;
                Reply::new(&pb::SwitchRpcThrottleResponse { previous_rpc_throttle_enabled: !old.is_off })
            }
            "IsRpcThrottleEnabled" => {
                let rpc_throttle_enabled = self.is_on() && !self.node.catalog.quotas().switches.is_off;
                Reply::new(&pb::IsRpcThrottleEnabledResponse { rpc_throttle_enabled })
            }
            "SwitchExceedThrottleQuota" => {
                let may_exceed = call.decode::<pb::SwitchExceedThrottleQuotaRequest>()?.exceed_throttle_quota_enabled;
                let check = || if may_exceed { self.check_server_throttle() } else { Ok(()) };
                let old = self.switch(|old| check().map(|()| ThrottleSwitches { may_exceed, ..old })).await?;
                let previous_exceed_throttle_quota_enabled = old.may_exceed;
                Reply::new(&pb::SwitchExceedThrottleQuotaResponse { previous_exceed_throttle_quota_enabled })
            }
            "GetSpaceQuotaRegionSizes" => {
                let state = self.node.catalog.state();
                let sizes = state.tables.iter().filter(|_| self.is_on()).map(|(name, table)| RegionSizes {
                    table_name: Some(name.to_proto()),
                    size: Some(table.size_bytes()),
                });
                Reply::new(&pb::GetSpaceQuotaRegionSizesResponse { sizes: sizes.collect() })
            }
            "GetQuotaStates" => {
                let Usage { tables, namespaces, .. } = self.usage().await;
                let table_snapshots = tables.into_iter().map(|(name, level)| states::TableQuotaSnapshot {
                    table_name: Some(name.to_proto()),
                    snapshot: Some(level.to_proto()),
                });
                let ns_snapshots = namespaces.into_iter().map(|(name, level)| states::NamespaceQuotaSnapshot {
                    namespace: Some(name),
                    snapshot: Some(level.to_proto()),
                });
                let (table_snapshots, ns_snapshots) = (table_snapshots.collect(), ns_snapshots.collect());
                Reply::new(&pb::GetQuotaStatesResponse { table_snapshots, ns_snapshots })
            }
            _ => return Ok(None),
        }))
    }

    /// `AdminService.GetSpaceQuotaSnapshots`. A table is shown as over its quota only once this node enforces that.
    pub async fn space_snapshots(&self) -> pb::GetSpaceQuotaSnapshotsResponse {
        let mut tables = self.usage().await.tables;
        tables.retain(|name, level| level.violated_policy() == self.policy_of(name));
        let snapshots = tables.into_iter().map(|(name, level)| TableQuotaSnapshot {
            table_name: Some(name.to_proto()),
            snapshot: Some(level.to_proto()),
        });
        pb::GetSpaceQuotaSnapshotsResponse { snapshots: snapshots.collect() }
    }

    async fn set(&self, request: &pb::SetQuotaRequest) -> Result<()> {
        let subject = Subject::from_request(request)?;
        let (row, column) = subject.to_cell();
        if row.len() + column.len() > MAX_SUBJECT_LEN {
            return Err(Error::Invalid(format!("The names in a quota may take {MAX_SUBJECT_LEN} bytes")));
        }
        {
            let (_turn, quotas) = (self.changing.lock().await, self.node.catalog.quotas().clone());
            let old = quotas.settings.get(&subject);
            let new = amended(old.copied().unwrap_or_default(), &subject, request)?;
            if old.is_none() && new.is_some() && quotas.settings.len() >= MAX_QUOTAS {
                return Err(Error::Invalid(format!("There are {MAX_QUOTAS} quotas, and may be no more")));
            }
            // HBase deletes the user's whole row, with the throttles in tables and namespaces.
            let drops_row = new.is_none() && matches!(subject, Subject::User(_));
            let others = quotas.settings.keys().filter(|other| drops_row && other.to_cell().0 == row);
            let records = others.map(|other| QuotaRecord::new(other, None)).chain([QuotaRecord::new(&subject, new)]);
            self.node.commit_everywhere(records.map(Change::PutQuota).collect()).await?;
        }
        self.apply_space_policies().await
    }

    /// Returns them as they were.
    async fn switch(&self, new: impl FnOnce(ThrottleSwitches) -> Result<ThrottleSwitches>) -> Result<ThrottleSwitches> {
        let (_turn, old) = (self.changing.lock().await, self.node.catalog.quotas().switches);
        self.node.commit_everywhere(vec![Change::SwitchThrottles(new(old)?)]).await.map(|()| old)
    }

    /// Other throttles may give way only to one that bounds all calls, and that no user can use up for long.
    fn check_server_throttle(&self) -> Result<()> {
        let settings = self.node.catalog.quotas().settings.get(&Subject::Server(EVERY_SERVER.into())).copied();
        let mut it = settings.and_then(|settings| settings.throttle).unwrap_or_default();
        let bounds_all = it.req_num.or(it.req_size).or(it.req_capacity_unit).is_some();
        let bounds_reads = it.read_num.or(it.read_size).or(it.read_capacity_unit).is_some();
        let bounds_writes = it.write_num.or(it.write_size).or(it.write_capacity_unit).is_some();
        let mut limits = KINDS.into_iter().filter_map(|(kind, _)| *limit_of(&mut it, kind));
        match (bounds_all || (bounds_reads && bounds_writes)) && limits.all(|it| it.time_unit() == TimeUnit::Seconds) {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "First throttle both reads and writes of the region server '{EVERY_SERVER}', with limits per second"
            ))),
        }
    }
}

/// `None` if nothing is left.
fn amended(mut settings: pb::Quotas, subject: &Subject, request: &pb::SetQuotaRequest) -> Result<Option<pb::Quotas>> {
    let refuse = |why: &str| Err(Error::Invalid(why.into()));
    if request.remove_all() {
        return Ok(None);
    }
    settings.bypass_globals = request.bypass_globals.or(settings.bypass_globals);
    if let Some(asked) = request.throttle {
        let mut throttle = settings.throttle.unwrap_or_default();
        match (asked.r#type.map(ThrottleType::try_from), asked.timed_quota) {
            (None, None) => throttle = pb::Throttle::default(),
            (None | Some(Err(_)), _) => return refuse("The throttle is of no known type"),
            (_, Some(it)) if it.soft_limit().cast_signed() < 1 || TimeUnit::try_from(it.time_unit).is_err() => {
                return refuse("A throttle needs a limit greater than 0, and a unit of time");
            }
            (_, Some(_)) if matches!(subject, Subject::Server(name) if name != EVERY_SERVER) => {
                return refuse("The only region server that can be throttled is 'all', which is each of them");
            }
            (Some(Ok(kind)), limit) => *limit_of(&mut throttle, kind) = limit,
        }
        settings.throttle = Some(throttle).filter(|throttle| *throttle != pb::Throttle::default());
    }
    if let Some(asked) = request.space_limit {
        let quota = asked.quota.unwrap_or_default();
        let has_policy = quota.violation_policy.is_some_and(|it| SpaceViolationPolicy::try_from(it).is_ok());
        if !matches!(subject, Subject::Table(_) | Subject::Namespace(_)) {
            return refuse("A space quota is for a table or a namespace");
        } else if !quota.remove() && (!has_policy || quota.soft_limit.is_none_or(|limit| limit.cast_signed() < 0)) {
            return refuse("A space quota needs a limit of 0 or more, and a policy");
        }
        settings.space = (!quota.remove()).then_some(quota);
    }
    Ok(Some(settings).filter(|settings| *settings != pb::Quotas::default()))
}
