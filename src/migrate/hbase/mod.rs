//! Reads an HBase root directory, or a folder that a snapshot has been exported to. Nothing here writes.

pub mod layout;
mod policies;
mod root;
mod snapshot;
mod store;
mod system_table;
mod wals;

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hbase_protos as pb;
pub use policies::Policies;
pub use store::{Half, Origin, StoreFile, open_first};

use self::{layout::SNAPSHOTS, root::Root};
use super::{Import, progress::Progress};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    schema::TableName,
    storage::Folder,
};

pub struct Table {
    pub name: TableName,
    pub schema: pb::TableSchema,
    pub is_enabled: bool,
    /// In order, and together they hold every row once.
    pub regions: Vec<Region>,
}

pub struct Region {
    pub start_key: Bytes,
    pub end_key: Bytes,
    /// Of all its families.
    pub files: Vec<StoreFile>,
}

pub struct Source {
    pub folder: Arc<Folder>,
    contents: Contents,
}

enum Contents {
    Snapshot(snapshot::Snapshot),
    Root(Root),
}

impl Source {
    /// `open` gives the folder at a path or URI.
    pub fn open(request: &Import, open: impl Fn(&str) -> Result<Folder>) -> Result<Self> {
        let path = request.source.trim_end_matches('/');
        let named = path.rsplit_once(&format!("/{SNAPSHOTS}/")).filter(|_| request.snapshot.is_none());
        let (path, name) =
            named.map_or((&*request.source, request.snapshot.as_deref()), |(root, name)| (root, Some(name)));
        let folder = Arc::new(open(path)?);
        let contents = if name.is_none() && root::is_root(&folder)? {
            wals::check_replayed(&folder, request.wal_root.as_deref().map(open).transpose()?.as_ref())?;
            Contents::Root(Root::read(&folder)?)
        } else {
            Contents::Snapshot(snapshot::Snapshot::read(&folder, name)?)
        };
        Ok(Self { folder, contents })
    }

    /// System tables among them.
    pub fn table_names(&self) -> Vec<TableName> {
        match &self.contents {
            Contents::Snapshot(snapshot) => vec![snapshot.table.clone()],
            Contents::Root(root) => root.tables.keys().cloned().collect(),
        }
    }

    /// By name. A snapshot has none.
    pub fn namespaces(&self) -> BTreeMap<String, pb::NamespaceDescriptor> {
        match &self.contents {
            Contents::Snapshot(_) => BTreeMap::new(),
            Contents::Root(root) => root.namespaces.clone(),
        }
    }

    pub fn policies(&self) -> Result<Policies> {
        match &self.contents {
            Contents::Snapshot(snapshot) => Ok(Policies { rights: snapshot.rights.clone(), ..Policies::default() }),
            Contents::Root(root) => Policies::read(root, &self.folder),
        }
    }

    pub fn table(&self, name: &TableName, progress: &Progress) -> Result<Table> {
        let mut table = match &self.contents {
            Contents::Snapshot(snapshot) => snapshot.to_table()?,
            Contents::Root(root) => root.table(&self.folder, name, progress)?,
        };
        table.regions.sort_by(|left, right| left.start_key.cmp(&right.start_key));
        check_chain(&table.regions).map_err(|fault| {
            let cure = "Mend it with HBase's hbck, or leave it out with --table";
            Error::Invalid(format!("the table {name} in {} has {fault}. {cure}", self.folder))
        })?;
        Ok(table)
    }
}

fn check_chain(regions: &[Region]) -> Result<(), String> {
    let hole = |row: &[u8]| Err(format!("no region that starts at the row '{}'", Escaped(row)));
    // `None` past the last row.
    let mut next = Some(&b""[..]);
    for Region { start_key, end_key, .. } in regions {
        match next {
            Some(row) if row < start_key => return hole(row),
            Some(row) if row == start_key && (end_key.is_empty() || end_key > start_key) => {}
            _ => return Err(format!("regions that overlap at the row '{}'", Escaped(start_key))),
        }
        next = Some(&end_key[..]).filter(|key| !key.is_empty());
    }
    next.map_or(Ok(()), hole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_must_hold_every_row_once() {
        let check = |bounds: &[(&'static str, &'static str)]| {
            let region = |&(start, end): &(&'static str, &'static str)| Region {
                start_key: start.into(),
                end_key: end.into(),
                files: vec![],
            };
            check_chain(&bounds.iter().map(region).collect::<Vec<_>>()).err().unwrap_or_default()
        };
        assert_eq!(check(&[("", "b"), ("b", "")]), "");
        assert_eq!(check(&[]), "no region that starts at the row ''");
        assert_eq!(check(&[("", "b")]), "no region that starts at the row 'b'");
        assert_eq!(check(&[("", "b"), ("c", "")]), "no region that starts at the row 'b'");
        assert_eq!(check(&[("", "c"), ("b", "")]), "regions that overlap at the row 'b'");
        assert_eq!(check(&[("", ""), ("b", "")]), "regions that overlap at the row 'b'");
        assert_eq!(check(&[("", "b"), ("b", "b"), ("b", "")]), "regions that overlap at the row 'b'");
    }
}
