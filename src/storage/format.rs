//! The object that says that a directory or bucket prefix is ours, and in which format.

use bytes::Bytes;

use super::{Entry, Storage, list_numbered};
use crate::error::{Error, Result};

const NAME: &str = "GRAMPUS";
const PREFIX: &str = "Grampus storage, format ";
const VERSION: u32 = 1;
/// Storage has a log there from its first start on.
pub const CATALOG_FOLDER: &str = "catalog";
pub const WAL_FOLDER: &str = "wal";

/// Checks that the storage is ours, or makes it so if it is empty. Storage that holds anything else is left untouched.
pub fn claim(storage: &dyn Storage) -> Result<()> {
    let top = storage.list("")?;
    if !top.iter().any(|entry| entry.name == NAME) && list_numbered(storage, CATALOG_FOLDER)?.is_empty() {
        check_empty(storage, top)?;
        storage.create(NAME, contents())?;
    }
    check_format(storage)?;
    check_conditions(storage, contents())
}

/// Checks that `wal` is empty or holds the WALs of the storage at `location`, and changes nothing. Two databases that
/// shared one would take each other's WALs for their own.
pub fn check_wal(wal: &dyn Storage, location: &str) -> Result<()> {
    match wal.read(NAME)? {
        Some(found) if found == wal_contents(location) => Ok(()),
        Some(found) => Err(Error::CannotStart(format!(
            "{} is not the WAL of {location}, but says {:.200}. If the data has moved, delete the file {NAME} there",
            wal.location(),
            format!("{:?}", String::from_utf8_lossy(&found).trim()),
        ))),
        None => check_empty(wal, wal.list("")?.into_iter().filter(|entry| entry.name != WAL_FOLDER).collect()),
    }
}

pub fn claim_wal(wal: &dyn Storage, location: &str) -> Result<()> {
    wal.create(NAME, wal_contents(location))?;
    check_wal(wal, location)?;
    check_conditions(wal, wal_contents(location))
}

fn check_empty(storage: &dyn Storage, top: Vec<Entry>) -> Result<()> {
    let refuse = |why: &str| Err(Error::CannotStart(format!("{} {why}; give it an empty folder", storage.location())));
    let mut names: Vec<String> = top.into_iter().map(|entry| entry.name).collect();
    // What a new volume, a file manager or our own interrupted first start leaves in an empty folder.
    names.retain(|name| !(name.starts_with(NAME) || ["lost+found", ".DS_Store", ".gitkeep"].contains(&&**name)));
    if names.iter().any(|name| name == "hbase.version" || name == "hbase.id") {
        return refuse("is the root directory of real HBase, which Grampus cannot open");
    }
    let other = names.iter().min();
    other.map_or(Ok(()), |name| refuse(&format!("holds something other than Grampus data, such as {name:?}")))
}

/// The object must exist, with these contents.
fn check_conditions(storage: &dyn Storage, contents: Bytes) -> Result<()> {
    if storage.create(NAME, contents)? {
        return Err(Error::CannotStart(format!(
            "{} ignores conditional writes (If-None-Match), without which two servers could overwrite each other",
            storage.location()
        )));
    }
    Ok(())
}

/// Checks that the storage is ours, and changes nothing. [`Error::Corrupt`] means that it is, but no longer says so.
pub fn check_format(storage: &dyn Storage) -> Result<()> {
    let refuse = |why: String| Err(Error::CannotStart(format!("{} {why}", storage.location())));
    let found = storage.read(NAME)?.map(|contents| String::from_utf8_lossy(&contents).into_owned());
    let version = found.as_ref().and_then(|found| found.strip_prefix(PREFIX)?.trim().parse::<u32>().ok());
    match version {
        Some(VERSION) => Ok(()),
        Some(version) => refuse(format!("is in format {version}, which this release does not know")),
        None if list_numbered(storage, CATALOG_FOLDER)?.is_empty() => {
            refuse(format!("is not Grampus storage: it has no file named {NAME} that says so"))
        }
        None => Err(Error::corrupt(format!("{}/{NAME}", storage.location()), "it is missing, or names no format")),
    }
}

/// For storage that [`check_format`] finds damaged.
pub fn restore_format(storage: &dyn Storage) -> Result<()> {
    storage.replace(NAME, contents())
}

fn contents() -> Bytes {
    format!("{PREFIX}{VERSION}\n").into()
}

fn wal_contents(location: &str) -> Bytes {
    format!("Grampus WAL, format {VERSION}, of {location}\n").into()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::storage::Directory;

    fn claim_with(file: &str, contents: &str) -> (Result<()>, usize) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(file), contents).unwrap();
        let outcome = claim(&Directory::lock(folder.path()).unwrap());
        (outcome, fs::read_dir(folder.path()).unwrap().count())
    }

    #[test]
    fn other_peoples_folders_are_refused_and_left_alone() {
        for (file, contents, cause) in [
            ("hbase.version", "", "real HBase"),
            ("notes.txt", "", "\"notes.txt\""),
            (NAME, "Grampus storage, format 2\n", "format 2"),
        ] {
            let (outcome, entries) = claim_with(file, contents);
            assert!(outcome.unwrap_err().to_string().contains(cause), "{file}");
            assert_eq!(entries, 1, "{file}");
        }
    }

    #[test]
    fn a_new_volume_counts_as_empty() {
        assert_eq!(claim_with("lost+found", ""), (Ok(()), 2));
    }
}
