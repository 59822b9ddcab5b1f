//! Reads any number of local files through a bounded number of descriptors.

use std::{
    fs::File,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use bytes::Bytes;
use quick_cache::sync::Cache;
use rustix::{
    buffer::spare_capacity,
    io::{pread, retry_on_intr},
};
use rustix::{
    io::Errno,
    process::{Resource, getrlimit},
};

use super::ReadAt;
use crate::error::{Error, Result};

/// Opening a file again takes microseconds, so more would gain little.
const MAX_OPEN_FILES: u64 = 4096;

pub struct OpenFiles {
    files: Cache<u64, Arc<File>>,
    next_id: AtomicU64,
}

impl OpenFiles {
    /// Leaves three quarters of the process's descriptors to connections and writes.
    pub fn within_limit() -> Arc<Self> {
        Self::new(getrlimit(Resource::Nofile).current.map_or(MAX_OPEN_FILES, |limit| MAX_OPEN_FILES.min(limit / 4)))
    }

    fn new(capacity: u64) -> Arc<Self> {
        Arc::new(Self { files: Cache::new(capacity as usize), next_id: AtomicU64::new(0) })
    }

    /// The file must not be deleted while it is in use, since it may have to be opened again.
    pub fn open(self: &Arc<Self>, path: PathBuf) -> Arc<dyn ReadAt> {
        Arc::new(LazyFile { path, id: self.next_id.fetch_add(1, Ordering::Relaxed), open: self.clone() })
    }
}

struct LazyFile {
    path: PathBuf,
    id: u64,
    open: Arc<OpenFiles>,
}

impl ReadAt for LazyFile {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let file = self.open.files.get_or_insert_with(&self.id, || File::open(&self.path).map(Arc::new));
        file.and_then(|file| read_exactly(&file, offset, len)).map_err(|cause| read_error(&self.path, cause))
    }

    #[cfg(target_os = "linux")]
    fn read_resident(&self, offset: u64, len: usize) -> Option<Bytes> {
        use rustix::io::{ReadWriteFlags, preadv2};
        // Opening the file could wait too.
        let (file, mut bytes) = (self.open.files.get(&self.id)?, vec![0; len]);
        let read = preadv2(&file, &mut [io::IoSliceMut::new(&mut bytes)], offset, ReadWriteFlags::NOWAIT);
        (read == Ok(len)).then(|| bytes.into())
    }

    /// More than the processor's cache holds is slower.
    fn stride_bytes(&self) -> u64 {
        512 << 10
    }
}

impl Drop for LazyFile {
    /// A deleted file keeps its space for as long as it is open.
    fn drop(&mut self) {
        self.open.files.remove(&self.id);
    }
}

/// Unlike `read_exact_at`, it does not first fill the buffer with zeros.
fn read_exactly(file: &File, offset: u64, len: usize) -> io::Result<Bytes> {
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let at = offset + bytes.len() as u64;
        if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), at))? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    bytes.truncate(len);
    Ok(bytes.into())
}

/// Tells damage to the file from a failure that may pass.
pub fn read_error(path: &Path, cause: io::Error) -> Error {
    if cause.kind() == ErrorKind::UnexpectedEof {
        Error::corrupt(path.display(), "it ends too soon")
    } else if Errno::from_io_error(&cause) == Some(Errno::IO) {
        Error::corrupt(path.display(), format_args!("the disk cannot read it: {cause}"))
    } else {
        Error::storage("read", path.display(), cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_files_share_few_descriptors_and_give_them_back() {
        let (folder, open) = (tempfile::tempdir().unwrap(), OpenFiles::new(64));
        let file = |number: u32| {
            let path = folder.path().join(number.to_string());
            std::fs::write(&path, number.to_le_bytes()).unwrap();
            (number, open.open(path))
        };
        let files: Vec<_> = (0..2000).map(file).collect();
        for (number, file) in files.iter().chain(&files) {
            assert_eq!(file.read_at(0, 4).unwrap(), &number.to_le_bytes()[..]);
            assert!(open.files.len() <= 64);
        }
        assert!(matches!(files[0].1.read_at(1, 4), Err(Error::Corrupt { .. })));
        drop(files);
        assert_eq!(open.files.len(), 0);
    }

    #[test]
    fn a_read_that_must_not_wait_gives_all_of_its_bytes_or_none() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"abcdef").unwrap();
        let source = OpenFiles::new(64).open(file.path().into());
        assert_eq!(source.read_resident(0, 2), None, "it has yet to be opened");
        source.read_at(0, 1).unwrap();
        // Not every file system can promise not to wait.
        assert!(source.read_resident(2, 3).is_none_or(|bytes| bytes == "cde"));
        assert_eq!(source.read_resident(4, 3), None);
    }
}
