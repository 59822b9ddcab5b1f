//! Streams an object into a bucket: one PUT if it is no larger than a part, or else a multipart upload.
//!
//! The parts of an unfinished upload are billed until it is aborted, and not every store can list uploads by prefix.
//! So a server notes each of its own in an object, which the next start finds:
//!
//! ```text
//! uploads/<the object's name>    the upload's id
//! ```

use std::{collections::VecDeque, sync::Arc, time::Duration};

use async_trait::async_trait;
use object_store::{
    MultipartId, MultipartUpload, ObjectStoreExt, PutPayload, PutResult, UploadPart,
    aws::AmazonS3,
    multipart::{MultipartStore, PartId},
    path::Path,
};
use parking_lot::Mutex;
use tokio::{sync::OwnedSemaphorePermit, task::JoinHandle};

use super::Bucket;
use crate::{
    error::{Error, Result},
    storage::{Storage, Upload},
};

const NOTES_FOLDER: &str = "uploads";
/// S3 wants at least 5 MiB in each part but the last.
pub const PART_BYTES: usize = 8 << 20;
const MAX_PARTS: usize = 10_000;
const PARTS_IN_FLIGHT: usize = 4;
/// A part that fails would cost all the others, so it outlasts more than `object_store`'s own retries do.
const PART_PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(10)];
/// A part no larger than this needs no share of the memory for uploads.
const SMALL_PART_BYTES: usize = 1 << 20;

/// Some stores want parts of one size, so they grow only once an object has passed 39 GiB. It can then reach 523 GiB.
fn part_bytes(number: usize) -> usize {
    PART_BYTES << (number / 1000).saturating_sub(4)
}

pub struct ObjectUpload {
    bucket: Bucket,
    name: String,
    part: Vec<u8>,
    /// The open part's share of memory. An upload waits for one only while its other parts are on their way.
    room: Option<OwnedSemaphorePermit>,
    parts_begun: usize,
    in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
    multipart: Option<Box<dyn MultipartUpload>>,
}

impl ObjectUpload {
    pub fn new(bucket: Bucket, name: String) -> Self {
        let (part, room, parts_begun, in_flight, multipart) = Default::default();
        Self { bucket, name, part, room, parts_begun, in_flight, multipart }
    }

    fn send_part(&mut self) -> Result<()> {
        if self.parts_begun == MAX_PARTS {
            return Err(Error::storage("write", &self.name, "it is larger than 523 GiB"));
        }
        self.wait_until_in_flight(PARTS_IN_FLIGHT - 1)?;
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => none.insert(self.bucket.run("write", &self.name, self.bucket.begin_multipart(&self.name))?),
        };
        let (sent, room) = (multipart.put_part(std::mem::take(&mut self.part).into()), self.room.take());
        // Signing a part takes milliseconds, for which no connection's task should wait.
        let runtime = self.bucket.runtime.clone();
        self.in_flight.push_back(self.bucket.runtime.spawn_blocking(move || {
            let _room = room;
            runtime.block_on(sent)
        }));
        self.parts_begun += 1;
        Ok(())
    }

    fn wait_until_in_flight(&mut self, parts: usize) -> Result<()> {
        let mut oldest = self.in_flight.drain(..self.in_flight.len().saturating_sub(parts));
        oldest.try_for_each(|part| self.bucket.run("write", &self.name, async { part.await? }))
    }
}

impl Upload for ObjectUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            if self.part.len() == part_bytes(self.parts_begun) {
                self.send_part()?;
            }
            let (spare, fitting);
            spare = part_bytes(self.parts_begun) - self.part.len();
            (fitting, bytes) = bytes.split_at(spare.min(bytes.len()));
            if self.room.is_none() && self.part.len() + fitting.len() > SMALL_PART_BYTES {
                self.room = self.bucket.runtime.block_on(self.bucket.parts.clone().acquire_owned()).ok();
                self.part.reserve_exact(spare);
            }
            self.part.extend_from_slice(fitting);
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if self.multipart.is_none() {
            return self.bucket.replace(&self.name, std::mem::take(&mut self.part).into());
        }
        self.send_part()?;
        self.wait_until_in_flight(0)?;
        let multipart = self.multipart.as_mut().expect("a part was sent");
        self.bucket.run("write", &self.name, multipart.complete())?;
        self.multipart = None;
        Ok(())
    }
}

impl Drop for ObjectUpload {
    fn drop(&mut self) {
        let Some(mut multipart) = self.multipart.take() else { return };
        let in_flight = std::mem::take(&mut self.in_flight);
        self.bucket.runtime.spawn(async move {
            // A part that lands after the abort may stay.
            for part in in_flight {
                drop(part.await);
            }
            multipart.abort().await
        });
    }
}

impl Bucket {
    async fn begin_multipart(&self, name: &str) -> object_store::Result<Box<dyn MultipartUpload>> {
        let Some(s3) = &self.own else { return self.store.put_multipart(&self.path(name)).await };
        let upload = self.noted(s3, name, s3.create_multipart(&self.path(name)).await?);
        // Should this fail, the upload has no part to pay for.
        s3.put(&upload.note, upload.id.clone().into()).await?;
        Ok(Box::new(upload))
    }

    pub(super) fn abort_noted(&self, folder: &str, is_abandoned: &dyn Fn(&str) -> bool) -> Result<()> {
        let Some(s3) = &self.own else { return Ok(()) };
        for note in self.list(&format!("{NOTES_FOLDER}/{folder}"))?.iter().filter(|note| is_abandoned(&note.name)) {
            let name = format!("{folder}/{}", note.name);
            if let Some(id) = self.read(&format!("{NOTES_FOLDER}/{name}"))? {
                let mut upload = self.noted(s3, &name, String::from_utf8_lossy(&id).into_owned());
                self.run("abort the upload of", &name, upload.abort())?;
            }
        }
        Ok(())
    }

    fn noted(&self, s3: &AmazonS3, name: &str, id: MultipartId) -> Noted {
        let (path, note) = (self.path(name), self.path(&format!("{NOTES_FOLDER}/{name}")));
        Noted { s3: s3.clone(), path, note, id, parts: Arc::default() }
    }
}

/// A multipart upload that has a note.
#[derive(Clone, Debug)]
struct Noted {
    s3: AmazonS3,
    path: Path,
    note: Path,
    id: MultipartId,
    /// `None` for those under way.
    parts: Arc<Mutex<Vec<Option<PartId>>>>,
}

#[async_trait]
impl MultipartUpload for Noted {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (Self { s3, path, id, parts, .. }, number) = (self.clone(), self.parts.lock().len());
        parts.lock().push(None);
        Box::pin(async move {
            let mut sent = s3.put_part(&path, &id, number, data.clone()).await;
            for pause in PART_PAUSES {
                if matches!(sent, Err(object_store::Error::Generic { .. })) {
                    tokio::time::sleep(pause).await;
                    sent = s3.put_part(&path, &id, number, data.clone()).await;
                }
            }
            parts.lock()[number] = Some(sent?);
            Ok(())
        })
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        let parts = self.parts.lock().drain(..).map(|part| part.expect("every part has been waited for")).collect();
        let completed = self.s3.complete_multipart(&self.path, &self.id, parts).await?;
        // A note that stays costs the next start one request.
        drop(self.s3.delete(&self.note).await);
        Ok(completed)
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        match self.s3.abort_multipart(&self.path, &self.id).await {
            // It had been completed, or aborted.
            Ok(()) | Err(object_store::Error::NotFound { .. }) => self.s3.delete(&self.note).await,
            failure => failure,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_of_one_size_until_39_gib_and_reach_523() {
        let gib = |parts: usize| (0..parts).map(part_bytes).sum::<usize>() >> 30;
        assert_eq!((part_bytes(4999), gib(5000), gib(MAX_PARTS)), (PART_BYTES, 39, 523));
    }
}
