//! Who has been granted what. Rights only add up: none takes away from another, and no action implies another.

use std::{collections::BTreeMap, ops::BitOr, sync::Arc};

use bytes::Bytes;

use super::{Actions, Grant, Place, Right, Scope};
use crate::{
    error::Result,
    schema::{TableDescriptor, TableName},
};

/// Cheap to copy, as a change is made to a copy while calls read the old.
#[derive(Clone, Default)]
pub struct Rights {
    /// For each kind of scope, by the scope's name.
    scopes: [BTreeMap<String, Arc<Holders>>; 3],
    count: usize,
}

/// Apart, so that no user can pass for a group by name.
#[derive(Clone, Default)]
struct Holders {
    users: BTreeMap<String, Columns>,
    groups: BTreeMap<String, Columns>,
}

/// By family and qualifier. An empty one stands for all.
type Columns = BTreeMap<Bytes, BTreeMap<Bytes, Actions>>;

#[derive(Clone, Copy)]
pub struct Who<'a> {
    pub user: &'a str,
    pub groups: &'a [String],
}

type Key<'a> = (usize, &'a str);
const GLOBAL: usize = 0;
const NAMESPACE: usize = 1;
const TABLE: usize = 2;

fn key(scope: &Scope) -> Key<'_> {
    match scope {
        Scope::Global => (GLOBAL, ""),
        Scope::Namespace(name) => (NAMESPACE, name),
        Scope::Table(name) => (TABLE, name.as_str()),
    }
}

impl Rights {
    pub fn count(&self) -> usize {
        self.count
    }

    /// What has been granted on the place, or on anything that contains it.
    pub fn on(&self, who: Who<'_>, place: &Place) -> Actions {
        match &place.scope {
            Scope::Global => self.granted(who, (GLOBAL, ""), b"", b""),
            Scope::Namespace(name) => self.on_namespace(who, name),
            Scope::Table(table) => self.on_column(who, table, &place.family, &place.qualifier),
        }
    }

    /// An empty family asks about the whole table, and an empty qualifier about the whole family.
    pub fn on_column(&self, who: Who<'_>, table: &TableName, family: &[u8], qualifier: &[u8]) -> Actions {
        self.on_namespace(who, table.namespace()) | self.granted(who, (TABLE, table.as_str()), family, qualifier)
    }

    /// What has been granted on the table or on any part of it.
    pub fn on_any_part(&self, who: Who<'_>, table: &TableName) -> Actions {
        let parts = self.held(who, (TABLE, table.as_str())).flat_map(Columns::values).flat_map(BTreeMap::values);
        parts.copied().fold(self.on_namespace(who, table.namespace()), BitOr::bitor)
    }

    /// The columns of a family that have a grant of their own with `action`.
    pub fn qualifiers(&self, who: Who<'_>, table: &TableName, family: &[u8], action: Actions) -> Vec<Bytes> {
        let families = self.held(who, (TABLE, table.as_str())).filter_map(|columns| columns.get(family));
        let granted = families.flatten().filter(|(name, actions)| !name.is_empty() && actions.contains(action));
        granted.map(|(name, _)| name.clone()).collect()
    }

    /// In the order of `hbase:acl`.
    pub fn in_scope(&self, scope: &Scope) -> Vec<Right> {
        let ((kind, name), mut rights) = (key(scope), Vec::new());
        let Some(Holders { users, groups }) = self.scopes[kind].get(name).map(Arc::as_ref) else { return rights };
        for (prefix, holders) in [("", users), ("@", groups)] {
            for (name, columns) in holders {
                for (family, qualifiers) in columns {
                    rights.extend(qualifiers.iter().map(|(qualifier, actions)| Right {
                        holder: format!("{prefix}{name}"),
                        place: Place { scope: scope.clone(), family: family.clone(), qualifier: qualifier.clone() },
                        actions: *actions,
                    }));
                }
            }
        }
        rights.sort_by_cached_key(Right::column);
        rights
    }

    pub fn all(&self) -> impl Iterator<Item = Right> {
        let namespaces = self.scopes[NAMESPACE].keys().cloned().map(Scope::Namespace);
        let tables = self.scopes[TABLE].keys().flat_map(|name| TableName::parse(name)).map(Scope::Table);
        [Scope::Global].into_iter().chain(namespaces).chain(tables).flat_map(|scope| self.in_scope(&scope))
    }

    pub(super) fn apply(&mut self, grant: &Grant) -> Result<()> {
        grant.to_right().map(|right| self.change(right, grant.removed()))
    }

    pub(super) fn has_any_in(&self, scope: &Scope) -> bool {
        let (kind, name) = key(scope);
        self.scopes[kind].contains_key(name)
    }

    pub(super) fn drop_scope(&mut self, scope: &Scope) {
        let (kind, name) = key(scope);
        self.count -= self.in_scope(scope).len();
        self.scopes[kind].remove(name);
    }

    /// Those on the families that `old` has and `new` lacks.
    pub(super) fn drop_families(&mut self, old: &TableDescriptor, new: &TableDescriptor) {
        for right in self.in_scope(&Scope::Table(old.name.clone())) {
            let family = &right.place.family;
            if old.family_index(family).is_some() && new.family_index(family).is_none() {
                self.change(Right { actions: Actions::NONE, ..right }, Actions::ALL);
            }
        }
    }

    /// Leaves no empty map behind.
    fn change(&mut self, Right { holder, place, actions }: Right, removed: Actions) {
        let (kind, scope) = key(&place.scope);
        let holders = Arc::make_mut(self.scopes[kind].entry(scope.to_owned()).or_default());
        let (by_name, name) = match holder.strip_prefix('@') {
            Some(group) => (&mut holders.groups, group),
            None => (&mut holders.users, &*holder),
        };
        let columns = by_name.entry(name.to_owned()).or_default();
        // Copies, as the originals may be parts of a large request.
        let qualifiers = columns.entry(Bytes::copy_from_slice(&place.family)).or_default();
        let old = qualifiers.remove(&place.qualifier);
        let new = old.unwrap_or_default().without(removed) | actions;
        if new != Actions::NONE {
            qualifiers.insert(Bytes::copy_from_slice(&place.qualifier), new);
        }
        self.count = self.count + usize::from(new != Actions::NONE) - usize::from(old.is_some());
        if qualifiers.is_empty() {
            columns.remove(&place.family);
        }
        if columns.is_empty() {
            by_name.remove(name);
        }
        if holders.users.is_empty() && holders.groups.is_empty() {
            self.scopes[kind].remove(scope);
        }
    }

    fn on_namespace(&self, who: Who<'_>, name: &str) -> Actions {
        self.granted(who, (GLOBAL, ""), b"", b"") | self.granted(who, (NAMESPACE, name), b"", b"")
    }

    /// In that scope alone.
    fn granted(&self, who: Who<'_>, scope: Key<'_>, family: &[u8], qualifier: &[u8]) -> Actions {
        let levels: [(&[u8], &[u8]); 3] = [(b"", b""), (family, b""), (family, qualifier)];
        let of = |columns: &Columns| levels.map(|(family, qualifier)| columns.get(family)?.get(qualifier).copied());
        self.held(who, scope).flat_map(of).flatten().fold(Actions::NONE, BitOr::bitor)
    }

    fn held<'a>(&'a self, who: Who<'a>, (kind, name): Key<'_>) -> impl Iterator<Item = &'a Columns> + use<'a> {
        self.scopes[kind].get(name).into_iter().flat_map(move |holders| {
            holders.users.get(who.user).into_iter().chain(who.groups.iter().filter_map(|name| holders.groups.get(name)))
        })
    }
}
