//! Disk space that a directory holds in files of no content, so that no other program can take it.
//!
//! The first [`KEPT_BYTES`] are in a named file, where the next start finds them. The rest is in a file without a name,
//! which no backup copies and which ends with the process.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

use rustix::{
    fs::{FallocateFlags, fallocate, statvfs},
    io::Errno,
};

use super::{Usage, space::KEPT_BYTES};

const NAMED: &str = "GRAMPUS.reserve";
const UNNAMED: &str = "GRAMPUS.reserve.partial";
/// A disk that can make no more files than this is as good as full.
const SPARE_INODES: u64 = 64;

#[derive(Default)]
pub struct Reserve {
    unnamed: Option<File>,
}

impl Reserve {
    pub fn usage(&self, root: &Path) -> io::Result<Usage> {
        let disk = statvfs(root)?;
        let named_bytes = fs::metadata(root.join(NAMED)).map_or(0, |named| named.len());
        let unnamed_bytes = self.unnamed.as_ref().map_or(Ok(0), |file| file.metadata().map(|file| file.len()))?;
        let lacks_inodes = disk.f_files > 0 && disk.f_favail < SPARE_INODES;
        Ok(Usage {
            capacity_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
            free_bytes: if lacks_inodes { 0 } else { disk.f_bavail.saturating_mul(disk.f_frsize) },
            reserved_bytes: named_bytes + unnamed_bytes,
        })
    }

    pub fn resize(&mut self, root: &Path, bytes: u64) -> io::Result<()> {
        let open = |name| File::options().write(true).create(true).truncate(false).open(root.join(name));
        allocate(&open(NAMED)?, bytes.min(KEPT_BYTES))?;
        if self.unnamed.is_none() && bytes > KEPT_BYTES {
            self.unnamed = Some(open(UNNAMED)?);
            fs::remove_file(root.join(UNNAMED))?;
        }
        self.unnamed.as_ref().map_or(Ok(()), |file| allocate(file, bytes.saturating_sub(KEPT_BYTES)))
    }
}

fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    let held = file.metadata()?;
    if held.len() > bytes {
        return file.set_len(bytes);
    }
    // A copy of the file may be as long, and have no blocks.
    if held.len().min(held.blocks() * 512) == bytes {
        return Ok(());
    }
    match fallocate(file, FallocateFlags::empty(), 0, bytes) {
        // On such a file system only the margin of free space protects us.
        Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => Ok(()),
        allocated => Ok(allocated?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kept_part_has_a_name_and_outlasts_its_owner() {
        let folder = tempfile::tempdir().unwrap();
        let (root, mut reserve) = (folder.path(), Reserve::default());
        for bytes in [3 * KEPT_BYTES, KEPT_BYTES / 2, 0, 2 * KEPT_BYTES] {
            reserve.resize(root, bytes).unwrap();
            assert_eq!(reserve.usage(root).unwrap().reserved_bytes, bytes);
        }
        assert_eq!(fs::read_dir(root).unwrap().count(), 1);
        assert_eq!(Reserve::default().usage(root).unwrap().reserved_bytes, KEPT_BYTES);
    }
}
