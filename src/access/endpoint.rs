//! `AccessControlService`, by which clients before 2.2 manage rights. Each call is put into the master's form, and is
//! admitted and served as that.

use std::sync::Arc;

use hbase_protos::{self as pb, methods::AccessControlService, permission::Type};
use prost::Message;

use super::{Access, Caller, Method, Need};
use crate::{
    catalog::{ACL_TABLE, Actions, Place, Scope},
    error::{Error, Result},
    rpc::{Call, Peer, Service},
    schema::TableName,
};

const RESPONSE_PREFIX: &str = "org.apache.hadoop.hbase.protobuf.generated.AccessControlProtos$";

impl Access {
    /// `None` if the call, to a region of `table`, is for another service.
    pub async fn serve_endpoint(
        &self,
        peer: &Peer,
        table: &TableName,
        asked: &pb::CoprocessorServiceCall,
    ) -> Result<Option<pb::NameBytesPair>> {
        use AccessControlService::*;
        let is_ours = asked.service_name.trim_start_matches("hbase.pb.") == "AccessControlService";
        let Some(method) = AccessControlService::named(&asked.method_name).filter(|_| is_ours && self.keeps_rights())
        else {
            return Ok(None);
        };
        let peer = Arc::new(Peer { service: Service::Master, ..peer.clone() });
        let (name, parameter) = (asked.method_name.clone(), asked.request.clone());
        let call = Call { peer, method: name, parameter, cells: Default::default(), timeout: None };
        let answer = match method {
            Grant | Revoke | GetUserPermissions if table.as_str() != ACL_TABLE => {
                return Err(Error::Invalid(format!("{} can only be called on {ACL_TABLE}", call.method)));
            }
            Grant | Revoke | GetUserPermissions => {
                let caller = self.admit(&call, Method::of(&call)?).await?;
                self.serve(&call, &caller).await?.ok_or_else(|| call.unimplemented())?.message
            }
            CheckPermissions => {
                let permission = call.decode::<pb::CheckPermissionsRequest>()?.permission;
                self.check(&self.caller(&call.peer).await, table, permission).await?;
                pb::CheckPermissionsResponse {}.encode_to_vec()
            }
            HasPermission => {
                let pb::HasPermissionRequest { table_permission, user_name } = call.decode()?;
                let (r#type, table_permission) = (Type::Table.into(), Some(table_permission));
                let permission = vec![pb::Permission { r#type, table_permission, ..Default::default() }];
                let request = pb::HasUserPermissionsRequest { user_name: Some(user_name), permission };
                let call =
                    Call { method: "HasUserPermissions".into(), parameter: request.encode_to_vec().into(), ..call };
                let caller = self.admit(&call, Method::of(&call)?).await?;
                pb::HasPermissionResponse { has_permission: self.test(&caller, &request).await?.pop() }.encode_to_vec()
            }
        };
        let name = format!("{RESPONSE_PREFIX}{}Response", asked.method_name);
        Ok(Some(pb::NameBytesPair { name, value: Some(answer.into()) }))
    }

    /// What a call of any other endpoint needs, before the rows that it touches.
    pub fn check_exec(&self, caller: &Caller, table: &TableName) -> Result<()> {
        match self.options.load().checks_exec {
            true => caller.require("ExecService", &Need::table(table.clone(), Actions::EXEC)),
            false => Ok(()),
        }
    }

    async fn check(&self, caller: &Caller, table: &TableName, permission: Vec<pb::Permission>) -> Result<()> {
        let request = pb::HasUserPermissionsRequest { user_name: None, permission };
        let asked = request.permission.iter().map(Place::from_proto).collect::<Result<Vec<_>>>()?;
        if asked.iter().any(|(place, _)| matches!(&place.scope, Scope::Table(other) if other != table)) {
            return Err(Error::Invalid(format!("A region of {table} checks the permissions of no other table")));
        }
        match asked.into_iter().zip(self.test(caller, &request).await?).find(|(_, has)| !has) {
            Some(((place, actions), _)) => {
                Err(caller.deny("CheckPermissions", format_args!("{place}, actions={}", actions.codes())))
            }
            None => Ok(()),
        }
    }
}
