//! Loads side by side the blocks that reads would load one after another, each after a round trip to the bucket.
//!
//! It only fills the block cache. Whatever it misses or fails to load, the reads themselves still meet.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Bound,
    sync::Arc,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::Query;
use crate::{
    cell::{Direction, Io},
    env::Env,
    error::Result,
    hfile::{Extent, HFile, Span},
    region::Region,
};

/// Each that needs a part of an index takes a thread.
const PROBES_AT_ONCE: usize = 32;
const LOADS_AT_ONCE: usize = 128;
const BYTES_AT_ONCE: u64 = 12 << 20;

/// Where a read will start in one file.
pub struct Probe {
    file: Arc<HFile>,
    row: Bytes,
    /// Present for a get.
    qualifiers: Option<Vec<Bytes>>,
    /// The low and the high end of a scan that has both.
    span: Option<[Bytes; 2]>,
}

impl Probe {
    fn missing_blocks(&self, io: Io) -> Result<Vec<Extent>> {
        let may_contain = match (&self.qualifiers, &self.span) {
            (Some(qualifiers), _) => self.file.may_contain(&self.row, qualifiers, io)?,
            (None, Some([low, high])) => self.file.may_contain_rows(low, high, io)?,
            (None, None) => true,
        };
        if may_contain { self.file.missing_blocks(&self.row, io) } else { Ok(Vec::new()) }
    }
}

impl Region {
    pub fn probes(&self, query: &Query) -> Vec<Probe> {
        let (start, stop) = (query.start.as_ref().map(|row| &row[..]), query.stop.as_ref().map(|row| &row[..]));
        let is_forward = query.direction == Direction::Forward;
        let span = match (&query.start, &query.stop) {
            (Bound::Included(a) | Bound::Excluded(a), Bound::Included(b) | Bound::Excluded(b)) if a != b => {
                Some([a.min(b).clone(), a.max(b).clone()])
            }
            _ => None,
        };
        let (view, mut probes) = (self.view.load(), Vec::new());
        for family in &query.families {
            let files = view.stores[family.index].files.iter();
            for file in files.filter(|file| file.overlaps(if is_forward { (start, stop) } else { (stop, start) })) {
                let (reference, time_range) = (&file.reference, family.time_range);
                if time_range.starts_after(reference.max_timestamp) || time_range.ends_before(reference.min_timestamp) {
                    continue;
                }
                let row = match &query.start {
                    Bound::Included(row) | Bound::Excluded(row) if reference.contains(row) => row,
                    _ if is_forward => &reference.first_row,
                    _ => &reference.last_row,
                };
                let qualifiers = query.is_single_row().then(|| family.qualifiers.clone());
                probes.push(Probe { file: file.hfile.clone(), row: row.clone(), qualifiers, span: span.clone() });
            }
        }
        probes
    }
}

pub async fn warm_up(env: &Env, probes: Vec<Probe>) {
    let locate = |probe: Probe| async move {
        match probe.missing_blocks(Io::CacheOnly) {
            Ok(blocks) => (blocks, probe.file),
            Err(_) => env.read(move || (probe.missing_blocks(Io::Read).unwrap_or_default(), probe.file)).await,
        }
    };
    let (mut by_file, mut block_count) = (BTreeMap::new(), 0);
    let mut located = stream::iter(probes).map(locate).buffer_unordered(PROBES_AT_ONCE);
    while let Some((blocks, file)) = located.next().await {
        block_count += blocks.len();
        by_file.entry(file.name().to_owned()).or_insert((file, Vec::new())).1.extend(blocks);
    }
    // A lone block is loaded as soon by the read.
    if block_count > 1 {
        env.read(move || load(by_file.into_values().collect())).await;
    }
}

fn load(files: Vec<(Arc<HFile>, Vec<Extent>)>) {
    let (mut under_way, mut under_way_bytes) = (VecDeque::new(), 0);
    for (file, blocks) in &files {
        for span in Span::covering(blocks.clone()) {
            under_way_bytes += span.byte_len();
            under_way.push_back((span.byte_len(), file.begin_load(span)));
            while (under_way.len() > LOADS_AT_ONCE || under_way_bytes > BYTES_AT_ONCE)
                && let Some((bytes, finish)) = under_way.pop_front()
            {
                under_way_bytes -= bytes;
                drop(finish());
            }
        }
    }
    under_way.into_iter().for_each(|(_, finish)| drop(finish()));
}
