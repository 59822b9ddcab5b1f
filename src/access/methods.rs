//! What each RPC method needs. The enums are generated from the `.proto` files and no `match` here has a `_` arm, so a
//! new method does not compile until it has an entry.

use bytes::Bytes;
use hbase_protos::{
    self as pb,
    methods::{AdminService, ClientMetaService, ClientService, MasterService},
};

use super::{Access, Caller, Need, grants::listed_place};
use crate::{
    catalog::{Actions, Place, Right, Scope, SnapshotInfo, Subject},
    cell::Escaped,
    error::{Error, Result},
    rpc::{Call, Service},
    schema::{RegionInfo, TableName},
};

const ADMIN: Actions = Actions::ADMIN;
/// Either will do for a table's schema and files.
pub const MANAGE: Actions = Actions::ADMIN.or(Actions::CREATE);

#[derive(Clone, Debug)]
pub enum Method {
    Client(ClientService),
    Admin(AdminService),
    Master(MasterService),
    Registry(ClientMetaService),
    BetweenNodes,
    /// An import or export, with what it starts or cancels.
    Migration(Option<String>),
}

impl Method {
    /// One of HBase's.
    pub fn of(call: &Call) -> Result<Self> {
        let method = match call.peer.service {
            Service::Client => ClientService::named(&call.method).map(Self::Client),
            Service::Admin => AdminService::named(&call.method).map(Self::Admin),
            Service::Master => MasterService::named(&call.method).map(Self::Master),
            Service::ClientMeta => ClientMetaService::named(&call.method).map(Self::Registry),
            _ => None,
        };
        method.ok_or_else(|| call.unimplemented())
    }
}

pub(super) struct Rule {
    pub need: Need,
    /// For the audit log, if the call changes something.
    pub change: Option<String>,
}

impl Need {
    fn to_look(&self) -> Rule {
        Rule { need: self.clone(), change: None }
    }

    pub(super) fn to_change(&self, what: impl ToString) -> Rule {
        Rule { need: self.clone(), change: Some(what.to_string()) }
    }
}

const OPEN: Rule = Rule { need: Need::Nothing, change: None };
/// The handler asks the [`Caller`] about each column, table or snapshot that it meets.
const PIECEWISE: Rule = OPEN;

fn admin_looks() -> Rule {
    Need::global(ADMIN).to_look()
}

fn admin_changes(what: impl ToString) -> Rule {
    Need::global(ADMIN).to_change(what)
}

fn changes_table(table: TableName, actions: Actions) -> Rule {
    Need::table(table.clone(), actions).to_change(Place::from(Scope::Table(table)))
}

fn changes_namespace(name: &[u8]) -> Result<Rule> {
    Ok(admin_changes(Place::from(Scope::namespace(name)?)))
}

fn in_family(table: &TableName, family: Bytes) -> Need {
    Need::On(Place { family, ..Scope::Table(table.clone()).into() }, MANAGE)
}

fn about_snapshot(name: &str, table: &str) -> String {
    format!("snapshot={name:.300}, table={table:.300}")
}

impl Access {
    pub(super) async fn rule(&self, method: Method, call: &Call, caller: &Caller) -> Result<Rule> {
        match method {
            Method::Client(method) => self.client_rule(method, call),
            Method::Admin(method) => self.admin_rule(method, call),
            Method::Master(method) => self.master_rule(method, call, caller).await,
            Method::Registry(method) => {
                use ClientMetaService::*;
                let (GetClusterId | GetActiveMaster | GetMasters | GetMetaRegionLocations | GetBootstrapNodes) = method;
                Ok(OPEN)
            }
            Method::BetweenNodes => Ok(Need::Node.to_look()),
            Method::Migration(change) => Ok(Rule { need: Need::global(ADMIN), change }),
        }
    }

    fn client_rule(&self, method: ClientService, call: &Call) -> Result<Rule> {
        use ClientService::*;
        let within = |region: Option<pb::RegionSpecifier>| -> Result<_> {
            Ok(Need::Within(self.open_table(&region.unwrap_or_default())?, MANAGE))
        };
        Ok(match method {
            Get | Mutate | Scan | Multi | ExecService => PIECEWISE,
            ExecRegionServerService => admin_looks(),
            PrepareBulkLoad => {
                let table = TableName::from_proto(&call.decode::<pb::PrepareBulkLoadRequest>()?.table_name)?;
                Need::Within(table, MANAGE).to_look()
            }
            CleanupBulkLoad => match self.is_on() {
                true => within(call.decode::<pb::CleanupBulkLoadRequest>()?.region)?.to_look(),
                false => OPEN,
            },
            BulkLoadHFile => {
                let request: pb::BulkLoadHFileRequest = call.decode()?;
                let table = self.open_table(&request.region)?;
                let families = request.family_path.into_iter().map(|file| in_family(&table, file.family));
                let needs = families.chain([Need::Within(table.clone(), MANAGE)]).collect();
                Need::All(needs).to_change(Place::from(Scope::Table(table)))
            }
        })
    }

    fn admin_rule(&self, method: AdminService, call: &Call) -> Result<Rule> {
        use AdminService::*;
        Ok(match method {
            GetOnlineRegion
            | GetServerInfo
            | GetRegionLoad
            | GetStoreFile
            | GetCachedFilesList
            | GetSpaceQuotaSnapshots => OPEN,
            GetRegionInfo => match call.decode::<pb::GetRegionInfoRequest>()? {
                // It flushes, and shows a row's key.
                request if request.best_split_row() => Need::table(self.open_table(&request.region)?, MANAGE).to_look(),
                _ => OPEN,
            },
            FlushRegion => changes_table(self.open_table(&call.decode::<pb::FlushRegionRequest>()?.region)?, MANAGE),
            CompactRegion => {
                changes_table(self.open_table(&call.decode::<pb::CompactRegionRequest>()?.region)?, MANAGE)
            }
            // The slow log has other users' keys.
            GetSlowLogResponses | GetLargeLogResponses | GetLogEntries => admin_looks(),
            CompactionSwitch => admin_changes(call.decode::<pb::CompactionSwitchRequest>()?.enabled),
            ClearCompactionQueues
            | ClearRegionBlockCache
            | ClearSlowLogsResponses
            | RollWALWriter
            | UpdateConfiguration
            | StopServer => admin_changes(""),
        })
    }

    async fn master_rule(&self, method: MasterService, call: &Call, caller: &Caller) -> Result<Rule> {
        use MasterService::*;
        macro_rules! on_table {
            ($Request:ident $(.$field:ident)*, $actions:expr) => {
                changes_table(TableName::from_proto(&call.decode::<pb::$Request>()?$(.$field)*.table_name)?, $actions)
            };
        }
        macro_rules! on_region {
            ($Request:ident) => {
                changes_table(self.node.find_region(&call.decode::<pb::$Request>()?.region.value)?.table, ADMIN)
            };
        }
        macro_rules! switch {
            ($Request:ident.$field:ident) => {
                admin_changes(call.decode::<pb::$Request>()?.$field)
            };
        }
        Ok(match method {
            IsMasterRunning
            | IsMasterInMaintenanceMode
            | GetClusterStatus
            | GetSecurityCapabilities
            | GetTableState
            | GetSchemaAlterStatus
            | ListNamespaces
            | GetProcedureResult
            | IsProcedureDone
            | IsSnapshotDone
            | IsBalancerEnabled
            | IsNormalizerEnabled
            | IsSplitOrMergeEnabled
            | IsCatalogJanitorEnabled
            | IsCleanerChoreEnabled
            | IsSnapshotCleanupEnabled
            | GetLastMajorCompactionTimestamp
            | GetLastMajorCompactionTimestampForRegion
            | GetSpaceQuotaRegionSizes
            | GetQuotaStates => OPEN,

            GetTableNames
            | ListTableNamesByState
            | ListTableNamesByNamespace
            | GetTableDescriptors
            | ListTableDescriptorsByState
            | ListTableDescriptorsByNamespace
            | ListNamespaceDescriptors
            | GetCompletedSnapshots => PIECEWISE,

            GetProcedures | GetLocks | GetLogEntries | ListReplicationPeers | ExecMasterService => admin_looks(),
            IsRpcThrottleEnabled => {
                if self.node.has_quotas() {
                    admin_looks()
                } else {
                    OPEN
                }
            }
            ListDecommissionedRegionServers => Need::global(Actions::READ).to_look(),

            SetBalancerRunning => switch!(SetBalancerRunningRequest.on),
            SetNormalizerRunning => switch!(SetNormalizerRunningRequest.on),
            SetCleanerChoreRunning => switch!(SetCleanerChoreRunningRequest.on),
            SetSplitOrMergeEnabled => switch!(SetSplitOrMergeEnabledRequest.enabled),
            SwitchSnapshotCleanup => switch!(SetSnapshotCleanupRequest.enabled),
            EnableCatalogJanitor => switch!(EnableCatalogJanitorRequest.enable),
            SwitchRpcThrottle => switch!(SwitchRpcThrottleRequest.rpc_throttle_enabled),
            SwitchExceedThrottleQuota => switch!(SwitchExceedThrottleQuotaRequest.exceed_throttle_quota_enabled),
            Balance
            | Normalize
            | RunCatalogScan
            | RunCleanerChore
            | FlushMasterStore
            | AbortProcedure
            | Shutdown
            | StopMaster
            | DecommissionRegionServers
            | RecommissionRegionServer
            | ClearDeadServers => admin_changes(""),

            CreateNamespace => {
                changes_namespace(&call.decode::<pb::CreateNamespaceRequest>()?.namespace_descriptor.name)?
            }
            ModifyNamespace => {
                changes_namespace(&call.decode::<pb::ModifyNamespaceRequest>()?.namespace_descriptor.name)?
            }
            DeleteNamespace => {
                changes_namespace(call.decode::<pb::DeleteNamespaceRequest>()?.namespace_name.as_bytes())?
            }
            GetNamespaceDescriptor => {
                let name = call.decode::<pb::GetNamespaceDescriptorRequest>()?.namespace_name;
                Need::On(Scope::namespace(name.as_bytes())?.into(), ADMIN).to_look()
            }

            CreateTable => {
                let name = call.decode::<pb::CreateTableRequest>()?.table_schema.table_name;
                let table = TableName::from_proto(&name.unwrap_or_default())?;
                Need::namespace(table.namespace(), MANAGE).to_change(Place::from(Scope::Table(table)))
            }
            DeleteTable => on_table!(DeleteTableRequest, MANAGE),
            TruncateTable => on_table!(TruncateTableRequest, MANAGE),
            EnableTable => on_table!(EnableTableRequest, MANAGE),
            DisableTable => on_table!(DisableTableRequest, MANAGE),
            FlushTable => on_table!(FlushTableRequest, MANAGE),
            ModifyTable => on_table!(ModifyTableRequest, MANAGE),
            AddColumn => on_table!(AddColumnRequest, MANAGE),
            ModifyColumn => on_table!(ModifyColumnRequest, MANAGE),
            DeleteColumn => on_table!(DeleteColumnRequest, MANAGE),
            ModifyTableStoreFileTracker => on_table!(ModifyTableStoreFileTrackerRequest, MANAGE),
            ModifyColumnStoreFileTracker => {
                let request: pb::ModifyColumnStoreFileTrackerRequest = call.decode()?;
                let table = TableName::from_proto(&request.table_name)?;
                in_family(&table, request.family).to_change(Place::from(Scope::Table(table)))
            }

            TruncateRegion => on_table!(TruncateRegionRequest.region_info, MANAGE),
            SplitRegion => on_table!(SplitTableRegionRequest.region_info, ADMIN),
            MoveRegion => on_region!(MoveRegionRequest),
            AssignRegion => on_region!(AssignRegionRequest),
            UnassignRegion => on_region!(UnassignRegionRequest),
            OfflineRegion => on_region!(OfflineRegionRequest),
            // Regions of two tables are never merged.
            MergeTableRegions => {
                let first = call.decode::<pb::MergeTableRegionsRequest>()?.region.into_iter().next();
                changes_table(self.node.find_region(&first.unwrap_or_default().value)?.table, ADMIN)
            }

            Snapshot => {
                let snapshot = call.decode::<pb::SnapshotRequest>()?.snapshot;
                let table = TableName::parse(snapshot.table())?;
                Need::table(table, ADMIN).to_change(about_snapshot(&snapshot.name, snapshot.table()))
            }
            DeleteSnapshot => {
                let name = call.decode::<pb::DeleteSnapshotRequest>()?.snapshot.name;
                let info = self.node.catalog.state().snapshot(&name)?.info.clone();
                caller.need_for_snapshot(&info).to_change(about_snapshot(&name, &info.table))
            }
            RestoreSnapshot => {
                let asked = call.decode::<pb::RestoreSnapshotRequest>()?.snapshot;
                let table = TableName::parse(asked.table())?;
                let info = self.node.catalog.state().snapshot(&asked.name)?.info.clone();
                let need = caller.need_to_restore(&info, &table, self.node.is_enabled(&table).is_err());
                need.to_change(about_snapshot(&asked.name, asked.table()))
            }
            ExecProcedure => {
                let procedure = call.decode::<pb::ExecProcedureRequest>()?.procedure;
                match Procedure::of(&procedure)? {
                    Procedure::Flush(table) => changes_table(table, MANAGE),
                    Procedure::Snapshot(table) => Need::table(TableName::parse(table)?, ADMIN)
                        .to_change(about_snapshot(procedure.instance(), table)),
                }
            }
            ExecProcedureWithRet => {
                let procedure = call.decode::<pb::ExecProcedureRequest>()?.procedure;
                admin_changes(format_args!("{:.100} {:.300}", procedure.signature, procedure.instance()))
            }

            Grant => self.grant_rule(call.decode::<pb::GrantRequest>()?.user_permission, caller).await?,
            Revoke => self.grant_rule(call.decode::<pb::RevokeRequest>()?.user_permission, caller).await?,
            GetUserPermissions => Need::On(listed_place(&call.decode()?)?, ADMIN).to_look(),
            HasUserPermissions => match call.decode::<pb::HasUserPermissionsRequest>()? {
                request if request.user_name.as_ref().is_none_or(|user| *user == caller.peer.user) => OPEN,
                request => {
                    let need = |permission| Place::from_proto(permission).map(|(place, _)| Need::On(place, ADMIN));
                    Need::All(request.permission.iter().map(need).collect::<Result<_>>()?).to_look()
                }
            },
            SetQuota => match Subject::from_request(&call.decode()?)? {
                ref subject @ (Subject::Table(ref table) | Subject::UserInTable(_, ref table)) => {
                    Need::table(table.clone(), ADMIN).to_change(format_args!("{:.500}", subject.to_string()))
                }
                subject => admin_changes(format_args!("{:.500}", subject.to_string())),
            },
        })
    }

    async fn grant_rule(&self, given: pb::UserPermission, caller: &Caller) -> Result<Rule> {
        let Right { holder, place, actions } = Right::from_proto(&given.user, &given.permission)?;
        let is_super = match holder.starts_with('@') {
            true => self.superusers_of(&self.options.load()).any(|name| *name == holder),
            // Only one who may grant can have us look a name up.
            false => caller.has(&Need::On(place.clone(), ADMIN)) && self.standing_of(&holder).await.1,
        };
        let what = format!("{place}, holder={}, actions={}", Escaped(holder.as_bytes()), actions.codes());
        let needs = [Need::On(place, ADMIN)].into_iter().chain(is_super.then_some(Need::Superuser));
        Ok(Need::All(needs.collect()).to_change(what))
    }

    /// That of a region that this node serves.
    fn open_table(&self, region: &pb::RegionSpecifier) -> Result<TableName> {
        match RegionInfo::mob_named(&region.value) {
            Some(mob) => Ok(mob.table),
            None => Ok(self.node.region(&region.value)?.info.table.clone()),
        }
    }
}

impl Caller {
    /// To see it or to delete it.
    pub fn need_for_snapshot(&self, info: &SnapshotInfo) -> Need {
        if info.owner.as_ref() == Some(&self.peer.user) { Need::Nothing } else { Need::global(ADMIN) }
    }

    pub fn need_to_restore(&self, info: &SnapshotInfo, table: &TableName, is_clone: bool) -> Need {
        match self.need_for_snapshot(info) {
            Need::Nothing if !is_clone => Need::table(table.clone(), ADMIN),
            Need::Nothing if table.as_str() != info.table => Need::namespace(table.namespace(), ADMIN),
            need => need,
        }
    }
}

/// What `ExecProcedure` can run. The master reads it by the same code, so that it acts on the table that was judged.
pub enum Procedure<'a> {
    Flush(TableName),
    /// With its table.
    Snapshot(&'a str),
}

impl<'a> Procedure<'a> {
    pub fn of(procedure: &'a pb::ProcedureDescription) -> Result<Self> {
        let table = procedure.configuration.iter().rfind(|pair| pair.name.eq_ignore_ascii_case("table"));
        match &*procedure.signature {
            // How clients before 2.6 ask for a table to be flushed.
            "flush-table-proc" => TableName::parse(procedure.instance()).map(Self::Flush),
            "online-snapshot" => Ok(Self::Snapshot(table.map_or("", |pair| &pair.value))),
            other => Err(Error::Unimplemented(format!("the procedure {}", Escaped(other.as_bytes())))),
        }
    }
}
