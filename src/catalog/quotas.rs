//! The quotas that have been set, and the tables that are over theirs. `hbase:quota` keeps a subject's settings at:
//!
//! ```text
//! row        u.user | t.table | n.namespace | r.server
//! column     q:s, or for a user in one place q:s.table | q:s.namespace:
//! ```

use std::{collections::BTreeMap, fmt};

use hbase_protos::{self as pb, SpaceViolationPolicy};

use crate::{
    cell::Escaped,
    error::{Error, Result},
    schema::{TableName, check_namespace_name},
};

pub const QUOTA_TABLE: &str = "hbase:quota";
/// The row whose `q:s` is a boolean: [`ThrottleSwitches::may_exceed`].
pub const EXCEED_ROW: &str = "exceedThrottleQuota";

#[derive(Clone, Default)]
pub struct Quotas {
    pub settings: BTreeMap<Subject, pb::Quotas>,
    pub switches: ThrottleSwitches,
    /// The policies in force.
    pub violations: BTreeMap<TableName, SpaceViolationPolicy>,
}

/// Whose requests or files a quota limits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    User(String),
    UserInTable(String, TableName),
    UserInNamespace(String, String),
    Table(TableName),
    Namespace(String),
    /// HBase heeds only the name `all`.
    Server(String),
}

/// In place of any of its subject.
#[derive(Clone, PartialEq, prost::Message)]
pub struct QuotaRecord {
    #[prost(string, tag = "1")]
    row: String,
    #[prost(string, tag = "2")]
    column: String,
    /// Absent to remove them.
    #[prost(message, optional, boxed, tag = "3")]
    settings: Option<Box<pb::Quotas>>,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct ThrottleSwitches {
    #[prost(bool, tag = "1")]
    pub is_off: bool,
    /// Whether other throttles give way while that of the server has room.
    #[prost(bool, tag = "2")]
    pub may_exceed: bool,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Violation {
    #[prost(string, tag = "1")]
    table: String,
    /// Absent once it has ended.
    #[prost(enumeration = "SpaceViolationPolicy", optional, tag = "2")]
    in_force: Option<i32>,
}

impl Quotas {
    pub(super) fn put(&mut self, QuotaRecord { row, column, settings }: QuotaRecord) -> Result<()> {
        let subject = Subject::from_cell(&row, &column)?;
        match settings {
            Some(settings) => self.settings.insert(subject, *settings),
            None => self.settings.remove(&subject),
        };
        Ok(())
    }

    pub(super) fn note(&mut self, violation: &Violation) -> Result<()> {
        let table = TableName::parse(&violation.table)?;
        match violation.in_force {
            Some(_) => self.violations.insert(table, violation.in_force()),
            None => self.violations.remove(&table),
        };
        Ok(())
    }

    pub fn space_limit(&self, subject: &Subject) -> Option<pb::SpaceQuota> {
        self.settings.get(subject)?.space
    }
}

impl QuotaRecord {
    pub fn new(subject: &Subject, settings: Option<pb::Quotas>) -> Self {
        let (row, column) = subject.to_cell();
        Self { row, column, settings: settings.map(Box::new) }
    }
}

impl Violation {
    pub fn new(table: &TableName, policy: Option<SpaceViolationPolicy>) -> Self {
        Self { table: table.to_string(), in_force: policy.map(Into::into) }
    }
}

impl Subject {
    pub fn from_request(request: &pb::SetQuotaRequest) -> Result<Self> {
        let table = request.table_name.as_ref().map(TableName::from_proto).transpose()?;
        let namespace = request.namespace.as_deref().map(namespace_name).transpose()?;
        Ok(match (request.user_name.clone(), table, namespace, request.region_server.clone()) {
            (Some(user), Some(table), ..) => Self::UserInTable(user, table),
            (Some(user), _, Some(namespace), _) => Self::UserInNamespace(user, namespace),
            (Some(user), ..) => Self::User(user),
            (_, Some(table), ..) => Self::Table(table),
            (_, _, Some(namespace), _) => Self::Namespace(namespace),
            (.., Some(server)) => Self::Server(server),
            _ => return Err(Error::Invalid("A quota needs a user, a table, a namespace or a region server".into())),
        })
    }

    pub fn from_cell(row: &str, column: &str) -> Result<Self> {
        Ok(match (row.split_once('.'), column.strip_prefix("s."), column) {
            (Some(("u", user)), Some(place), _) => match place.strip_suffix(':') {
                Some(namespace) => Self::UserInNamespace(user.into(), namespace_name(namespace)?),
                None => Self::UserInTable(user.into(), TableName::parse(place)?),
            },
            (Some(("u", user)), _, "s") => Self::User(user.into()),
            (Some(("t", table)), _, "s") => Self::Table(TableName::parse(table)?),
            (Some(("n", namespace)), _, "s") => Self::Namespace(namespace_name(namespace)?),
            (Some(("r", server)), _, "s") => Self::Server(server.into()),
            _ => return Err(Error::Invalid(format!("No quota is kept in the row {row:?} and the column {column:?}"))),
        })
    }

    /// Its row, and its qualifier in the family `q`.
    pub fn to_cell(&self) -> (String, String) {
        match self {
            Self::User(user) => (format!("u.{user}"), "s".into()),
            Self::UserInTable(user, table) => (format!("u.{user}"), format!("s.{table}")),
            Self::UserInNamespace(user, namespace) => (format!("u.{user}"), format!("s.{namespace}:")),
            Self::Table(table) => (format!("t.{table}"), "s".into()),
            Self::Namespace(namespace) => (format!("n.{namespace}"), "s".into()),
            Self::Server(server) => (format!("r.{server}"), "s".into()),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (row, column) = self.to_cell();
        write!(out, "{} q:{column}", Escaped(row.as_bytes()))
    }
}

fn namespace_name(name: &str) -> Result<String> {
    check_namespace_name(name.as_bytes()).map(str::to_owned)
}
