//! What clients take for procedures. A change to the schema is one commit, so it is done before its call is answered:
//! a failure is that call's error, and an id is given out only for a success.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use hbase_protos::{self as pb, get_procedure_result_response::State};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::error::Result;

const REMEMBERED_NONCES: usize = 4096;
/// An id is the boot, and a count in this many bits.
const COUNT_BITS: u32 = 32;

/// A group, and a number within it.
type Nonce = (u64, u64);

pub struct Procedures {
    next_id: AtomicU64,
    /// Oldest first.
    by_nonce: Mutex<IndexMap<Nonce, Arc<OnceCell<u64>>>>,
}

impl Procedures {
    pub fn new(boot: u64) -> Self {
        Self { next_id: AtomicU64::new(boot << COUNT_BITS), by_nonce: Mutex::default() }
    }

    /// A call that is sent again waits for the first, and gets its id. Only if that failed is the work done again.
    pub async fn run(&self, nonce: Nonce, work: impl Future<Output = Result<()>>) -> Result<u64> {
        let id = if nonce.1 == 0 { Arc::default() } else { self.id_for(nonce) };
        id.get_or_try_init(async || work.await.map(|()| self.next_id.fetch_add(1, Ordering::Relaxed))).await.copied()
    }

    pub fn result(&self, id: u64) -> pb::GetProcedureResultResponse {
        let was_given = (1 << COUNT_BITS..self.next_id.load(Ordering::Relaxed)).contains(&id);
        let state = if was_given { State::Finished } else { State::NotFound };
        pb::GetProcedureResultResponse { state: state.into(), ..Default::default() }
    }

    fn id_for(&self, nonce: Nonce) -> Arc<OnceCell<u64>> {
        let mut by_nonce = self.by_nonce.lock();
        if by_nonce.len() >= 2 * REMEMBERED_NONCES {
            by_nonce.drain(..REMEMBERED_NONCES);
        }
        by_nonce.entry(nonce).or_default().clone()
    }
}
