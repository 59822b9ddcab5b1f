//! Storage under a prefix of an S3 bucket.

mod hedge;
mod meter;
mod upload;

use std::{env, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hdfs_native_object_store::HdfsObjectStoreBuilder;
use object_store::{
    ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey},
    path::Path,
};
use tokio::{runtime::Handle, sync::Semaphore};

use self::{
    hedge::Hedge,
    upload::{ObjectUpload, PART_BYTES},
};
use super::{Disk, Entry, PendingRead, ReadAt, Storage, Upload};
use crate::error::{Error, Result};

/// How many parts all uploads may hold, unless a server's budget says.
const USUAL_PARTS: usize = 16;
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
    /// The same store, if this is a server's own storage, where uploads are noted.
    own: Option<AmazonS3>,
    /// One for each part that uploads may hold.
    parts: Arc<Semaphore>,
    reads: Arc<Hedge>,
    writes: Arc<Hedge>,
}

impl Bucket {
    /// `url` is `s3://bucket/prefix`, and the rest comes from the `AWS_*` variables. Sends no request.
    pub fn from_env(url: &str, runtime: Handle) -> Result<Self> {
        Ok(Self { own: None, ..Self::own(url, runtime, USUAL_PARTS * PART_BYTES)? })
    }

    /// The same, for a server. Its uploads hold about `upload_bytes` together, and those that it leaves can be aborted.
    pub fn own(url: &str, runtime: Handle, upload_bytes: usize) -> Result<Self> {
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
        // Amazon keeps this ending for directory buckets, and the data and the WAL may be in one of each kind.
        let builder = AmazonS3Builder::from_env().with_s3_express(bucket.ends_with("--x-s3"));
        let endpoint = builder.get_config_value(&AmazonS3ConfigKey::S3Endpoint);
        let endpoint = endpoint.or_else(|| builder.get_config_value(&AmazonS3ConfigKey::Endpoint));
        // Few retries here, so that a wrong address shows at once. Logs and flushes go on trying by themselves. The
        // time is longer than a request may take, or one that timed out would never be sent again.
        let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(45), ..RetryConfig::default() };
        let store = builder
            .with_bucket_name(bucket)
            .with_allow_http(endpoint.is_some_and(|endpoint| endpoint.starts_with("http://")))
            .with_retry(retry)
            .with_http_connector(meter::MeteredConnector)
            .build()
            .map_err(|cause| refuse(&cause))?;
        let prefix = Path::parse(prefix).map_err(|cause| refuse(&cause))?;
        let parts = Arc::new(Semaphore::new((upload_bytes / PART_BYTES).max(2)));
        Ok(Self { own: Some(store.clone()), parts, ..Self::new(Arc::new(store), url, prefix, runtime) })
    }

    /// A folder in HDFS, which is only ever someone else's. `HADOOP_CONF_DIR` and Hadoop's other variables apply.
    pub(super) fn on_hdfs(root: &str, folder: &str, runtime: Handle) -> Result<Self> {
        let url = format!("{root}/{folder}");
        let refuse = |why: &dyn std::fmt::Display| Error::CannotStart(format!("cannot use {url}: {why}"));
        let builder = HdfsObjectStoreBuilder::new().with_io_runtime(runtime.clone());
        let builder = if root == "hdfs://" { builder } else { builder.with_url(root) };
        let store = Arc::new(builder.build().map_err(|cause| refuse(&cause))?);
        let prefix = Path::parse(folder).map_err(|cause| refuse(&cause))?;
        Ok(Self::new(store, &url, prefix, runtime))
    }

    fn new(store: Arc<dyn ObjectStore>, url: &str, prefix: Path, runtime: Handle) -> Self {
        let (parts, (reads, writes)) = (Arc::new(Semaphore::new(USUAL_PARTS)), Default::default());
        Self { store, url: url.trim_end_matches('/').into(), prefix, runtime, own: None, parts, reads, writes }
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

    /// Makes the request on the runtime's threads, and returns what waits for it.
    fn begin_get<T, G, F>(&self, name: &str, len: usize, get: G) -> impl FnOnce() -> Result<T> + use<T, G, F>
    where
        T: Send + 'static,
        G: Fn(Arc<dyn ObjectStore>, Path) -> F + Send + Sync + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (store, path, hedge) = (self.store.clone(), self.path(name), self.reads.clone());
        let request = self.runtime.spawn(async move { hedge.run(len, || get(store.clone(), path.clone())).await });
        let (bucket, name) = (self.clone(), name.to_owned());
        move || bucket.run("read", &name, async { request.await? })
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

    fn list_after(&self, folder: &str, name: &str) -> Result<Vec<Entry>> {
        let (path, after) = (self.path(folder), self.path(&format!("{folder}/{name}")));
        let objects: Vec<_> =
            self.run("list", folder, self.store.list_with_offset(Some(&path), &after).try_collect())?;
        let entry = |object: &object_store::ObjectMeta| {
            let name = object.location.filename().filter(|name| object.location == path.clone().join(*name))?;
            Some(Entry { name: name.into(), size_bytes: Some(object.size) })
        };
        Ok(objects.iter().filter_map(entry).collect())
    }

    fn read(&self, name: &str) -> Result<Option<Bytes>> {
        self.begin_get(name, 0, |store, path| async move {
            match store.get(&path).await {
                // A bucket that is gone answers 404 too, and must not pass for a free position in a log.
                Err(cause @ object_store::Error::NotFound { .. }) if !cause.to_string().contains("NoSuchBucket") => {
                    Ok(None)
                }
                found => found?.bytes().await.map(Some),
            }
        })()
    }

    fn create(&self, name: &str, bytes: Bytes) -> Result<bool> {
        let put = || async {
            match self.store.put_opts(&self.path(name), bytes.clone().into(), PutMode::Create.into()).await {
                // `object_store` wraps a 412 in this. It gives the same for a lasting 409, which means only that
                // another request was under way, and not that any object exists.
                Err(object_store::Error::AlreadyExists { source, .. }) if source.is::<object_store::Error>() => {
                    Ok(false)
                }
                put => put.map(|_| true),
            }
        };
        self.run("write", name, self.writes.run(bytes.len(), put))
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
        Ok(Box::new(ObjectUpload::new(self.clone(), name.to_owned())))
    }

    fn abort_uploads(&self, folder: &str, is_abandoned: &dyn Fn(&str) -> bool) -> Result<()> {
        self.abort_noted(folder, is_abandoned)
    }

    fn disk(&self) -> Option<&dyn Disk> {
        None
    }
}

#[derive(Clone)]
struct Object {
    bucket: Bucket,
    name: String,
}

impl ReadAt for Object {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        self.begin_read(offset, len)()
    }

    fn begin_read(&self, offset: u64, len: usize) -> PendingRead {
        let Self { bucket, name } = self.clone();
        let read = bucket.begin_get(&name, len, move |store, path| async move {
            store.get_range(&path, offset..offset + len as u64).await
        });
        Box::new(move || {
            Some(read()?).filter(|bytes| bytes.len() == len).ok_or_else(|| Error::corrupt(name, "it ends too soon"))
        })
    }
}
