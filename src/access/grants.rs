//! The master's calls that change and list rights. Each has been admitted.

use std::sync::Arc;

use hbase_protos::{self as pb, permission::Type};

use super::{Access, Caller, names};
use crate::{
    catalog::{ACL_TABLE, Actions, Change, Grant, Place, Right, Scope, holder_name},
    error::{Error, Result},
    rpc::{Call, Peer, Reply},
    schema::{TableName, Values},
    security::Proof,
};

/// Every node holds them all in memory.
const MAX_RIGHTS: usize = 200_000;
/// A change copies those of its scope, and the admin of one table must not use up the room of all.
const MAX_RIGHTS_IN_SCOPE: usize = 10_000;
/// For a table's name, a family and a qualifier together.
const MAX_PLACE_LEN: usize = 4096;

impl Access {
    /// `None` for any other method.
    pub async fn serve(&self, call: &Call, caller: &Caller) -> Result<Option<Reply>> {
        Ok(Some(match &*call.method {
            "Grant" | "Revoke" | "GetUserPermissions" | "HasUserPermissions" if !self.keeps_rights() => {
                return Err(Error::Invalid("Access control is off. Set hbase.security.authorization to true".into()));
            }
            "Grant" => {
                let request: pb::GrantRequest = call.decode()?;
                let right = Right::from_proto(&request.user_permission.user, &request.user_permission.permission)?;
                self.check_room(&right)?;
                let merges = request.merge_existing_permissions();
                self.commit(if merges { right.to_grant() } else { right.to_replacement() }).await?;
                Reply::new(&pb::GrantResponse {})
            }
            "Revoke" => {
                let given = call.decode::<pb::RevokeRequest>()?.user_permission;
                let right = Right::from_proto(&given.user, &given.permission)?;
                check_len(&right.place)?;
                self.commit(right.to_revocation()).await?;
                Reply::new(&pb::RevokeResponse {})
            }
            "GetUserPermissions" => {
                let user_permission = self.list(call.decode()?).await?.iter().map(Right::to_proto).collect();
                Reply::new(&pb::GetUserPermissionsResponse { user_permission })
            }
            "HasUserPermissions" => {
                let has_user_permission = self.test(caller, &call.decode()?).await?;
                Reply::new(&pb::HasUserPermissionsResponse { has_user_permission })
            }
            _ => return Ok(None),
        }))
    }

    /// As in HBase, whoever creates, clones or alters a table is granted all of it, unless it names another `OWNER`.
    pub fn owner_grants(&self, peer: &Peer, table: &TableName, schema: &pb::TableSchema) -> Vec<Change> {
        let own_name = Some(peer.user.as_bytes()).filter(|name| !name.starts_with(b"@"));
        let owner = Values::of_table(schema).get("OWNER").or(own_name);
        // A right to a table of that name would be read as a global one.
        let owner = owner.filter(|_| self.keeps_rights() && table.as_str() != ACL_TABLE);
        let grant =
            |holder| Right { holder, place: Scope::Table(table.clone()).into(), actions: Actions::ALL }.to_grant();
        owner.into_iter().flat_map(holder_name).map(grant).map(Change::Grant).collect()
    }

    /// Whether the user has all the actions of each permission.
    pub(super) async fn test(&self, caller: &Caller, request: &pb::HasUserPermissionsRequest) -> Result<Vec<bool>> {
        let other = match &request.user_name {
            Some(user) if *user != caller.peer.user && !request.permission.is_empty() => {
                let user = String::from_utf8_lossy(user).into_owned();
                Some(self.caller(&Arc::new(Peer { user, proof: Proof::Claim, ..(*caller.peer).clone() })).await)
            }
            _ => None,
        };
        let user = other.as_ref().unwrap_or(caller);
        let has = |permission| {
            let (place, actions) = Place::from_proto(permission)?;
            let is_meta = matches!(&place.scope, Scope::Table(table) if table.is_meta());
            let everyones = if is_meta { Actions::READ } else { Actions::NONE };
            Ok(user.is_super() || (user.rights.on(user.who(), &place) | everyones).contains(actions))
        };
        request.permission.iter().map(has).collect()
    }

    async fn list(&self, request: pb::GetUserPermissionsRequest) -> Result<Vec<Right>> {
        let Place { scope, family, qualifier } = listed_place(&request)?;
        let mut rights = self.node.catalog.rights().in_scope(&scope);
        rights.retain(|Right { place, .. }| {
            (family.is_empty() || place.family == family) && (qualifier.is_empty() || place.qualifier == qualifier)
        });
        if let Some(user) = &request.user_name {
            let user = String::from_utf8_lossy(user);
            let groups = if user.starts_with('@') { Arc::default() } else { self.policy.groups.of(&user).await };
            rights.retain(|right| right.holder == user || names(&right.holder, &user, &groups));
        } else if request.r#type() == Type::Global {
            let options = self.options.load();
            let users = self.superusers_of(&options).filter(|name| !name.starts_with('@')).cloned();
            rights.extend(users.map(|holder| Right { holder, place: Scope::Global.into(), actions: Actions::ALL }));
        }
        Ok(rights)
    }

    pub fn check_room_for(&self, grants: usize) -> Result<()> {
        if grants > 0 && self.node.catalog.rights().count() + grants > MAX_RIGHTS {
            Err(too_many(MAX_RIGHTS))
        } else {
            Ok(())
        }
    }

    fn check_room(&self, right: &Right) -> Result<()> {
        if right.actions == Actions::NONE {
            return Err(Error::Invalid("A grant needs at least one of the actions RWXCA".into()));
        }
        let held = self.node.catalog.rights().in_scope(&right.place.scope);
        if !held.iter().any(|it| it.holder == right.holder && it.place == right.place) {
            if held.len() >= MAX_RIGHTS_IN_SCOPE {
                return Err(too_many(MAX_RIGHTS_IN_SCOPE));
            }
            self.check_room_for(1)?;
        }
        check_len(&right.place)
    }

    async fn commit(&self, grant: Grant) -> Result<()> {
        self.node.commit_everywhere(vec![Change::Grant(grant)]).await
    }
}

fn too_many(limit: usize) -> Error {
    Error::Invalid(format!("There would be over {limit} grants. Grant to groups"))
}

fn check_len(Place { scope, family, qualifier }: &Place) -> Result<()> {
    match scope.row().len() + family.len() + qualifier.len() {
        ..=MAX_PLACE_LEN => Ok(()),
        _ => Err(Error::Invalid(format!("A right's table, family and qualifier may take {MAX_PLACE_LEN} bytes"))),
    }
}

pub(super) fn listed_place(request: &pb::GetUserPermissionsRequest) -> Result<Place> {
    match request.r#type() {
        Type::Global => Ok(Scope::Global.into()),
        Type::Namespace => Scope::namespace(request.namespace_name()).map(Place::from),
        Type::Table => {
            let table = request.table_name.clone().unwrap_or_default();
            Place::in_table(&table, request.column_family.clone(), request.column_qualifier.clone())
        }
    }
}
