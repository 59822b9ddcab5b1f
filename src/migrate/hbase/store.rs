//! Which files a store has, and what their names mean.
//!
//! ```text
//! HFile      <hex>, or <hex>_SeqId_<n>_ if it was bulk loaded at sequence id n
//! link       [<namespace>=]<table>=<region>-<HFile>     empty, and stands for that region's file
//! reference  <HFile or link>.<parent region>            "PBUF" Reference, and stands for half of the parent's file
//! ```

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use hbase_protos as pb;
use parking_lot::Mutex;
use regex::Regex;

use super::layout::{AREAS, DATA, decode, decode_marked, store_path};
use crate::{
    error::{Error, Result},
    region::ForeignFile,
    schema::{DEFAULT_NAMESPACE, TableName, Values},
    storage::{Folder, ReadAt},
};

const TRACKER: &str = "hbase.store.file-tracker.impl";
/// While a store changes its tracker, the old one still has the last word.
const OLD_TRACKER: &str = "hbase.store.file-tracker.migration.src.impl";
const FILE_LISTS: &str = ".filelist";

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let link = r"(?:(?<namespace>[^=/]+)=)?(?<table>[^=/]+)=(?<region>[0-9a-f]+)-";
    let file = r"(?<file>[0-9a-f]+(?:_SeqId_(?<sequence>[0-9]{1,18})_)?)";
    Regex::new(&format!(r"^(?:{link})?{file}(?:\.(?<parent>[0-9a-f]+))?$")).expect("it is well formed")
});

/// One store of one region.
pub struct Store<'a> {
    pub table: &'a TableName,
    pub region: &'a str,
    pub family: &'a Bytes,
}

pub struct StoreFile {
    /// As its store knows it.
    pub name: String,
    pub origin: Origin,
    pub half: Option<Half>,
    /// The sequence id of its bulk load.
    pub loaded_at: Option<u64>,
}

/// The HFile behind a store file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    pub family: Bytes,
    /// Within an area.
    pub path: String,
}

pub enum Half {
    Before(Bytes),
    From(Bytes),
}

impl Store<'_> {
    /// `None` if HBase would not take that for the name of a store file. `reference` gives a reference's contents.
    pub fn file(&self, name: &str, reference: impl FnOnce() -> Result<pb::Reference>) -> Result<Option<StoreFile>> {
        let Some(parts) = NAME.captures(name) else { return Ok(None) };
        let part = |name| parts.name(name).map(|part| part.as_str());
        let folder = match part("table").zip(part("region")) {
            Some((table, region)) => {
                let table = TableName::parse(&format!("{}:{table}", part("namespace").unwrap_or(DEFAULT_NAMESPACE)))?;
                store_path(&table, region, self.family)?
            }
            None => store_path(self.table, part("parent").unwrap_or(self.region), self.family)?,
        };
        Ok(Some(StoreFile {
            name: name.to_owned(),
            origin: Origin { family: self.family.clone(), path: format!("{folder}/{}", &parts["file"]) },
            half: part("parent").map(|_| Half::of(name, &reference()?)).transpose()?,
            loaded_at: part("sequence").and_then(|digits| digits.parse().ok()),
        }))
    }

    /// The files of a store in a root. `settings` are its family's and its table's.
    pub fn list(&self, root: &Folder, settings: &[Values<'_>]) -> Result<Vec<StoreFile>> {
        let folder = format!("{DATA}/{}", store_path(self.table, self.region, self.family)?);
        let mut names = root.list(&folder)?;
        let is_tracked = is_tracked(settings)?;
        if is_tracked {
            // HBase would take such a store for empty, but more likely a copy has left out the hidden folder.
            let unlisted = || Error::corrupt(root.place(&folder), format_args!("it has files, but no {FILE_LISTS}"));
            names = match newest_list(root, &format!("{folder}/{FILE_LISTS}"))? {
                Some(list) => list.store_file.into_iter().map(|entry| entry.name).collect(),
                None if names.iter().any(|name| NAME.is_match(name)) => return Err(unlisted()),
                None => Vec::new(),
            };
        }
        let file = |name: &String| {
            let path = format!("{folder}/{name}");
            match self.file(name, || decode_marked(&root.place(&path), &root.read(&path)?))? {
                None if is_tracked => Err(Error::corrupt(root.place(&folder), format_args!("it lists {name:?}"))),
                file => Ok(file),
            }
        };
        names.iter().filter_map(|name| file(name).transpose()).collect()
    }
}

impl Origin {
    pub fn missing(&self, root: &Folder) -> Error {
        Error::Invalid(format!("{root} lacks the file {}: it is in none of {}", self.path, AREAS.join(", ")))
    }
}

impl Half {
    /// The split key is `| row_len: u16 | row | ...`, and sorts before every cell of its row.
    fn of(name: &str, reference: &pb::Reference) -> Result<Self> {
        let key = reference.splitkey.split_first_chunk();
        let row = key.and_then(|(len, rest)| rest.get(..u16::from_be_bytes(*len).into())).map(Bytes::copy_from_slice);
        match (row, reference.range.try_into()) {
            (Some(row), Ok(pb::reference::Range::Top)) => Ok(Self::From(row)),
            (Some(row), Ok(pb::reference::Range::Bottom)) => Ok(Self::Before(row)),
            _ => Err(Error::corrupt(format_args!("the reference {name}"), "it names no half of a file")),
        }
    }
}

fn is_tracked(settings: &[Values<'_>]) -> Result<bool> {
    let get = |key| settings.iter().find_map(|values| values.get(key)).unwrap_or(b"DEFAULT");
    let get = |key| String::from_utf8_lossy(get(key)).trim().to_owned();
    // By its short name, or by its class.
    let is = |tracker: &str, name: &str, class: &str| {
        tracker.eq_ignore_ascii_case(name) || tracker.ends_with(&format!(".{class}StoreFileTracker"))
    };
    let tracker = if is(&get(TRACKER), "MIGRATION", "Migration") { get(OLD_TRACKER) } else { get(TRACKER) };
    match (is(&tracker, "FILE", "FileBased"), is(&tracker, "DEFAULT", "Default")) {
        (false, false) => Err(Error::Unimplemented(format!("the store file tracker {tracker:?}. Import a snapshot"))),
        (is_tracked, _) => Ok(is_tracked),
    }
}

/// A list is `f{1,2}[.<generation>]`, and holds `| len: i32 | StoreFileList | its CRC-32: i32 |`. The two of a
/// generation are written in turn, so one may be cut short.
fn newest_list(root: &Folder, folder: &str) -> Result<Option<pb::StoreFileList>> {
    let mut newest = None;
    for name in root.list(folder)? {
        let (turn, generation) = name.split_once('.').unwrap_or((&name, "0"));
        let (Ok(generation), "f1" | "f2") = (generation.parse::<u64>(), turn) else { continue };
        let path = format!("{folder}/{name}");
        let (place, bytes) = (root.place(&path), root.read(&path)?);
        let parts = bytes.split_first_chunk().and_then(|(len, rest)| {
            let (list, rest) = rest.split_at_checked(u32::from_be_bytes(*len) as usize)?;
            Some((list, u32::from_be_bytes(*rest.first_chunk()?)))
        });
        let Some((list, checksum)) = parts else { continue };
        if crc_fast::crc32_iso_hdlc(list) != checksum {
            return Err(Error::corrupt(place, "it fails its checksum"));
        }
        let list: pb::StoreFileList = decode(&place, list)?;
        if list.version() > 1 {
            return Err(Error::Unimplemented(format!("version {} of {place}. Import a snapshot", list.version())));
        }
        let age = (generation, list.timestamp);
        if newest.as_ref().is_none_or(|(newest, _)| *newest < age) {
            newest = Some((age, list));
        }
    }
    Ok(newest.map(|(_, list)| list))
}

/// The first of these paths that any area has.
pub fn open_first(root: &Arc<Folder>, paths: &[&str]) -> Result<Option<ForeignFile>> {
    for &path in paths {
        if let Some(file) = find(root, path)? {
            let source = Arc::new(Movable { root: root.clone(), path: path.to_owned(), at: Mutex::new(file.source) });
            return Ok(Some(ForeignFile { source, ..file }));
        }
    }
    Ok(None)
}

fn find(root: &Folder, path: &str) -> Result<Option<ForeignFile>> {
    for path in AREAS.map(|area| format!("{area}/{path}")) {
        if let Some((source, size_bytes)) = root.open(&path)? {
            return Ok(Some(ForeignFile { name: root.place(&path), size_bytes, source }));
        }
    }
    Ok(None)
}

/// A running HBase moves a snapshot's file to the archive whenever it has compacted it.
struct Movable {
    root: Arc<Folder>,
    path: String,
    at: Mutex<Arc<dyn ReadAt>>,
}

impl ReadAt for Movable {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let source = self.at.lock().clone();
        source.read_at(offset, len).or_else(|error| {
            let source = find(&self.root, &self.path)?.ok_or(error)?.source;
            *self.at.lock() = source.clone();
            source.read_at(offset, len)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_its_hfile() {
        let (table, family) = (TableName::parse("t").unwrap(), Bytes::from("f"));
        let store = Store { table: &table, region: "aa", family: &family };
        let top = || Ok(pb::Reference { splitkey: Bytes::from("\0\x01r\0"), range: 0 });
        let file =
            |name| store.file(name, top).unwrap().map(|file| (file.origin.path, file.half.is_some(), file.loaded_at));
        for (name, path, is_half, loaded_at) in [
            ("1f", "default/t/aa/f/1f", false, None),
            ("1f_SeqId_7_.bb", "default/t/bb/f/1f_SeqId_7_", true, Some(7)),
            ("u-1.x=cc-1f", "default/u-1.x/cc/f/1f", false, None),
            ("n=u=cc-1f_SeqId_7_.bb", "n/u/cc/f/1f_SeqId_7_", true, Some(7)),
        ] {
            assert_eq!(file(name), Some((path.into(), is_half, loaded_at)));
        }
        for name in [".1f.crc", ".links-1f", "../1f", "1f/../2f", "notes.txt"] {
            assert_eq!(file(name), None, "{name}");
        }
        assert!(store.file("..=cc-1f", top).is_err());
    }
}
