//! Storage under a prefix of an S3 bucket.

use std::{env, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use hdfs_native_object_store::HdfsObjectStoreBuilder;
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig, WriteMultipart,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    path::Path,
};
use tokio::runtime::Handle;

use super::{Disk, Entry, ReadAt, Storage, Upload};
use crate::error::{Error, Result};

/// S3 wants at least 5 MiB in each part but the last, and at most 10,000 parts.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 2;
/// S3 copies no larger object in one request.
const MAX_COPY_BYTES: u64 = 5_000_000_000;

/// One of these must be set. Without any, `object_store` would ask the cloud's metadata address unbidden.
const CREDENTIAL_SOURCES: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    url: Arc<str>,
    prefix: Path,
    runtime: Handle,
}

impl Bucket {
    /// `url` is `s3://bucket/prefix`, and the rest comes from the `AWS_*` variables. Sends no request.
    pub fn from_env(url: &str, runtime: Handle) -> Result<Self> {
        let refuse = |why: &dyn std::fmt::Display| Error::CannotStart(format!("cannot use {url}: {why}"));
        let place = url.strip_prefix("s3://").ok_or_else(|| refuse(&"the form is s3://bucket/prefix"))?;
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        if bucket.is_empty() {
            return Err(refuse(&"it names no bucket"));
        }
        let is_set = |name: &str| env::var(name).is_ok_and(|value| !value.is_empty());
        let half_a_role = (is_set(CREDENTIAL_SOURCES[1]) && !is_set("AWS_ROLE_ARN"))
            || (is_set(CREDENTIAL_SOURCES[3]) && !is_set("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"));
        if !CREDENTIAL_SOURCES.into_iter().any(is_set) || (half_a_role && !is_set(CREDENTIAL_SOURCES[0])) {
            return Err(refuse(
                &"no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_METADATA_ENDPOINT to use the \
                  machine's role",
            ));
        }
        // Fails only if a provider is installed already, which serves as well.
        #[expect(deprecated, reason = "it lacks only post-quantum key exchange, and builds far sooner than aws-lc")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = AmazonS3Builder::from_env();
        let endpoint = builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint);
        let endpoint = endpoint.or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
        // Few retries here, so that a wrong address shows at once. Logs and flushes go on trying by themselves.
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() };
        let store = builder
            .with_bucket_name(bucket)
            .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
            .with_retry(retry)
            .build()
            .map_err(|cause| refuse(&cause))?;
        let prefix = Path::parse(prefix).map_err(|cause| refuse(&cause))?;
        Ok(Self { store: Arc::new(store), url: url.trim_end_matches('/').into(), prefix, runtime })
    }

    /// A folder in HDFS, which is only ever someone else's. `HADOOP_CONF_DIR` and Hadoop's other variables apply.
    pub(super) fn on_hdfs(root: &str, folder: &str, runtime: Handle) -> Result<Self> {
        let url = format!("{root}/{folder}");
        let refuse = |why: &dyn std::fmt::Display| Error::CannotStart(format!("cannot use {url}: {why}"));
        let builder = HdfsObjectStoreBuilder::new().with_io_runtime(runtime.clone());
        let builder = if root == "hdfs://" { builder } else { builder.with_url(root) };
        let store = Arc::new(builder.build().map_err(|cause| refuse(&cause))?);
        let prefix = Path::parse(folder).map_err(|cause| refuse(&cause))?;
        Ok(Self { store, url: url.trim_end_matches('/').into(), prefix, runtime })
    }

    /// `None` if there is no such object.
    pub fn size_of(&self, name: &str) -> Result<Option<u64>> {
        self.run("read", name, async {
            match self.store.head(&self.path(name)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => Ok(Some(found?.size)),
            }
        })
    }

    fn path(&self, name: &str) -> Path {
        // `from` would escape letters that others' names may have.
        self.prefix.parts().chain(Path::parse(name).unwrap_or_else(|_| Path::from(name)).parts()).collect()
    }

    fn failed(&self, action: &'static str, name: &str, cause: &object_store::Error) -> Error {
        let mut text = cause.to_string();
        let root = std::iter::successors(std::error::Error::source(cause), |cause| cause.source()).last();
        if let Some(root) = root.map(ToString::to_string).filter(|root| !text.contains(root)) {
            text = format!("{text}: {root}");
        }
        // S3 explains itself in an XML body, of which two elements matter.
        let element = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0);
        let cause = match (element("Code"), element("Message")) {
            (Some(code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "AccessDenied")), Some(message)) => {
                format!("the credentials were refused ({code}: {message})")
            }
            (Some(code), Some(message)) => format!("{message} ({code})"),
            _ => text.replace('\n', " "),
        };
        Error::storage(action, format!("{}/{name}", self.url), cause)
    }

    fn run<T>(
        &self,
        action: &'static str,
        name: &str,
        call: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T> {
        self.runtime.block_on(call).map_err(|cause| self.failed(action, name, &cause))
    }
}

impl Storage for Bucket {
    fn location(&self) -> String {
        self.url.to_string()
    }

    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        let path = self.path(folder);
        let listed = self.run("list", folder, self.store.list_with_delimiter(Some(&path)))?;
        let folders = listed.common_prefixes.into_iter().map(|path| (path, None));
        let objects = listed.objects.into_iter().map(|object| (object.location, Some(object.size)));
        // Consoles mark a folder that was made by hand with an empty object of its own name.
        let entries = folders.chain(objects).filter(|(entry, _)| *entry != path);
        Ok(entries.filter_map(|(path, size_bytes)| Some(Entry { name: path.filename()?.into(), size_bytes })).collect())
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.run("read", name, async {
            match self.store.get(&self.path(name)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found?.bytes().await.map(Some),
            }
        })
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        self.run("write", name, async {
            match self.store.put_opts(&self.path(name), bytes.into(), PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => Ok(false),
                put => put.map(|_| true),
            }
        })
    }

    fn replace(&self, name: &str, bytes: Bytes) -> Result<()> {
        self.run("write", name, self.store.put(&self.path(name), bytes.into())).map(drop)
    }

    fn copy(&self, from: &str, to: &str) -> Result<()> {
        if self.size_of(to)?.is_some() {
            return Ok(());
        }
        let Some(size_bytes) = self.size_of(from)?.filter(|size| *size > MAX_COPY_BYTES) else {
            return self.run("copy", from, self.store.copy(&self.path(from), &self.path(to)));
        };
        let (source, mut upload) = (self.open(from), self.upload(to)?);
        for offset in (0..size_bytes).step_by(PART_BYTES) {
            upload.write(&source.read_at(offset, PART_BYTES.min((size_bytes - offset) as usize))?)?;
        }
        upload.finish()
    }

    fn delete(&self, names: &[String]) -> Result<()> {
        let Some(first) = names.first() else { return Ok(()) };
        let paths: Vec<_> = names.iter().map(|name| Ok(self.path(name))).collect();
        self.run("delete", first, async {
            let mut outcomes = self.store.delete_stream(stream::iter(paths).boxed());
            while let Some(outcome) = outcomes.next().await {
                if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                    outcome?;
                }
            }
            Ok(())
        })
    }

    fn open(&self, name: &str) -> Arc<dyn ReadAt> {
        Arc::new(Object { bucket: self.clone(), name: name.to_owned() })
    }

    fn upload(&self, name: &str) -> Result<Box<dyn Upload>> {
        let object = Object { bucket: self.clone(), name: name.to_owned() };
        Ok(Box::new(ObjectUpload { object, start: Vec::new(), parts: None }))
    }

    fn disk(&self) -> Option<&dyn Disk> {
        None
    }
}

struct Object {
    bucket: Bucket,
    name: String,
}

impl ReadAt for Object {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let Self { bucket, name } = self;
        let bytes =
            bucket.run("read", name, bucket.store.get_range(&bucket.path(name), offset..offset + len as u64))?;
        if bytes.len() == len { Ok(bytes) } else { Err(Error::corrupt(name, "it ends too soon")) }
    }
}

/// One PUT if the object is smaller than a part, or else a multipart upload.
struct ObjectUpload {
    object: Object,
    start: Vec<u8>,
    parts: Option<WriteMultipart>,
}

impl Upload for ObjectUpload {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        if self.parts.is_none() && self.start.len() + bytes.len() <= PART_BYTES {
            self.start.extend_from_slice(bytes);
            return Ok(());
        }
        let Object { bucket, name } = &self.object;
        bucket.run("write", name, async {
            let parts = match &mut self.parts {
                Some(parts) => parts,
                none => {
                    let upload = bucket.store.put_multipart(&bucket.path(name)).await?;
                    let parts = none.insert(WriteMultipart::new_with_chunk_size(upload, PART_BYTES));
                    parts.put(std::mem::take(&mut self.start).into());
                    parts
                }
            };
            parts.wait_for_capacity(PARTS_IN_FLIGHT).await?;
            parts.write(bytes);
            Ok(())
        })
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let Object { bucket, name } = &self.object;
        match self.parts.take() {
            Some(parts) => bucket.run("write", name, parts.finish()),
            None => {
                let bytes = std::mem::take(&mut self.start);
                bucket.run("write", name, bucket.store.put(&bucket.path(name), bytes.into()))
            }
        }
        .map(drop)
    }
}

impl Drop for ObjectUpload {
    /// The parts of an unfinished upload are billed until it is aborted.
    fn drop(&mut self) {
        if let Some(parts) = self.parts.take() {
            self.object.bucket.runtime.spawn(parts.abort());
        }
    }
}
