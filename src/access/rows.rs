//! Judges reads and writes. A read is cut down to the columns that the caller may see, so hidden cells are never read
//! and no filter can test them.

use bytes::Bytes;
use hbase_protos as pb;

use super::{Caller, Need};
use crate::{
    catalog::{Actions, Place, Scope},
    error::Result,
    region::{Expectation, Write},
    schema::{TableDescriptor, TableName},
};

impl Caller {
    /// The columns to read in place of those `asked` for, unless the caller may read the whole table. It fails if none
    /// is left.
    pub fn readable(
        &self,
        action: &str,
        table: &TableDescriptor,
        asked: &[pb::Column],
    ) -> Result<Option<Vec<pb::Column>>> {
        let name = &table.name;
        if name.is_meta() || self.may(name, b"", b"", Actions::READ) {
            return Ok(None);
        }
        let every = table.families.iter().filter(|_| asked.is_empty());
        let every = every.map(|family| pb::Column { family: family.name.clone(), qualifier: Vec::new() });
        let mut seen_whole = foldhash::HashSet::default();
        let narrow = |mut column: pb::Column| {
            let family = &column.family;
            // One that does not exist is refused later, as for anyone else.
            if table.family_index(family).is_none() || self.may(name, family, b"", Actions::READ) {
                return Some(column);
            } else if !column.qualifier.is_empty() {
                column.qualifier.retain(|qualifier| self.may(name, family, qualifier, Actions::READ));
            } else if seen_whole.insert(family.clone()) {
                column.qualifier = self.rights.qualifiers(self.who(), name, family, Actions::READ);
            }
            Some(column).filter(|column| !column.qualifier.is_empty())
        };
        let columns: Vec<_> = asked.iter().cloned().chain(every).filter_map(narrow).collect();
        match columns.iter().any(|column| table.family_index(&column.family).is_some()) {
            true => Ok(Some(columns)),
            false => Err(self.deny(action, Need::table(name.clone(), Actions::READ))),
        }
    }

    /// One cell that may not be written fails them all.
    pub fn check_write(&self, action: &str, table: &TableDescriptor, write: &Write) -> Result<()> {
        let name = &table.name;
        let require = |family: &[u8], qualifier: &[u8], needed| {
            if self.may(name, family, qualifier, needed) {
                return Ok(());
            }
            let [family, qualifier] = [family, qualifier].map(Bytes::copy_from_slice);
            Err(self.deny(action, Need::On(Place { scope: Scope::Table(name.clone()), family, qualifier }, needed)))
        };
        for condition in &write.conditions {
            // HBase asks for WRITE too, but only of the column that a lone put or delete tests. For the other kinds it
            // asks nothing, which would let a writer search for any value.
            let is_lone = matches!(&write.mutations[..], [only] if !only.is_delta());
            let needs_write = is_lone && !matches!(condition.expectation, Expectation::AnyCell);
            for wanted in &condition.query.families {
                let (family, qualifier) = (&table.families[wanted.index].name, wanted.qualifiers.first());
                let qualifier = qualifier.map_or(&[][..], |qualifier| qualifier);
                require(family, qualifier, Actions::READ)?;
                if needs_write {
                    require(family, qualifier, Actions::WRITE)?;
                }
            }
        }
        if self.may(name, b"", b"", Actions::WRITE) {
            return Ok(());
        }
        for mutation in &write.mutations {
            mutation.cells().try_for_each(|cell| {
                let qualifier = if cell.kind().is_family_marker() { &[] } else { cell.qualifier() };
                require(cell.family(), qualifier, Actions::WRITE)
            })?;
            // A delete of the whole row.
            if mutation.cell_block.is_empty() {
                table.families.iter().try_for_each(|family| require(&family.name, b"", Actions::WRITE))?;
            }
        }
        Ok(())
    }

    fn may(&self, table: &TableName, family: &[u8], qualifier: &[u8], action: Actions) -> bool {
        self.is_super() || self.rights.on_column(self.who(), table, family, qualifier).contains(action)
    }
}
