//! The object that says that a directory or bucket prefix is ours, and in which format.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;

use super::{Entry, Storage, list_numbered};
use crate::{
    env::Env,
    error::{Error, Result},
};

const NAME: &str = "GRAMPUS";
const PREFIX: &str = "Grampus storage, format ";
const VERSION: u32 = 1;
const RACERS: usize = 6;
/// Storage has a log there from its first start on.
pub const CATALOG_FOLDER: &str = "catalog";
pub const WAL_FOLDER: &str = "wal";
/// In a directory, only its owner can read this object.
pub const SECRET_NAME: &str = "SECRET";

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

/// The same, for a place that holds only the WALs of the storage at `location`. Two databases that shared one would
/// take each other's WALs for their own.
pub fn claim_wal(wal: &dyn Storage, location: &str) -> Result<()> {
    let contents = Bytes::from(format!("Grampus WAL, format {VERSION}, of {location}\n"));
    let top = wal.list("")?;
    if !top.iter().any(|entry| entry.name == NAME) {
        check_empty(wal, top)?;
        wal.create(NAME, contents.clone())?;
    }
    let found = wal.read(NAME)?.unwrap_or_default();
    if found != contents {
        let found = format!("{:?}", String::from_utf8_lossy(&found).trim());
        let wal = wal.location();
        return Err(Error::CannotStart(format!(
            "{wal} is not the WAL of {location}: its file {NAME} says {found:.300}"
        )));
    }
    check_conditions(wal, contents)
}

/// Some stores refuse a second write to a name, but not while the first is under way. It may miss one that is lucky.
pub async fn check_races(env: &Env, storage: Arc<dyn Storage>) -> Result<()> {
    if storage.disk().is_some() {
        return Ok(());
    }
    let name = format!("{NAME}.race-{:016x}", env.random());
    let enter = |_| {
        let (storage, name) = (storage.clone(), name.clone());
        env.blocking(move || storage.create(&name, contents()))
    };
    let winners = join_all((0..RACERS).map(enter)).await.into_iter().filter(|won| *won == Ok(true)).count();
    let refusal = ignores_conditions(&*storage);
    // What a failure leaves is a few bytes that nothing reads.
    drop(env.blocking(move || storage.delete(&[name])).await);
    if winners > 1 { Err(refusal) } else { Ok(()) }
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
    if storage.create(NAME, contents)? { Err(ignores_conditions(storage)) } else { Ok(()) }
}

fn ignores_conditions(storage: &dyn Storage) -> Error {
    Error::CannotStart(format!(
        "{} ignores conditional writes (If-None-Match), without which two servers could overwrite each other",
        storage.location()
    ))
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
    fn a_place_for_a_wal_serves_one_database_however_its_path_is_typed() {
        let folder = tempfile::tempdir().unwrap();
        let wal = Directory::lock(&folder.path().join("wal")).unwrap();
        let claim_for = |data: &str| claim_wal(&wal, &Directory::read_only(data.as_ref()).unwrap().location());
        assert_eq!([claim_for("/srv/db"), claim_for("/srv/./db/")], [Ok(()), Ok(())]);
        assert!(claim_for("/srv/other").unwrap_err().to_string().contains("of /srv/db"));
        assert!(claim(&wal).unwrap_err().to_string().contains("is not Grampus storage"));
        wal.create("wal/1/0", "a frame".into()).unwrap();
        wal.delete(&[NAME.into()]).unwrap();
        assert!(claim_for("/srv/other").unwrap_err().to_string().contains("empty folder"));
    }

    #[test]
    fn a_new_volume_counts_as_empty() {
        assert_eq!(claim_with("lost+found", ""), (Ok(()), 2));
    }
}
