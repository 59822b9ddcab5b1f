//! Other people's files, which a bulk load or an import reads and an export writes: on this machine, in S3 or in HDFS.

use std::{
    fmt, fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use tokio::runtime::Handle;

use super::{Bucket, Directory, ReadAt, Storage, Upload, check_format};
use crate::error::{Error, Result};

/// A file or a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Local(PathBuf),
    /// `root` is `s3://bucket` or `hdfs://namenode`. `path` has no slash at either end.
    Remote {
        root: String,
        path: String,
    },
}

impl Location {
    /// Takes a path, or a URI as Hadoop prints one, which is without percent-escapes.
    pub fn parse(text: &str) -> Result<Self> {
        let refuse = |why: &str| Err(Error::Invalid(format!("{text:.500?} {why}")));
        let is_scheme = |(scheme, rest): &(&str, &str)| !scheme.contains('/') && rest.starts_with('/');
        let Some((scheme, rest)) = text.split_once(':').filter(is_scheme) else { return Ok(Self::Local(text.into())) };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let root = match (&*scheme.to_ascii_lowercase(), authority) {
            ("file", "" | "localhost") => return Ok(Self::Local(path.into())),
            ("file", _) => return refuse("names another machine"),
            ("s3" | "s3a" | "s3n", "") => return refuse("names no bucket"),
            ("s3" | "s3a" | "s3n", bucket) => format!("s3://{bucket}"),
            ("hdfs", namenode) => format!("hdfs://{namenode}"),
            _ => return refuse("is not a path, or a file:, s3a: or hdfs: URI"),
        };
        if !authority.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._:[]".contains(letter)) {
            return refuse("has more than a name and a port before its path");
        }
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        if parts.iter().any(|part| [".", ".."].contains(part)) {
            return refuse("has . or .. in its path");
        }
        Ok(Self::Remote { root, path: parts.join("/") })
    }

    /// What lies in it, for reading. It must be called within a runtime.
    pub fn open_folder(&self) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Local(path) => Arc::new(Directory::read_only(path)?),
            Self::Remote { root, path } => Arc::new(remote(root, path)?),
        })
    }

    /// With its size.
    pub fn open_file(&self) -> Result<(Arc<dyn ReadAt>, u64)> {
        let not_a_file = || Error::Invalid(format!("{self} is missing, or is not a file"));
        match self {
            Self::Local(path) => {
                // Opening a pipe would wait for ever.
                let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file).ok_or_else(not_a_file)?;
                let name = path.file_name().and_then(|name| name.to_str()).ok_or_else(not_a_file)?;
                Ok((Directory::read_only(&path.with_file_name("."))?.open(name), metadata.len()))
            }
            Self::Remote { root, path } => {
                let store = remote(root, "")?;
                Ok((store.open(path), store.size_of(path)?.ok_or_else(not_a_file)?))
            }
        }
    }

    /// With links followed as far as the path exists.
    fn resolved(&self) -> Self {
        let Self::Local(path) = self else { return self.clone() };
        let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let resolve = |start: &Path| Some(fs::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?));
        Self::Local(path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone()).components().collect())
    }

    /// Both must be resolved.
    fn is_within(&self, folder: &Self) -> bool {
        match (self, folder) {
            (Self::Local(path), Self::Local(folder)) => path.starts_with(folder),
            (Self::Remote { root, path }, Self::Remote { root: other_root, path: folder }) => {
                root.eq_ignore_ascii_case(other_root) && Path::new(path).starts_with(folder)
            }
            _ => false,
        }
    }
}

fn remote(root: &str, path: &str) -> Result<Bucket> {
    match root.starts_with("s3:") {
        true => Bucket::from_env(&format!("{root}/{path}"), Handle::current()),
        false => Bucket::on_hdfs(root, path, Handle::current()),
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(out),
            Self::Remote { root, path } => write!(out, "{root}/{path}"),
        }
    }
}

/// Where clients may have the server read and write with its own rights.
#[derive(Clone, Debug)]
pub struct ExternalRoots {
    /// `None` for anywhere but the server's own data.
    pub roots: Option<Vec<Location>>,
}

impl ExternalRoots {
    /// Returns the place with its links followed. It may wait.
    pub fn check(&self, text: &str, own: &dyn Storage) -> Result<Location> {
        let refuse = |why: &str| Err(Error::Invalid(format!("{text:.500?} {why}")));
        let location = Location::parse(text)?;
        if matches!(&location, Location::Local(path) if path.is_relative()) {
            return refuse("is not an absolute path");
        }
        let location = location.resolved();
        let climbs =
            matches!(&location, Location::Local(path) if path.components().any(|part| part == Component::ParentDir));
        if climbs
            || self.roots.as_ref().is_some_and(|roots| !roots.iter().any(|root| location.is_within(&root.resolved())))
        {
            return refuse(
                "is not under a root that the server may use. Its operator lists those with --external-root",
            );
        }
        if location.is_within(&Location::parse(&own.location())?.resolved()) {
            return refuse("is inside the server's own data");
        }
        Ok(location)
    }
}

/// The most that [`Folder::read`] holds at once.
const MAX_WHOLE_BYTES: u64 = 1 << 30;

/// A tree of files that a client has named. What lies in it may be a link, so each name passes the guard again.
pub struct Folder {
    location: Location,
    files: Arc<dyn Storage>,
    /// The same, unless they are on this machine.
    remote: Option<Bucket>,
    roots: ExternalRoots,
    own: Arc<dyn Storage>,
}

impl Folder {
    /// It must be called within a runtime.
    pub fn for_reading(text: &str, roots: &ExternalRoots, own: &Arc<dyn Storage>) -> Result<Self> {
        Self::new(text, roots, own, Directory::read_only)
    }

    /// Creates it if it is missing. Only one writer at a time may have a directory.
    pub fn for_writing(text: &str, roots: &ExternalRoots, own: &Arc<dyn Storage>) -> Result<Self> {
        let folder = Self::new(text, roots, own, |path| match Directory::lock(path) {
            Err(Error::CannotStart(_)) => Err(Error::Invalid(format!("Grampus is already writing to {text}"))),
            locked => locked,
        })?;
        match check_format(&*folder.files) {
            Ok(()) => Err(Error::Invalid(format!("{text} is the storage of a Grampus server"))),
            Err(_) => Ok(folder),
        }
    }

    fn new(
        text: &str,
        roots: &ExternalRoots,
        own: &Arc<dyn Storage>,
        directory: impl FnOnce(&Path) -> Result<Directory>,
    ) -> Result<Self> {
        let location = roots.check(text, &**own)?;
        let (files, remote): (Arc<dyn Storage>, _) = match &location {
            Location::Local(path) => (Arc::new(directory(path)?), None),
            Location::Remote { root, path } => {
                remote(root, path).map(|store| (Arc::new(store.clone()) as _, Some(store)))?
            }
        };
        Ok(Self { location, files, remote, roots: roots.clone(), own: own.clone() })
    }

    pub fn is_on_disk(&self) -> bool {
        self.remote.is_none()
    }

    /// The whole path or URL of something in it.
    pub fn place(&self, name: &str) -> String {
        format!("{}/{name}", self.location.to_string().trim_end_matches('/'))
    }

    /// In order. What is missing, or is a file, holds nothing.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        if let Location::Local(path) = self.check(folder)?
            && !metadata(&path)?.is_some_and(|found| found.is_dir())
        {
            return Ok(Vec::new());
        }
        let mut names: Vec<_> = self.files.list(folder)?.into_iter().map(|entry| entry.name).collect();
        names.sort();
        Ok(names)
    }

    /// With its size. `None` if there is no such file.
    pub fn open(&self, name: &str) -> Result<Option<(Arc<dyn ReadAt>, u64)>> {
        let size_bytes = match (self.check(name)?, &self.remote) {
            // Opening a pipe would wait for ever.
            (Location::Local(path), _) => metadata(&path)?.filter(fs::Metadata::is_file).map(|file| file.len()),
            (_, store) => store.as_ref().expect("it is remote").size_of(name)?,
        };
        Ok(size_bytes.map(|size_bytes| (self.files.open(name), size_bytes)))
    }

    pub fn read(&self, name: &str) -> Result<Bytes> {
        match self.open(name)? {
            None => Err(Error::Invalid(format!("{} is missing", self.place(name)))),
            Some((_, 0)) => Ok(Bytes::new()),
            Some((file, size_bytes @ ..=MAX_WHOLE_BYTES)) => file.read_at(0, size_bytes as usize),
            Some(_) => Err(Error::Invalid(format!("{} is larger than 1 GiB", self.place(name)))),
        }
    }

    pub fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        self.check(name).and_then(|_| self.files.upload(name))
    }

    pub fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        // A directory writes it under the second name first.
        self.check(name).and(self.check(&format!("{name}.partial"))).and_then(|_| self.files.replace(name, bytes))
    }

    /// Files, and folders that are empty.
    pub fn delete(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.check(name).map(drop)).and_then(|()| self.files.delete(names))
    }

    fn check(&self, name: &str) -> Result<Location> {
        self.roots.check(&self.place(name), &*self.own)
    }
}

/// `None` if nothing is there. What we may not look at is an error, or it would pass for an empty store.
fn metadata(path: &Path) -> Result<Option<fs::Metadata>> {
    match fs::metadata(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        found => found.map(Some).map_err(|cause| Error::storage("read", path.display(), cause)),
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hadoops_forms_are_understood() {
        for (text, shown) in [
            ("file:/a b/c%20", "/a b/c%20"),
            ("file:///a", "/a"),
            ("a:b/c", "a:b/c"),
            ("S3A://bucket//x/y/", "s3://bucket/x/y"),
            ("hdfs://nn:8020/x", "hdfs://nn:8020/x"),
        ] {
            assert_eq!(Location::parse(text).unwrap().to_string(), shown);
        }
        for text in ["gs://b/x", "file://other/a", "s3a:/x", "s3a://key:secret@b/x", "s3a://b/x/../y"] {
            assert!(Location::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_client_reaches_neither_our_data_nor_past_the_roots() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name).display().to_string();
        let own = Directory::lock(at("loads/data").as_ref()).unwrap();
        fs::create_dir(at("secret")).unwrap();
        std::os::unix::fs::symlink(at("secret"), at("loads/out")).unwrap();
        std::os::unix::fs::symlink(at("loads/data"), at("loads/in")).unwrap();
        let roots = [&at("loads"), "s3://bucket/loads"].map(|root| Location::parse(root).unwrap());
        let (listed, anywhere) = (ExternalRoots { roots: Some(roots.into()) }, ExternalRoots { roots: None });
        let allows = |text: &str| [&listed, &anywhere].map(|roots| roots.check(text, &own).is_ok());
        for text in [&at("loads/f"), &at("loads/data2/f"), "s3a://bucket/loads/f"] {
            assert_eq!(allows(text), [true, true], "{text}");
        }
        for text in
            [&at("loads/out/f"), &at("loads/../secret/f"), &at("loads2"), "s3a://bucket/loads2", "hdfs://h/loads"]
        {
            assert_eq!(allows(text), [false, true], "{text}");
        }
        for text in [&at("loads/data/f"), &at("loads/in/f"), &at("loads/no/../data/f"), "loads/f"] {
            assert_eq!(allows(text), [false, false], "{text}");
        }
    }
}
