//! Takes in a table whose files an import has copied into the data folder.

use bytes::Bytes;

use super::Node;
use crate::{
    catalog::{Change, TableRecord},
    error::{Error, Result},
    schema::TableDescriptor,
};

/// Holds an object named like each data file that an unfinished import has copied. A start spares those files.
pub const IMPORT_FOLDER: &str = "import";

impl Node {
    /// Whether the table could be created now. Its namespace need not exist yet.
    pub fn check_adoption(&self, table: &TableDescriptor, start_keys: &[Bytes]) -> Result<()> {
        if self.is_enabled(&table.name).is_ok() {
            return Err(Error::Invalid(format!("the table {} exists, and an import never overwrites one", table.name)));
        }
        self.namespace(table.name.namespace())
            .map_or(Ok(()), |_| self.check_growth(table, start_keys, start_keys.len()))
    }

    /// Gives the regions their ids. `prepare` runs once nothing but the commit can fail. The table's rights and quotas are
    /// part of that commit.
    pub async fn adopt_table(
        &self,
        mut record: TableRecord,
        policies: Vec<Change>,
        prepare: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let table = TableDescriptor::parse(record.schema.clone())?;
        let _lock = self.lock_for_growth(&table.name).await;
        self.namespace(table.name.namespace())?;
        let start_keys: Vec<_> = record.regions.iter().map(|region| region.start_key.clone()).collect();
        self.check_adoption(&table, &start_keys)?;
        // The collector must not find the files between their receipts and their commit.
        let _upkeep = self.schema_locks.lock_upkeep().await;
        prepare.await?;
        record.regions.iter_mut().zip(self.new_region_ids(start_keys.len())).for_each(|(region, id)| region.id = id);
        self.change_table_with(&table.name, Vec::new(), Change::PutTable(record), policies).await
    }
}
