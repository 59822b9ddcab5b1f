//! Makes sure that a root's files hold every write: that nothing waits in a WAL, or in what HBase has made of one.

use super::layout::DATA;
use crate::{
    error::{Error, Result},
    storage::Folder,
};

const WALS: &str = "WALs";
const EDITS: &str = "recovered.edits";
const RECOVERED_HFILES: &str = "recovered.hfiles";
/// Any of these shows that the WALs are kept in the root. `WALs` alone would not: a bucket has no empty folders.
const SIGNS_OF_WALS: [&str; 4] = [WALS, "oldWALs", "MasterData/WALs", "data/hbase/meta/1588230740/recovered.edits"];

/// `wal_root` is `hbase.wal.dir`, if that is not the root.
pub fn check_replayed(root: &Folder, wal_root: Option<&Folder>) -> Result<()> {
    let wal_root = wal_root.unwrap_or(root);
    let signs = SIGNS_OF_WALS.iter().map(|sign| {
        let (folder, name) = sign.rsplit_once('/').unwrap_or(("", sign));
        Ok(wal_root.list(folder)?.iter().any(|entry| entry == name))
    });
    if !signs.collect::<Result<Vec<_>>>()?.contains(&true) {
        return Err(Error::Invalid(format!(
            "{wal_root} has no {WALS} folder, so it cannot show that HBase stopped cleanly. Give HBase's hbase.wal.dir \
             with --wal-dir"
        )));
    }
    for server in visible(wal_root, WALS)? {
        // Size is no guide: a WAL that is still open shows as empty on HDFS.
        refuse_any(wal_root, visible(wal_root, &server)?)?;
    }
    if !std::ptr::eq(root, wal_root) {
        for region in (0..3).try_fold(vec![DATA.to_owned()], |folders, _| visible_in_all(wal_root, &folders))? {
            check_edits(wal_root, &region)?;
        }
    }
    Ok(())
}

/// `entries` are those of the region's folder.
pub fn check_region(root: &Folder, region: &str, entries: &[String]) -> Result<()> {
    check_edits(root, region)?;
    for family in entries.iter().filter(|name| !name.starts_with('.') && *name != EDITS) {
        refuse_any(root, visible(root, &format!("{region}/{family}/{RECOVERED_HFILES}"))?)?;
    }
    Ok(())
}

/// A clean close leaves only `<n>.seqid` there. Edits are named by a number alone.
fn check_edits(root: &Folder, region: &str) -> Result<()> {
    let mut paths = visible(root, &format!("{region}/{EDITS}"))?;
    paths.retain(|path| path.rsplit('/').next().is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_digit())));
    refuse_any(root, paths)
}

fn refuse_any(root: &Folder, paths: Vec<String>) -> Result<()> {
    let Some(path) = paths.first() else { return Ok(()) };
    Err(Error::Invalid(format!(
        "{} may hold writes that are in no HFile: HBase is running, or did not stop cleanly. Start it, let it recover \
         and stop it with stop-hbase.sh, or import a snapshot with --snapshot",
        root.place(path)
    )))
}

/// The paths of a folder's entries, without Hadoop's checksum files and others that are hidden.
fn visible(root: &Folder, folder: &str) -> Result<Vec<String>> {
    let names = root.list(folder)?.into_iter().filter(|name| !name.starts_with('.'));
    Ok(names.map(|name| format!("{folder}/{name}")).collect())
}

pub fn visible_in_all(root: &Folder, folders: &[String]) -> Result<Vec<String>> {
    Ok(folders.iter().map(|folder| visible(root, folder)).collect::<Result<Vec<_>>>()?.concat())
}
