//! Where data or a WAL is kept, as an option names it.

use std::{path::PathBuf, sync::Arc};

use tokio::runtime::Handle;

use crate::{
    error::{Error, Result},
    storage::{Bucket, Directory, Storage},
};

#[derive(PartialEq, Eq)]
pub enum Place {
    Directory(PathBuf),
    Bucket(String),
}

impl Place {
    /// Any other URL is refused, or it would quietly become a local directory named `hdfs:`.
    pub fn parse(option: &str, place: PathBuf) -> Result<Self> {
        match place.to_str().and_then(|text| text.split_once("://")) {
            None => Ok(Self::Directory(place)),
            Some(("s3", rest)) => Ok(Self::Bucket(format!("s3://{}", rest.trim_end_matches('/')))),
            Some(_) => Err(Error::CannotStart(format!(
                "{option} takes a directory or s3://bucket/prefix, not {}",
                place.display()
            ))),
        }
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self, Self::Bucket(_))
    }

    /// For a server, which may hold `upload_bytes` of files that are on their way.
    pub fn own(&self, runtime: &Handle, upload_bytes: usize) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Directory(path) => Arc::new(Directory::lock(path)?),
            Self::Bucket(url) => Arc::new(Bucket::own(url, runtime.clone(), upload_bytes)?),
        })
    }

    /// For a tool. A directory that is missing is not created.
    pub fn visit(&self, runtime: &Handle, may_write: bool) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Directory(path) if may_write && path.is_dir() => Arc::new(Directory::lock(path)?),
            Self::Directory(path) => Arc::new(Directory::read_only(path)?),
            Self::Bucket(url) => Arc::new(Bucket::from_env(url, runtime.clone())?),
        })
    }
}
