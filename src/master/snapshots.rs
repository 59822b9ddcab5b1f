//! The master's calls about snapshots.

use hbase_protos as pb;

use super::{EXPECTED_TIMEOUT_MS, Master, Nonce, Subject, checks::check_tracker, procedure};
use crate::{
    access::Caller,
    catalog::{ACL_TABLE, Change, Grant, Snapshot, SnapshotInfo},
    cell::Escaped,
    error::{Error, Result},
    rpc::{Call, Reply},
    schema::TableName,
};

/// HBase keeps a directory of that name, and so allows no more.
const MAX_NAME_LEN: usize = 255;
/// Of HBase's manifests.
const FORMAT_VERSION: i32 = 2;

impl Master {
    pub(super) async fn serve_snapshots(&self, call: &Call, caller: &Caller) -> Result<Option<Reply>> {
        let node = &self.node;
        Ok(Some(match &*call.method {
            "Snapshot" => {
                let request: pb::SnapshotRequest = call.decode()?;
                let nonce = (request.nonce_group(), request.nonce());
                let proc_id = Some(self.take_snapshot(call, request.snapshot, nonce).await?.cast_signed());
                Reply::new(&pb::SnapshotResponse { expected_timeout: EXPECTED_TIMEOUT_MS, proc_id })
            }
            "IsSnapshotDone" => {
                let snapshot = call.decode::<pb::IsSnapshotDoneRequest>()?.snapshot.unwrap_or_default();
                Reply::new(&pb::IsSnapshotDoneResponse {
                    done: Some(self.is_snapshot_done(&snapshot.name)?),
                    snapshot: None,
                })
            }
            "GetCompletedSnapshots" => {
                let state = node.catalog.state();
                let all = state.snapshots.values().map(|snapshot| &snapshot.info);
                let snapshots = all.filter(|info| caller.has(&caller.need_for_snapshot(info))).map(describe).collect();
                Reply::new(&pb::GetCompletedSnapshotsResponse { snapshots })
            }
            "DeleteSnapshot" => {
                // Judged again under the lock, as the name may have passed to another's snapshot.
                let judge =
                    |info: &SnapshotInfo| caller.require(&call.method, &caller.need_for_snapshot(info)).map(|()| true);
                node.delete_snapshot_if(&call.decode::<pb::DeleteSnapshotRequest>()?.snapshot.name, judge).await?;
                Reply::new(&pb::DeleteSnapshotResponse {})
            }
            "RestoreSnapshot" => procedure!(self, call, self.restore_class(request.snapshot.table()),
                |request: RestoreSnapshotRequest| -> RestoreSnapshotResponse,
                Subject::table_named(request.snapshot.table()), { self.restore_snapshot(call, caller, request).await }),
            _ => return Ok(None),
        }))
    }

    pub(super) async fn take_snapshot(&self, call: &Call, asked: pb::SnapshotDescription, nonce: Nonce) -> Result<u64> {
        let subject = Subject::table_named(asked.table());
        let take = async {
            check_name(&asked.name)?;
            let info = SnapshotInfo {
                table: TableName::parse(asked.table())?.to_string(),
                created_at: asked.creation_time.filter(|time| *time > 0).unwrap_or(self.node.env().now()),
                ttl_seconds: asked.ttl.filter(|ttl| *ttl != 0).unwrap_or(self.options.load().snapshot_ttl_seconds),
                kind: asked.r#type().into(),
                max_file_bytes: asked.max_file_size(),
                // The owner has rights to it.
                owner: if self.access.is_on() { Some(call.peer.user.clone()) } else { asked.owner },
                rights: Vec::new(),
                name: asked.name,
            };
            self.node.take_snapshot(info).await
        };
        self.run(call, "procedure.Snapshot", subject, nonce, take).await
    }

    /// The call that takes a snapshot answers only when it is done, so this is never false.
    pub(super) fn is_snapshot_done(&self, name: &str) -> Result<bool> {
        let exists = self.node.catalog.state().snapshots.contains_key(name);
        exists.then_some(true).ok_or_else(|| Error::UnknownSnapshot(format!("{name:.300}")))
    }

    async fn restore_snapshot(&self, call: &Call, caller: &Caller, request: pb::RestoreSnapshotRequest) -> Result<()> {
        let table = TableName::parse(request.snapshot.table())?;
        self.node.namespace(table.namespace())?;
        let restores_rights = request.restore_acl() && table.as_str() != ACL_TABLE;
        let tracker = request.custom_sft.filter(|tracker| !tracker.is_empty());
        tracker.as_deref().map(check_tracker).transpose()?;
        let grants = |Snapshot { info, table: record }: &Snapshot, is_clone| {
            // Judged again, now that the snapshot and the table are locked.
            caller.require(&call.method, &caller.need_to_restore(info, &table, is_clone))?;
            self.access.check_room_for(if restores_rights { info.rights.len() } else { 0 })?;
            let kept = info.rights.iter().filter(|_| restores_rights).flat_map(Grant::to_right);
            let owners = if is_clone { self.access.owner_grants(&call.peer, &table, &record.schema) } else { vec![] };
            Ok(kept.map(|right| Change::Grant(right.moved_to(&table).to_grant())).chain(owners).collect())
        };
        self.node.restore_snapshot(&request.snapshot.name, &table, grants).await?;
        match tracker {
            Some(tracker) => self.set_tracker(&table, None, tracker).await,
            None => Ok(()),
        }
    }

    fn restore_class(&self, table: &str) -> &'static str {
        match TableName::parse(table).and_then(|table| self.node.is_enabled(&table)) {
            Ok(_) => "procedure.RestoreSnapshot",
            Err(_) => "procedure.CloneSnapshot",
        }
    }
}

/// The rules are those for a table's name within its namespace.
fn check_name(name: &str) -> Result<()> {
    if name.len() <= MAX_NAME_LEN && !name.contains(':') && TableName::parse(name).is_ok() {
        return Ok(());
    }
    Err(Error::CannotSnapshot(format!(
        "Illegal snapshot name <{:.300}>: use up to {MAX_NAME_LEN} letters, digits, '_', '-' and '.', and do not start \
         with the last two",
        Escaped(name.as_bytes()).to_string()
    )))
}

fn describe(info: &SnapshotInfo) -> pb::SnapshotDescription {
    pb::SnapshotDescription {
        name: info.name.clone(),
        table: Some(info.table.clone()),
        creation_time: Some(info.created_at),
        r#type: Some(info.kind),
        version: Some(FORMAT_VERSION),
        owner: info.owner.clone(),
        ttl: Some(info.ttl_seconds),
        max_file_size: Some(info.max_file_bytes).filter(|bytes| *bytes > 0),
        users_and_permissions: None,
    }
}
