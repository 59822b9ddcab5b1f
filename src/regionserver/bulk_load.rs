//! The three calls of a bulk load. HBase's token names a folder to stage files in. We copy them straight into place,
//! and use it only to recognise a call that is sent again.

use std::sync::Arc;

use bytes::Bytes;
use hbase_protos as pb;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::RegionServer;
use crate::{
    error::{Error, Result},
    region::ForeignFile,
    rpc::{Call, Reply},
};

const MOST_FILES: usize = 10_000;
const REMEMBERED_LOADS: usize = 4096;

/// A copy can outlast the client's patience. Its next try then waits for the first, and starts no other.
#[derive(Default)]
pub struct Loads(Mutex<IndexMap<[u8; 16], Arc<OnceCell<bool>>>>);

impl Loads {
    fn outcome_of(&self, request: &[u8]) -> Arc<OnceCell<bool>> {
        let mut loads = self.0.lock();
        if loads.len() >= 2 * REMEMBERED_LOADS {
            loads.drain(..REMEMBERED_LOADS);
        }
        loads.entry(<md5::Md5 as md5::Digest>::digest(request).into()).or_default().clone()
    }
}

/// Ours are the only tokens known to be used for one run alone.
const TOKEN_PREFIX: &str = "/grampus-bulk-load/";

impl RegionServer {
    pub(super) async fn serve_bulk_load(&self, call: &Call) -> Result<Reply> {
        Ok(match &*call.method {
            "PrepareBulkLoad" => {
                let request: pb::PrepareBulkLoadRequest = call.decode()?;
                request.region.iter().try_for_each(|region| self.node.region(&region.value).map(drop))?;
                let bulk_token = format!("{TOKEN_PREFIX}{:016x}", self.node.env().random());
                Reply::new(&pb::PrepareBulkLoadResponse { bulk_token })
            }
            "CleanupBulkLoad" => Reply::new(&pb::CleanupBulkLoadResponse {}),
            _ => {
                let request: pb::BulkLoadHFileRequest = call.decode()?;
                let outcome = match request.bulk_token().starts_with(TOKEN_PREFIX) {
                    true => self.loads.outcome_of(&prost::Message::encode_to_vec(&request)),
                    false => Arc::default(),
                };
                let loaded = *outcome.get_or_try_init(|| self.bulk_load(request)).await?;
                Reply::new(&pb::BulkLoadHFileResponse { loaded })
            }
        })
    }

    async fn bulk_load(&self, request: pb::BulkLoadHFileRequest) -> Result<bool> {
        let (node, region) = (self.node.clone(), self.node.region(&request.region.value)?);
        // Replication has brought our own load back.
        if request.cluster_ids.contains(&node.cluster_id()) {
            return Ok(true);
        }
        if request.family_path.len() > MOST_FILES {
            return Err(Error::Invalid(format!("One call may load at most {MOST_FILES} files")));
        }
        let is_newest = request.assign_seq_num() || request.bulk_token.is_some();
        let open = move |file: pb::bulk_load_h_file_request::FamilyPath| {
            let location = node.external_roots.check(&file.path, &*node.host.storage)?;
            let (source, size_bytes) = location.open_file()?;
            Ok((file.family, ForeignFile { name: location.to_string(), size_bytes, source }))
        };
        let open_all = move || request.family_path.into_iter().map(open).collect::<Result<Vec<(Bytes, _)>>>();
        let files = self.node.env().scan(open_all).await?;
        self.quotas.check_load(&region.info.table, files.iter().map(|(_, file)| file.size_bytes).sum()).await?;
        self.node.bulk_load(&region, files, is_newest).await
    }
}
