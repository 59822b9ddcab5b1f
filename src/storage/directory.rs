//! Storage in a local directory, which one process holds locked.
//!
//! A file's name is durable only once its folder is synced, and a folder's once its parent is.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Disk, Entry, ReadAt, Segment, Storage, Upload};
use crate::error::{Error, Result};

pub struct Directory {
    root: PathBuf,
    /// Those whose names this process has made durable. One that merely exists may have been made just before a kill.
    durable_folders: Mutex<HashSet<PathBuf>>,
    /// The lock is on the directory itself, so taking it writes nothing, and it ends with the process.
    _lock: File,
}

impl Directory {
    /// Creates the directory if it is missing.
    pub fn lock(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).map_err(failed("open", root))?;
        make_folder(&root).map_err(failed("create", &root))?;
        let lock = File::open(&root).map_err(failed("open", &root))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { root, durable_folders: Mutex::default(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                Err(Error::CannotStart(format!("{} is in use by another Grampus server", root.display())))
            }
            Err(TryLockError::Error(cause)) => Err(failed("lock", &root)(cause)),
        }
    }

    fn create_file(&self, name: &str) -> Result<OpenFile> {
        let path = self.root.join(name);
        let (folder, mut durable) = (parent(&path), self.durable_folders.lock());
        if !durable.contains(folder) {
            let mut own_folders = folder.ancestors().take_while(|folder| *folder != self.root);
            make_folder(folder)
                .and_then(|()| own_folders.try_for_each(sync_folder_of))
                .map_err(failed("create", folder))?;
            durable.insert(folder.to_owned());
        }
        drop(durable);
        let file = File::create(&path).map_err(failed("create", &path))?;
        Ok(OpenFile { file, path })
    }
}

impl Storage for Directory {
    fn location(&self) -> String {
        self.root.display().to_string()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let path = self.root.join(folder);
        let list = || {
            let mut entries = Vec::new();
            for entry in unless_missing(fs::read_dir(&path))?.into_iter().flatten() {
                let entry = entry?;
                if let Some(metadata) = unless_missing(entry.metadata())? {
                    let size_bytes = (!metadata.is_dir()).then_some(metadata.len());
                    entries.push(Entry { name: entry.file_name().to_string_lossy().into_owned(), size_bytes });
                }
            }
            Ok(entries)
        };
        list().map_err(failed("list", &path))
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        let path = self.root.join(name);
        Ok(unless_missing(fs::read(&path)).map_err(failed("read", &path))?.map(Bytes::from))
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        let path = self.root.join(name);
        if path.try_exists().map_err(failed("create", &path))? {
            return Ok(false);
        }
        let mut partial = self.create_file(&format!("{name}.partial"))?;
        partial.write(&bytes)?;
        partial.sync()?;
        fs::rename(&partial.path, &path).and_then(|()| sync_folder_of(&path)).map_err(failed("create", &path))?;
        Ok(true)
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        for name in names {
            let path = self.root.join(name);
            let removed = if path.is_dir() { fs::remove_dir(&path) } else { fs::remove_file(&path) };
            // A folder in which someone else has left a file is theirs to remove.
            if !removed.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::DirectoryNotEmpty) {
                unless_missing(removed).map_err(failed("delete", &path))?;
            }
        }
        Ok(())
    }

    fn open(&self, name: &str) -> Arc<dyn ReadAt> {
        Arc::new(LazyFile { path: self.root.join(name), file: OnceLock::new() })
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(self.create_file(name)?))
    }

    fn disk(&self) -> Option<&dyn Disk> {
        Some(self)
    }
}

impl Disk for Directory {
    fn create_segment(&self, name: &str) -> Result<Box<dyn Segment>> {
        let segment = self.create_file(name)?;
        sync_folder_of(&segment.path).map_err(failed("create", &segment.path))?;
        Ok(Box::new(segment))
    }

    fn sync(&self, name: &str) -> Result<()> {
        let path = self.root.join(name);
        let synced = File::open(&path).and_then(|file| file.sync_data());
        unless_missing(synced).map(drop).map_err(failed("sync", &path))
    }
}

struct OpenFile {
    file: File,
    path: PathBuf,
}

impl Upload for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(failed("write", &self.path))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.sync_data().and_then(|()| sync_folder_of(&self.path)).map_err(failed("sync", &self.path))
    }
}

impl Segment for OpenFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, offset).map_err(failed("write", &self.path))
    }

    fn sync(&mut self) -> Result<()> {
        self.file.sync_data().map_err(failed("sync", &self.path))
    }
}

struct LazyFile {
    path: PathBuf,
    file: OnceLock<File>,
}

impl ReadAt for LazyFile {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let opened = File::open(&self.path).map_err(failed("open", &self.path))?;
                self.file.get_or_init(|| opened)
            }
        };
        let mut bytes = vec![0; len];
        file.read_exact_at(&mut bytes, offset).map_err(failed("read", &self.path))?;
        Ok(bytes.into())
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_folder(parent(path))?;
    fs::create_dir(path).map_err(|cause| if path.is_file() { ErrorKind::NotADirectory.into() } else { cause })?;
    sync_folder_of(path)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::storage(action, path.display(), cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_process_at_a_time_holds_a_directory() {
        let folder = tempfile::tempdir().unwrap();
        let first = Directory::lock(folder.path()).unwrap();
        assert!(Directory::lock(folder.path()).err().unwrap().to_string().contains("in use"));
        drop(first);
        assert!(Directory::lock(folder.path()).is_ok());
    }

    #[test]
    fn create_never_replaces() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Directory::lock(&folder.path().join("new/deep")).unwrap();
        assert_eq!(storage.create("a/b", "first".into()), Ok(true));
        assert_eq!(storage.create("a/b", "second".into()), Ok(false));
        assert_eq!(storage.read("a/b"), Ok(Some("first".into())));
        assert_eq!(storage.list("a"), Ok(vec![Entry { name: "b".into(), size_bytes: Some(5) }]));
    }
}
