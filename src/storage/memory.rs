//! A disk in memory, for a server whose data is to end with it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use parking_lot::RwLock;

use super::{Disk, Entry, ReadAt, Segment, Storage, Upload, Usage};
use crate::error::{Error, Result};

type Files = Arc<RwLock<BTreeMap<String, Arc<File>>>>;

pub struct MemoryDisk {
    files: Files,
    capacity_bytes: u64,
    used_bytes: Arc<AtomicU64>,
}

/// As on a disk, it keeps its room for as long as it is open.
struct File {
    contents: RwLock<Vec<u8>>,
    used_bytes: Arc<AtomicU64>,
}

impl MemoryDisk {
    pub const LOCATION: &str = "memory:";

    /// Clients' writes are refused as it nears the capacity. Flushes and compactions may overshoot it.
    pub fn new(capacity_bytes: u64) -> Self {
        Self { files: Files::default(), capacity_bytes, used_bytes: Arc::default() }
    }

    fn file(&self, contents: &[u8]) -> Arc<File> {
        self.used_bytes.fetch_add(contents.len() as u64, Relaxed);
        Arc::new(File { contents: RwLock::new(contents.into()), used_bytes: self.used_bytes.clone() })
    }

    fn put(&self, name: &str, contents: &[u8]) -> Arc<File> {
        let file = self.file(contents);
        self.files.write().insert(name.into(), file.clone());
        file
    }

    fn get(&self, name: &str) -> Option<Arc<File>> {
        self.files.read().get(name).cloned()
    }
}

impl Storage for MemoryDisk {
    fn location(&self) -> String {
        Self::LOCATION.into()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let (files, prefix) = (self.files.read(), if folder.is_empty() { String::new() } else { format!("{folder}/") });
        let entry = |(name, file): (&String, &Arc<File>)| {
            let name = name.strip_prefix(&prefix)?;
            Some(match name.split_once('/') {
                Some((folder, _)) => Entry { name: folder.into(), size_bytes: None },
                None => Entry { name: name.into(), size_bytes: Some(file.contents.read().len() as u64) },
            })
        };
        let mut entries: Vec<_> = files.range(prefix.clone()..).map_while(entry).collect();
        entries.dedup();
        Ok(entries)
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.get(name).map(|file| Bytes::copy_from_slice(&file.contents.read())))
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        let file = self.file(&bytes);
        Ok(Arc::ptr_eq(self.files.write().entry(name.into()).or_insert(file.clone()), &file))
    }

    fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.put(name, &bytes);
        Ok(())
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.create(to, self.read(from)?.ok_or_else(|| Error::storage("copy", from, "it is missing"))?).map(drop)
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        names.iter().for_each(|name| drop(self.files.write().remove(name)));
        Ok(())
    }

    /// One that is missing reads as empty.
    fn open(&self, name: &str) -> Arc<dyn ReadAt> {
        self.get(name).unwrap_or_else(|| self.file(&[]))
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(Writer { file: self.put(name, &[]), unfinished: Some((self.files.clone(), name.into())) }))
    }

    fn disk(&self) -> Option<&dyn Disk> {
        Some(self)
    }
}

impl Disk for MemoryDisk {
    fn create_segment(&self, name: &str) -> Result<Box<dyn Segment>> {
        Ok(Box::new(Writer { file: self.put(name, &[]), unfinished: None }))
    }

    fn sync(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    fn usage(&self) -> Result<Usage> {
        let free_bytes = self.capacity_bytes.saturating_sub(self.used_bytes.load(Relaxed));
        Ok(Usage { capacity_bytes: self.capacity_bytes, free_bytes, reserved_bytes: 0 })
    }

    /// No write fails, so none needs room held for it.
    fn reserve(&self, _bytes: u64) -> Result<()> {
        Ok(())
    }
}

impl ReadAt for File {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.read_resident(offset, len).ok_or_else(|| Error::corrupt("a file in memory", "it ends too soon"))
    }

    fn read_resident(&self, offset: u64, len: usize) -> Option<Bytes> {
        self.contents.read().get(offset as usize..)?.get(..len).map(Bytes::copy_from_slice)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(self.contents.get_mut().len() as u64, Relaxed);
    }
}

struct Writer {
    file: Arc<File>,
    /// An upload that is dropped takes its file with it.
    unfinished: Option<(Files, String)>,
}

impl Segment for Writer {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (mut contents, end) = (self.file.contents.write(), offset as usize + bytes.len());
        if let Some(growth) = end.checked_sub(contents.len()) {
            self.file.used_bytes.fetch_add(growth as u64, Relaxed);
            contents.resize(end, 0);
        }
        contents[offset as usize..end].copy_from_slice(bytes);
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Upload for Writer {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let len = self.file.contents.read().len();
        self.write_at(len as u64, bytes)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.file.contents.write().shrink_to_fit();
        self.unfinished = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.unfinished.iter().for_each(|(files, name)| drop(files.write().remove(name)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_listed_by_folder_and_give_their_room_back() {
        let disk = MemoryDisk::new(100);
        assert_eq!(
            ["a/b/c", "a/b/d", "a/e", "a/e", "ab"].map(|name| disk.create(name, "12".into())).map(Result::unwrap),
            [true, true, true, false, true]
        );
        let entry = |name: &str, size_bytes| Entry { name: name.into(), size_bytes };
        assert_eq!(disk.list("a"), Ok(vec![entry("b", None), entry("e", Some(2))]));
        disk.upload("dropped").unwrap().write(b"xyz").unwrap();
        let open = disk.open("ab");
        disk.delete(&["ab".into(), "a/e".into()]).unwrap();
        assert_eq!((open.read_at(1, 1), disk.usage().unwrap().free_bytes), (Ok("2".into()), 94));
        drop(open);
        assert_eq!((disk.list(""), disk.usage().unwrap().free_bytes), (Ok(vec![entry("a", None)]), 96));
    }
}
