//! Where data or a WAL is kept, as an option names it.

use std::{path::PathBuf, sync::Arc};

use tokio::runtime::Handle;

use crate::{
    error::{Error, Result},
    region::Memory,
    storage::{Bucket, Directory, MemoryDisk, Storage},
};

#[derive(PartialEq, Eq)]
pub enum Place {
    Directory(PathBuf),
    Bucket(String),
    Memory,
}

impl Place {
    /// Any other URL is refused, or it would quietly become a local directory named `hdfs:`.
    pub fn parse(option: &str, place: PathBuf) -> Result<Self> {
        let text = place.to_string_lossy().to_ascii_lowercase();
        match text.strip_prefix(MemoryDisk::LOCATION) {
            Some("" | "//") => return Ok(Self::Memory),
            Some(_) => return Err(Error::CannotStart(format!("{option} takes memory: with nothing after it"))),
            None => {}
        }
        match place.to_str().and_then(|text| text.split_once("://")) {
            None => Ok(Self::Directory(place)),
            Some(("s3", rest)) => Ok(Self::Bucket(format!("s3://{}", rest.trim_end_matches('/')))),
            Some(_) => Err(Error::CannotStart(format!(
                "{option} takes a directory, s3://bucket/prefix or memory:, not {}",
                place.display()
            ))),
        }
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self, Self::Bucket(_))
    }

    /// For a server with that budget. Data in memory may take as much again.
    pub fn own(&self, runtime: &Handle, memory: Memory) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Directory(path) => Arc::new(Directory::lock(path)?),
            Self::Bucket(url) => Arc::new(Bucket::own(url, runtime.clone(), memory.transfer_bytes() / 2)?),
            Self::Memory => Arc::new(MemoryDisk::new(memory.total_bytes as u64)),
        })
    }

    /// For a tool. A directory that is missing is not created.
    pub fn visit(&self, runtime: &Handle, may_write: bool) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Directory(path) if may_write && path.is_dir() => Arc::new(Directory::lock(path)?),
            Self::Directory(path) => Arc::new(Directory::read_only(path)?),
            Self::Bucket(url) => Arc::new(Bucket::from_env(url, runtime.clone())?),
            Self::Memory => return Err(Self::not_for_tools()),
        })
    }

    pub fn not_for_tools() -> Error {
        Error::CannotStart("data in memory: is only its own server's".into())
    }
}
