//! One right, and its three forms: an edit of the catalog, HBase's `UserPermission`, and a cell of `hbase:acl`.
//!
//! ```text
//! row        hbase:acl | @namespace | table
//! column     l:holder[,family[,qualifier]]
//! value      some of RWXCA
//! ```

use std::{fmt, ops::BitOr};

use bytes::Bytes;
use hbase_protos::{self as pb, permission::Type};

use crate::{
    cell::Escaped,
    error::{Error, Result},
    schema::{TableName, check_namespace_name},
};

pub const ACL_TABLE: &str = "hbase:acl";
/// In the order of HBase's numbers for them.
const ACTIONS: [(char, &str); 5] = [('R', "READ"), ('W', "WRITE"), ('X', "EXEC"), ('C', "CREATE"), ('A', "ADMIN")];

/// A set, with a bit for each of HBase's numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Actions(u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    Namespace(String),
    Table(TableName),
}

/// What a right is to. Only a table has families. An empty family is all of them, and so is an empty qualifier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub scope: Scope,
    pub family: Bytes,
    pub qualifier: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Right {
    /// A user, or `@` and a group.
    pub holder: String,
    pub place: Place,
    pub actions: Actions,
}

/// Takes actions away, and then adds others. It depends on no earlier state, so two at once need no lock.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Grant {
    /// As the row of `hbase:acl`.
    #[prost(string, tag = "1")]
    scope: String,
    #[prost(string, tag = "2")]
    holder: String,
    #[prost(bytes = "vec", tag = "3")]
    family: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    qualifier: Vec<u8>,
    #[prost(uint32, tag = "5")]
    added: u32,
    #[prost(uint32, tag = "6")]
    removed: u32,
}

impl Actions {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const EXEC: Self = Self(4);
    pub const CREATE: Self = Self(8);
    pub const ADMIN: Self = Self(16);
    pub const ALL: Self = Self(31);

    /// As in HBase, other letters mean nothing.
    pub fn from_codes(codes: &[u8]) -> Self {
        let bits = ACTIONS.iter().enumerate().filter(|(_, (code, _))| codes.contains(&(*code as u8)));
        Self(bits.map(|(bit, _)| 1 << bit).sum())
    }

    pub fn codes(self) -> String {
        self.numbers().map(|number| ACTIONS[number].0).collect()
    }

    pub fn contains(self, all: Self) -> bool {
        self.0 & all.0 == all.0
    }

    pub fn intersects(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn numbers(self) -> impl Iterator<Item = usize> {
        (0..ACTIONS.len()).filter(move |number| self.0 & 1 << number != 0)
    }

    fn from_proto(numbers: &[i32]) -> Result<Self> {
        numbers.iter().try_fold(Self::NONE, |actions, &number| match number {
            0..5 => Ok(actions | Self(1 << number)),
            _ => Err(Error::Invalid(format!("There is no action of number {number}"))),
        })
    }
}

impl BitOr for Actions {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

/// As a choice: `CREATE or ADMIN`.
impl fmt::Display for Actions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.numbers().map(|number| ACTIONS[number].1).collect::<Vec<_>>().join(" or "))
    }
}

impl Scope {
    pub fn namespace(name: &[u8]) -> Result<Self> {
        check_namespace_name(name).map(|name| Self::Namespace(name.to_owned()))
    }

    pub fn row(&self) -> String {
        match self {
            Self::Global => ACL_TABLE.into(),
            Self::Namespace(name) => format!("@{name}"),
            Self::Table(name) => name.to_string(),
        }
    }

    fn of_row(row: &str) -> Result<Self> {
        match row.strip_prefix('@') {
            Some(name) => Self::namespace(name.as_bytes()),
            None if row == ACL_TABLE => Ok(Self::Global),
            None => TableName::parse(row).map(Self::Table),
        }
    }
}

impl From<Scope> for Place {
    fn from(scope: Scope) -> Self {
        Self { scope, family: Bytes::new(), qualifier: Bytes::new() }
    }
}

impl Place {
    /// As in HBase, a right to the table `hbase:acl` is a global one.
    pub fn in_table(table: &pb::TableName, family: Option<Bytes>, qualifier: Option<Bytes>) -> Result<Self> {
        let (scope, family) = (Scope::of_row(TableName::from_proto(table)?.as_str())?, family.unwrap_or_default());
        // HBase would drop the qualifier, and grant the whole table.
        if family.is_empty() && qualifier.as_ref().is_some_and(|qualifier| !qualifier.is_empty()) {
            return Err(Error::Invalid("A qualifier needs a family".into()));
        } else if scope == Scope::Global && !family.is_empty() {
            return Err(Error::Invalid(format!("A right to {ACL_TABLE} is a global one, and has no family")));
        }
        Ok(Self { scope, family, qualifier: qualifier.unwrap_or_default() })
    }

    pub fn from_proto(permission: &pb::Permission) -> Result<(Self, Actions)> {
        let (place, numbers) = match (Type::try_from(permission.r#type), permission) {
            (Ok(Type::Global), pb::Permission { global_permission: global, .. }) => {
                (Scope::Global.into(), global.as_ref().map_or(&[][..], |global| &global.action))
            }
            (Ok(Type::Namespace), pb::Permission { namespace_permission: Some(it), .. }) => {
                (Scope::namespace(it.namespace_name())?.into(), &it.action[..])
            }
            (Ok(Type::Table), pb::Permission { table_permission: Some(it), .. }) => {
                let table = it.table_name.clone().unwrap_or_default();
                (Self::in_table(&table, it.family.clone(), it.qualifier.clone())?, &it.action[..])
            }
            _ => return Err(Error::Invalid("The permission does not say what it is for".into())),
        };
        Ok((place, Actions::from_proto(numbers)?))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Scope::Global => write!(out, "global")?,
            Scope::Namespace(name) => write!(out, "namespace={name}")?,
            Scope::Table(name) => write!(out, "table={:.300}", name.as_str())?,
        }
        let parts = [("family", &self.family), ("qualifier", &self.qualifier)].into_iter();
        parts
            .filter(|(_, name)| !name.is_empty())
            .try_for_each(|(label, name)| write!(out, ", {label}={}", Escaped(&name[..name.len().min(200)])))
    }
}

impl Right {
    pub fn from_proto(holder: &[u8], permission: &pb::Permission) -> Result<Self> {
        let (place, actions) = Place::from_proto(permission)?;
        Ok(Self { holder: holder_name(holder)?, place, actions })
    }

    pub fn to_proto(&self) -> pb::UserPermission {
        let action = self.actions.numbers().map(|number| number as i32).collect();
        let mut permission = pb::Permission::default();
        match &self.place.scope {
            Scope::Global => {
                permission.set_type(Type::Global);
                permission.global_permission = Some(pb::GlobalPermission { action });
            }
            Scope::Namespace(name) => {
                permission.set_type(Type::Namespace);
                let namespace_name = Some(name.clone().into());
                permission.namespace_permission = Some(pb::NamespacePermission { namespace_name, action });
            }
            Scope::Table(name) => {
                permission.set_type(Type::Table);
                let part = |name: &Bytes| Some(name.clone()).filter(|name| !name.is_empty());
                let (family, qualifier) = (part(&self.place.family), part(&self.place.qualifier));
                permission.table_permission =
                    Some(pb::TablePermission { table_name: Some(name.to_proto()), family, qualifier, action });
            }
        }
        pb::UserPermission { user: self.holder.clone().into(), permission }
    }

    pub fn from_cell(row: &[u8], column: &[u8], value: &[u8]) -> Result<Self> {
        let scope = Scope::of_row(&String::from_utf8_lossy(row))?;
        let most_parts = if matches!(scope, Scope::Table(_)) { 3 } else { 1 };
        let mut parts = column.splitn(most_parts, |byte| *byte == b',').map(Bytes::copy_from_slice);
        let [holder, family, qualifier] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        if family.is_empty() && !qualifier.is_empty() {
            return Err(Error::Invalid("A qualifier needs a family".into()));
        }
        let place = Place { scope, family, qualifier };
        Ok(Self { holder: holder_name(&holder)?, place, actions: Actions::from_codes(value) })
    }

    /// Its qualifier in `hbase:acl`.
    pub fn column(&self) -> Vec<u8> {
        let parts = [self.holder.as_bytes(), &self.place.family, &self.place.qualifier];
        parts.into_iter().take_while(|part| !part.is_empty()).collect::<Vec<_>>().join(&b',')
    }

    /// The same right to another table.
    pub fn moved_to(self, table: &TableName) -> Self {
        Self { place: Place { scope: Scope::Table(table.clone()), ..self.place }, ..self }
    }

    /// Adds it to what the holder has there.
    pub fn to_grant(&self) -> Grant {
        self.edit(self.actions, Actions::NONE)
    }

    /// Puts it in place of what the holder has there.
    pub fn to_replacement(&self) -> Grant {
        self.edit(self.actions, Actions::ALL)
    }

    /// With no actions, of all.
    pub fn to_revocation(&self) -> Grant {
        self.edit(Actions::NONE, if self.actions == Actions::NONE { Actions::ALL } else { self.actions })
    }

    fn edit(&self, Actions(added): Actions, Actions(removed): Actions) -> Grant {
        let (family, qualifier) = (self.place.family.to_vec(), self.place.qualifier.to_vec());
        Grant { scope: self.place.scope.row(), holder: self.holder.clone(), family, qualifier, added, removed }
    }
}

impl Grant {
    /// What it adds.
    pub fn to_right(&self) -> Result<Right> {
        let (family, qualifier) = (self.family.clone().into(), self.qualifier.clone().into());
        let place = Place { scope: Scope::of_row(&self.scope)?, family, qualifier };
        Ok(Right { holder: self.holder.clone(), place, actions: Actions(self.added) })
    }

    pub(super) fn removed(&self) -> Actions {
        Actions(self.removed)
    }
}

/// A comma would make the column of `hbase:acl` ambiguous.
pub fn holder_name(name: &[u8]) -> Result<String> {
    const MAX_LEN: usize = 1024;
    let is_legal = |name: &&str| {
        let bare = name.strip_prefix('@').unwrap_or(name);
        (1..=MAX_LEN).contains(&bare.len()) && bare.trim() == bare && !bare.contains(',')
    };
    std::str::from_utf8(name).ok().filter(is_legal).map(str::to_owned).ok_or_else(|| {
        Error::Invalid(format!(
            "Illegal name of a user or group <{}>: use 1 to {MAX_LEN} bytes, with no comma and no space at an end",
            Escaped(&name[..name.len().min(200)])
        ))
    })
}
