//! Remembers which files an unfinished import has copied, so that the next run need not.
//!
//! ```text
//! import/<name of a data file>    one log frame, with one Receipt
//! ```
//!
//! A receipt is written once its file is durable, and deleted before that file is committed. So a file with a receipt
//! is whole and is no table's, and a start leaves it alone. Only one import runs at a time.

use bytesize::ByteSize;
use foldhash::HashMap;
use prost::Message;

use crate::{
    error::Result,
    log::{Frame, Records},
    migrate::progress::{Progress, count},
    node::{IMPORT_FOLDER, Node},
    region::{DATA_FOLDER, Reference},
    storage::Storage,
};

#[derive(Clone, PartialEq, prost::Message)]
pub struct Receipt {
    /// That of its [`Piece`](super::plan::Piece).
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(string, tag = "2")]
    pub table: String,
    #[prost(message, required, tag = "3")]
    pub file: Reference,
}

impl Receipt {
    pub fn store(&self, storage: &dyn Storage) -> Result<()> {
        let mut records = Records::default();
        records.push(|out| self.encode(out).expect("a Vec grows"));
        storage.replace(&name_of(&self.file.name), records.seal())
    }
}

/// Those that can be trusted. The others are deleted with their files.
pub fn load(node: &Node, progress: &Progress) -> Result<Vec<Receipt>> {
    let (storage, files) = (&*node.host.storage, list(node)?);
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let stored = storage.list(DATA_FOLDER)?.into_iter();
    let sizes: HashMap<_, _> = stored.map(|file| (format!("{DATA_FOLDER}/{}", file.name), file.size_bytes)).collect();
    let receipts = progress.map(&files, |file| {
        let frame = storage.read(&name_of(file))?.and_then(|object| Frame::unwrap(&object));
        let receipt = frame.and_then(|frame| Receipt::decode(frame.records().next()?).ok());
        let is_whole = |Receipt { file: copy, .. }: &Receipt| {
            copy.name == *file && sizes.get(file) == Some(&Some(copy.size_bytes)) && !is_claimed(node, file)
        };
        Ok(receipt.filter(is_whole))
    })?;
    let unusable = files.into_iter().zip(&receipts).filter(|(_, receipt)| receipt.is_none());
    delete_with_files(node, unusable.map(|(file, _)| file).collect())?;
    Ok(receipts.into_iter().flatten().collect())
}

/// Deletes all that unfinished imports have copied.
pub fn discard(node: &Node, progress: &Progress) -> Result<()> {
    let files: Vec<_> = load(node, progress)?.into_iter().map(|receipt| receipt.file).collect();
    let size = ByteSize::b(files.iter().map(|file| file.size_bytes).sum());
    delete_with_files(node, files.iter().map(|file| file.name.clone()).collect())?;
    progress.say(format!("Discarded {size} in {}", count(files.len(), "file")));
    Ok(())
}

/// The receipts of these data files, for good.
pub fn delete(storage: &dyn Storage, files: &[String]) -> Result<()> {
    storage.delete(&files.iter().map(|file| name_of(file)).collect::<Vec<_>>())?;
    storage.disk().map_or(Ok(()), |disk| disk.sync(IMPORT_FOLDER))
}

fn delete_with_files(node: &Node, mut files: Vec<String>) -> Result<()> {
    delete(&*node.host.storage, &files)?;
    files.retain(|file| !is_claimed(node, file));
    node.host.storage.delete(&files)
}

/// Only if a receipt has come back, as from a backup.
fn is_claimed(node: &Node, file: &str) -> bool {
    node.catalog.state().claims.contains(file)
}

/// The data files that have one.
fn list(node: &Node) -> Result<Vec<String>> {
    let receipts = node.host.storage.list(IMPORT_FOLDER)?;
    Ok(receipts.into_iter().map(|receipt| format!("{DATA_FOLDER}/{}", receipt.name)).collect())
}

fn name_of(file: &str) -> String {
    file.replacen(DATA_FOLDER, IMPORT_FOLDER, 1)
}
