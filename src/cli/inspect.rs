//! `grampus inspect`.

use std::{
    fs,
    io::{BufWriter, Write, stdout},
    path::{Path, PathBuf},
};

use clap::Args;
use tokio::runtime::Handle;

use super::Place;
use crate::{
    error::{Error, Result},
    inspect::{Subject, inspect, output_error},
    storage::{Bucket, Directory, Storage},
};

#[derive(Args)]
pub struct InspectArguments {
    /// An HFile, also one of HBase's, or a log segment, checkpoint or nonce file; a path or s3://bucket/key
    file: PathBuf,
    /// Print every cell too
    #[arg(long)]
    cells: bool,
}

pub fn run(arguments: InspectArguments, runtime: &Handle) -> Result<()> {
    let subject = match Place::parse("inspect", arguments.file)? {
        Place::Directory(path) => open_file(&path)?,
        Place::Bucket(url) => open_object(url, runtime)?,
        Place::Memory => return Err(Place::not_for_tools()),
    };
    let mut out = BufWriter::new(stdout().lock());
    let outcome = inspect(&subject, arguments.cells, &mut out);
    match out.flush().map_err(output_error).and(outcome) {
        Err(Error::Stopping) => Ok(()),
        outcome => outcome,
    }
}

fn open_file(path: &Path) -> Result<Subject> {
    let name = path.display().to_string();
    let metadata = fs::metadata(path).map_err(|cause| Error::storage("read", &name, cause))?;
    if !metadata.is_file() {
        return Err(Error::Invalid(format!("{name} is not a file; `grampus verify` checks a whole directory")));
    }
    Ok(Subject { name, size_bytes: metadata.len(), source: Directory::open_file(path) })
}

fn open_object(url: String, runtime: &Handle) -> Result<Subject> {
    let (folder, key) = url.rsplit_once('/').expect("a URL has slashes");
    let bucket = Bucket::from_env(folder, runtime.clone())?;
    let size_bytes = bucket.size_of(key)?.ok_or_else(|| Error::storage("read", &url, "there is no such object"))?;
    Ok(Subject { source: bucket.open(key), size_bytes, name: url })
}
