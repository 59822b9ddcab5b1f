//! Storage in a local directory, which one process holds locked.
//!
//! A file's name is durable only once its folder is synced, and a folder's once its parent is.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    Disk, Entry, ReadAt, Segment, Storage, Upload, Usage,
    open_files::{OpenFiles, read_error},
    reserve::Reserve,
};
use crate::error::{Error, Result};

pub struct Directory {
    root: PathBuf,
    /// Those whose names this process has made durable. One that merely exists may have been made just before a kill.
    durable_folders: Mutex<HashSet<PathBuf>>,
    /// The lock is on the directory itself, so taking it writes nothing, and it ends with the process.
    lock: Option<File>,
    open_files: Arc<OpenFiles>,
    reserve: Mutex<Reserve>,
}

impl Directory {
    /// Creates the directory if it is missing.
    pub fn lock(root: &Path) -> Result<Self> {
        let unlocked = Self::read_only(root)?;
        let root = &unlocked.root;
        make_folder(root).map_err(failed("create", root))?;
        let lock = File::open(root).map_err(failed("open", root))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { lock: Some(lock), ..unlocked }),
            Err(TryLockError::WouldBlock) => {
                Err(Error::CannotStart(format!("{} is in use by another Grampus server", root.display())))
            }
            Err(TryLockError::Error(cause)) => Err(failed("lock", root)(cause)),
        }
    }

    /// For looking at a directory that a server may be using. It takes no lock, and must not be written to.
    pub fn read_only(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root).map_err(failed("open", root))?.components().collect();
        let (durable_folders, reserve) = Default::default();
        Ok(Self { root, durable_folders, lock: None, open_files: OpenFiles::within_limit(), reserve })
    }

    /// Any one file, in a directory of ours or not.
    pub fn open_file(path: &Path) -> Arc<dyn ReadAt> {
        OpenFiles::within_limit().open(path.to_owned())
    }

    /// The path of a new file, whose folder is then durable.
    fn prepare(&self, name: &str) -> Result<PathBuf> {
        assert!(self.lock.is_some(), "only the holder of the lock writes");
        let path = self.root.join(name);
        let (folder, mut durable) = (parent(&path), self.durable_folders.lock());
        if !durable.contains(folder) {
            let mut own_folders = folder.ancestors().take_while(|folder| *folder != self.root);
            make_folder(folder)
                .and_then(|()| own_folders.try_for_each(sync_folder_of))
                .map_err(failed("create", folder))?;
            durable.insert(folder.to_owned());
        }
        Ok(path)
    }

    fn create_file(&self, name: &str) -> Result<OpenFile> {
        let path = self.prepare(name)?;
        let mode = if name.starts_with(super::SECRET_NAME) { 0o600 } else { 0o666 };
        let file = File::options().write(true).create(true).truncate(true).mode(mode).open(&path);
        Ok(OpenFile { file: file.map_err(failed("create", &path))?, path })
    }

    /// Gives the file its name only once it is durable.
    fn write_whole(&self, name: &str, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let (mut partial, path) = (self.create_file(&format!("{name}.partial"))?, self.root.join(name));
        write(&mut partial.file)
            .and_then(|()| partial.file.sync_data())
            .and_then(|()| fs::rename(&partial.path, &path))
            .and_then(|()| sync_folder_of(&path))
            .inspect_err(|_| drop(fs::remove_file(&partial.path)))
            .map_err(failed("create", &path))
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
        Ok(unless_missing(fs::read(&path)).map_err(|cause| read_error(&path, cause))?.map(Bytes::from))
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        let path = self.root.join(name);
        if path.try_exists().map_err(failed("create", &path))? {
            return Ok(false);
        }
        self.replace(name, bytes).map(|()| true)
    }

    fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.write_whole(name, |file| file.write_all(&bytes))
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        let (source, target) = (self.root.join(from), self.prepare(to)?);
        // A link needs no space, and no sector to be readable.
        match fs::hard_link(&source, &target) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                self.write_whole(to, |file| io::copy(&mut File::open(&source)?, file).map(drop))
            }
            _ => sync_folder_of(&target).map_err(failed("create", &target)),
        }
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
        self.open_files.open(self.root.join(name))
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(NewFile { open: self.create_file(name)?, len: 0, is_finished: false }))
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
        if self.lock.is_none() {
            return Ok(());
        }
        let path = self.root.join(name);
        let synced = File::open(&path).and_then(|file| file.sync_data());
        unless_missing(synced).map(drop).map_err(failed("sync", &path))
    }

    fn usage(&self) -> Result<Usage> {
        self.reserve.lock().usage(&self.root).map_err(failed("measure", &self.root))
    }

    fn reserve(&self, bytes: u64) -> Result<()> {
        self.reserve.lock().resize(&self.root, bytes).map_err(failed("reserve space in", &self.root))
    }
}

struct OpenFile {
    file: File,
    path: PathBuf,
}

/// A file that is removed unless it is finished, so that a failed write gives its space back.
struct NewFile {
    open: OpenFile,
    len: u64,
    is_finished: bool,
}

impl Upload for NewFile {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.open.write_at(self.len, bytes)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.open.sync()?;
        sync_folder_of(&self.open.path).map_err(failed("sync", &self.open.path))?;
        self.is_finished = true;
        Ok(())
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = fs::remove_file(&self.open.path);
        }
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
    move |cause| match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::DiskFull(path.display().to_string()),
        _ => Error::storage(action, path.display(), cause),
    }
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
    fn an_unfinished_upload_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Directory::lock(folder.path()).unwrap();
        storage.upload("a/b").unwrap().write(b"half").unwrap();
        assert_eq!(storage.list("a"), Ok(vec![]));
    }

    #[test]
    fn a_copy_outlasts_the_replacement_of_its_source() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Directory::lock(folder.path()).unwrap();
        for contents in ["first", "second"] {
            storage.replace("a", contents.into()).unwrap();
            storage.copy("a", "b/a").unwrap();
        }
        assert_eq!([storage.read("a"), storage.read("b/a")], [Ok(Some("second".into())), Ok(Some("first".into()))]);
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
