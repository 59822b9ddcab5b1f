//! Reads ahead in a bucket's objects, as a kernel does in files.
//!
//! A scanner keeps nothing between its calls, so runs are recognised here, by reads that lie next to each other. The
//! longer a run, the larger its requests, and past [`STREAMING_BYTES`] several are under way before they are needed.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{PendingRead, ReadAt};
use crate::{env::Env, error::Result};

/// An index block or a bloom chunk may lie between neighbouring data blocks.
const MAX_GAP_BYTES: u64 = 72 << 10;
const STREAMING_BYTES: u64 = 512 << 10;
const MAX_PIECE_BYTES: u64 = 4 << 20;
const PIECES_AHEAD: u64 = 4;
const MAX_RUNS: usize = 256;
/// A run that has been idle for this long starts small again, and keeps its pieces only until others need the memory.
const IDLE: Duration = Duration::from_secs(2);

pub struct ReadAhead {
    env: Env,
    budget_bytes: u64,
    /// The latest last.
    runs: Mutex<VecDeque<Run>>,
    next_object: AtomicU64,
}

/// Its ranges count from the end of the object if it is reversed, so that a run always goes up.
struct Run {
    object: u64,
    /// Where in the object it began.
    origin: u64,
    is_reversed: bool,
    latest: Range<u64>,
    /// What `pieces` cover, in order.
    held: Range<u64>,
    pieces: VecDeque<Arc<Piece>>,
    read_bytes: u64,
    read_at: Duration,
}

/// One request.
struct Piece {
    range: Range<u64>,
    bytes: LazyLock<Result<Bytes>, PendingRead>,
}

struct Object {
    id: u64,
    size_bytes: u64,
    source: Arc<dyn ReadAt>,
    shared: Arc<ReadAhead>,
}

impl ReadAhead {
    pub fn new(env: Env, budget_bytes: usize) -> Arc<Self> {
        Arc::new(Self { env, budget_bytes: budget_bytes as u64, runs: Mutex::default(), next_object: 0.into() })
    }

    /// The source must begin a read without waiting.
    pub fn around(self: &Arc<Self>, source: Arc<dyn ReadAt>, size_bytes: u64) -> Arc<dyn ReadAt> {
        let id = self.next_object.fetch_add(1, Ordering::Relaxed);
        Arc::new(Object { id, size_bytes, source, shared: self.clone() })
    }

    /// Lone reads are many, and must not push out the runs that hold pieces.
    fn trim(&self, runs: &mut VecDeque<Run>) {
        let mut held_bytes: u64 = runs.iter().map(|run| len(&run.held)).sum();
        while held_bytes > self.budget_bytes
            && let Some(oldest) = runs.pop_front()
        {
            held_bytes -= len(&oldest.held);
        }
        if runs.len() > MAX_RUNS {
            runs.remove(runs.iter().take(MAX_RUNS / 2).position(|run| run.pieces.is_empty()).unwrap_or(0));
        }
    }
}

impl Object {
    /// The pieces that cover `wanted`, in order. None if it starts a run.
    fn plan(&self, wanted: &Range<u64>) -> Vec<Arc<Piece>> {
        let (now, mut runs) = (self.shared.env.uptime(), self.shared.runs.lock());
        let distance = |run: &Run| {
            let (wanted, end) = (self.as_seen_by(run, wanted), run.latest.end.max(run.held.end));
            // Only a run that has yet to show its direction is joined from behind.
            let is_behind = match run.pieces.is_empty() {
                true => wanted.end + MAX_GAP_BYTES < run.latest.start,
                false => wanted.start < run.held.start,
            };
            let is_near = !is_behind && wanted.start <= end + MAX_GAP_BYTES;
            is_near.then(|| wanted.start.abs_diff(run.latest.end))
        };
        let own = runs.iter().zip(0..).filter(|(run, _)| run.object == self.id);
        let nearest = own.filter_map(|(run, index)| Some((distance(run)?, index))).min();
        let mut needed = Vec::new();
        let run = match nearest.and_then(|(_, index)| runs.remove(index)) {
            None => Run::starting(self.id, wanted.clone()),
            Some(mut run) => {
                if now >= run.read_at + IDLE {
                    run.read_bytes = 0;
                }
                let streams =
                    runs.iter().filter(|run| run.read_bytes >= STREAMING_BYTES && now < run.read_at + IDLE).count();
                self.extend(&mut run, wanted, self.shared.budget_bytes / (streams as u64 + 1));
                let overlaps = |piece: &&Arc<Piece>| piece.range.start < wanted.end && wanted.start < piece.range.end;
                needed.extend(run.pieces.iter().filter(overlaps).cloned());
                needed.sort_by_key(|piece| piece.range.start);
                run
            }
        };
        runs.push_back(Run { read_at: now, ..run });
        self.shared.trim(&mut runs);
        needed
    }

    fn extend(&self, run: &mut Run, wanted: &Range<u64>, share_bytes: u64) {
        if run.is_reversed != (wanted.start < run.origin) {
            let latest = self.mirrored(&run.latest);
            *run = Run { is_reversed: !run.is_reversed, origin: run.origin, ..Run::starting(run.object, latest) };
        }
        let wanted = self.as_seen_by(run, wanted);
        if !(run.held.start..=run.held.end).contains(&wanted.start) {
            (run.held, run.pieces) = (wanted.start..wanted.start, VecDeque::new());
        }
        // One look ahead, as for an index block, leaves nothing behind.
        let passed = wanted.start.min(run.latest.start);
        while let Some(piece) = run.pieces.pop_front_if(|piece| run.held.start + len(&piece.range) <= passed) {
            run.held.start += len(&piece.range);
        }
        run.read_bytes += len(&wanted);
        // Two more are held behind the reader.
        let piece_bytes = (2 * run.read_bytes).min(MAX_PIECE_BYTES).min(share_bytes / (PIECES_AHEAD + 2));
        if run.held.end < wanted.end {
            self.add_piece(run, piece_bytes.max(wanted.end - run.held.end));
        }
        if run.read_bytes >= STREAMING_BYTES && piece_bytes >= len(&wanted) {
            while run.held.end < self.size_bytes.min(wanted.end + (PIECES_AHEAD - 1) * piece_bytes) {
                self.add_piece(run, piece_bytes);
            }
        }
        run.latest = wanted;
    }

    fn add_piece(&self, run: &mut Run, bytes: u64) {
        let range = run.held.end..self.size_bytes.min(run.held.end + bytes);
        run.held.end = range.end;
        let range = self.as_seen_by(run, &range);
        let bytes = LazyLock::new(self.source.begin_read(range.start, len(&range) as usize));
        run.pieces.push_back(Arc::new(Piece { range, bytes }));
    }

    /// And back again.
    fn as_seen_by(&self, run: &Run, range: &Range<u64>) -> Range<u64> {
        if run.is_reversed { self.mirrored(range) } else { range.clone() }
    }

    fn mirrored(&self, range: &Range<u64>) -> Range<u64> {
        self.size_bytes - range.end..self.size_bytes - range.start
    }

    fn forget(&self) {
        self.shared.runs.lock().retain(|run| run.object != self.id);
    }
}

impl ReadAt for Object {
    fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let wanted = offset..offset.saturating_add(len as u64);
        let pieces = if wanted.end <= self.size_bytes && len > 0 { self.plan(&wanted) } else { Vec::new() };
        let part = |piece: &Arc<Piece>| {
            let within = |at: u64| (at.clamp(piece.range.start, piece.range.end) - piece.range.start) as usize;
            Some(piece.bytes.as_ref().ok()?.slice(within(wanted.start)..within(wanted.end)))
        };
        match pieces.iter().map(part).collect::<Option<Vec<_>>>().as_deref() {
            Some([]) => self.source.read_at(offset, len),
            Some([whole]) => Ok(whole.clone()),
            Some(parts) => Ok(parts.concat().into()),
            // The failure may be old, or be of other bytes.
            None => {
                self.forget();
                self.source.read_at(offset, len)
            }
        }
    }

    /// Its caller knows what else it needs.
    fn begin_read(&self, offset: u64, len: usize) -> PendingRead {
        self.source.begin_read(offset, len)
    }

    fn distrust(&self, _: u64, _: u64) -> bool {
        self.forget();
        true
    }

    fn stride_bytes(&self) -> u64 {
        0
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        self.forget();
    }
}

impl Run {
    fn starting(object: u64, read: Range<u64>) -> Self {
        let (origin, held, read_bytes) = (read.start, read.end..read.end, len(&read));
        let (is_reversed, pieces, read_at) = Default::default();
        Self { object, origin, is_reversed, latest: read, held, pieces, read_bytes, read_at }
    }
}

fn len(range: &Range<u64>) -> u64 {
    range.end - range.start
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{env::simulated::run, storage::simulated::Counted};

    const BLOCK: usize = 64 << 10;

    /// Reads these blocks, each a little past its ends, and says how many requests and blocks that took.
    fn cost(budget_bytes: usize, blocks: impl IntoIterator<Item = usize>) -> (usize, usize) {
        run(1, async |env| {
            let (source, shared) = (Counted::noise(512 * BLOCK), ReadAhead::new(env.clone(), budget_bytes));
            let object = shared.around(source.clone(), source.bytes.len() as u64);
            for block in blocks {
                let range = (block * BLOCK).saturating_sub(9)..source.bytes.len().min((block + 1) * BLOCK + 9);
                assert!(object.read_at(range.start as u64, range.len()).unwrap() == source.bytes[range], "{block}");
                assert!(shared.runs.lock().iter().map(|run| len(&run.held)).sum::<u64>() <= budget_bytes as u64);
                env.sleep(Duration::from_millis(1)).await;
            }
            drop(object);
            assert!(shared.runs.lock().is_empty());
            (source.reads(), source.read_bytes() / BLOCK)
        })
    }

    #[test]
    fn a_run_in_either_direction_takes_few_requests_and_a_lone_read_takes_only_itself() {
        for (requests, blocks) in [cost(64 << 20, 0..512), cost(64 << 20, (0..512).rev())] {
            assert!(requests <= 16 && blocks <= 514, "{requests} {blocks}");
        }
        let (_, blocks) = cost(8 << 20, (0..300).chain((0..300).rev()));
        assert!(blocks < 750, "{blocks}");
        assert_eq!(cost(64 << 20, (0..50).map(|block| block * 10)), (50, 50));
        let (requests, _) = cost(64 << 20, (0..256).flat_map(|block| [block, 511 - block]));
        assert!(requests <= 40, "{requests}");
    }

    #[test]
    fn any_order_of_reads_gets_the_right_bytes_within_any_budget() {
        for (seed, budget_bytes) in [0, 100 << 10, 1 << 20, 8 << 20].into_iter().enumerate() {
            let (mut random, mut block) = (fastrand::Rng::with_seed(seed as u64), 0usize);
            let wander = |_| {
                block =
                    if random.u8(..30) == 0 { random.usize(..512) } else { (block + 511 + random.usize(..4)) % 512 };
                block
            };
            assert!(cost(budget_bytes, (0..600).map(wander)).0 > 0);
        }
    }
}
