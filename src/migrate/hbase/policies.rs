//! Reads rights from `hbase:acl`, and quotas from `hbase:quota`. Usage is left behind, as the catalog measures it.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;

use super::{layout::decode_marked, root::Root, system_table::read_cells};
use crate::{
    catalog::{ACL_TABLE, Actions, EXCEED_ROW, QUOTA_TABLE, Right, Subject},
    cell::Escaped,
    error::{Error, Result},
    migrate::progress::Progress,
    schema::TableName,
    storage::Folder,
};

#[derive(Default)]
pub struct Policies {
    pub rights: Vec<Right>,
    pub quotas: Vec<(Subject, pb::Quotas)>,
    pub may_exceed: bool,
}

impl Policies {
    pub(super) fn read(root: &Root, folder: &Arc<Folder>) -> Result<Self> {
        let mut found = Self::default();
        visit(root, folder, ACL_TABLE, "l", |[row, column, value]| {
            found.rights.extend(Some(Right::from_cell(row, column, value)?).filter(|it| it.actions != Actions::NONE));
            Ok(())
        })?;
        visit(root, folder, QUOTA_TABLE, "q", |[row, column, value]| {
            if row == EXCEED_ROW {
                found.may_exceed = value.iter().any(|byte| *byte != 0);
                return Ok(());
            }
            let subject = Subject::from_cell(&String::from_utf8_lossy(row), &String::from_utf8_lossy(column))?;
            let mut settings: pb::Quotas = decode_marked(QUOTA_TABLE, value)?;
            // HBase keeps a removed one beside a throttle.
            settings.space.take_if(|it| it.remove() || it.soft_limit.is_none() || it.violation_policy.is_none());
            found.quotas.extend((settings != pb::Quotas::default()).then_some((subject, settings)));
            Ok(())
        })?;
        Ok(found)
    }
}

/// Shows `take` each cell of a family, if HBase has the table.
fn visit(
    root: &Root,
    folder: &Arc<Folder>,
    table: &str,
    family: &str,
    mut take: impl FnMut(&[Bytes; 3]) -> Result<()>,
) -> Result<()> {
    let name = TableName::parse(table)?;
    if !root.tables.contains_key(&name) {
        return Ok(());
    }
    for mut region in root.table(folder, &name, &Progress::default())?.regions {
        region.files.retain(|file| file.origin.family == family);
        // After a split, both daughters read all of their parent's files.
        let is_own = |row: &Bytes| *row >= region.start_key && (region.end_key.is_empty() || *row < region.end_key);
        for cell in read_cells(folder, &region.files, |_| true)?.iter().filter(|[row, ..]| is_own(row)) {
            take(cell).map_err(|error| {
                let [row, column] = [&cell[0], &cell[1]].map(|part| Escaped(part));
                Error::Invalid(format!("cannot read '{row}' {family}:{column} of {table}: {error}. Delete it in HBase"))
            })?;
        }
    }
    Ok(())
}
