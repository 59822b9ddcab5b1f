//! Loads side by side the blocks that reads would load one after another, each after a round trip to the bucket.
//!
//! It only fills the block cache. Whatever it misses or fails to load, the reads themselves still meet.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use bytes::Bytes;
use futures_util::future::join_all;

use super::Query;
use crate::{
    cell::{Direction, Io},
    env::Env,
    hfile::{HFile, Span},
    region::Region,
};

/// Where a read will start in one file.
pub struct Probe {
    file: Arc<HFile>,
    row: Bytes,
    /// Present for a get.
    qualifiers: Option<Vec<Bytes>>,
}

impl Region {
    pub fn probes(&self, query: &Query) -> Vec<Probe> {
        let (start, stop) = (query.start.as_ref().map(|row| &row[..]), query.stop.as_ref().map(|row| &row[..]));
        let is_forward = query.direction == Direction::Forward;
        let (view, mut probes) = (self.view.load(), Vec::new());
        for family in &query.families {
            let files = view.stores[family.index].files.iter();
            for file in files.filter(|file| file.overlaps(if is_forward { (start, stop) } else { (stop, start) })) {
                let reference = &file.reference;
                let row = match &query.start {
                    Bound::Included(row) | Bound::Excluded(row) if reference.contains(row) => row,
                    _ if is_forward => &reference.first_row,
                    _ => &reference.last_row,
                };
                let qualifiers = query.is_single_row().then(|| family.qualifiers.clone());
                probes.push(Probe { file: file.hfile.clone(), row: row.clone(), qualifiers });
            }
        }
        probes
    }
}

pub async fn warm_up(env: &Env, probes: Vec<Probe>) {
    let locate = |probe: Probe| async move {
        let missing = |probe: &Probe, io| probe.file.missing_blocks(&probe.row, probe.qualifiers.as_deref(), io);
        match missing(&probe, Io::CacheOnly) {
            Ok(blocks) => (blocks, probe.file),
            Err(_) => env.read(move || (missing(&probe, Io::Read).unwrap_or_default(), probe.file)).await,
        }
    };
    let (mut by_file, mut block_count) = (BTreeMap::new(), 0);
    for (blocks, file) in join_all(probes.into_iter().map(locate)).await {
        block_count += blocks.len();
        by_file.entry(file.name().to_owned()).or_insert((file, Vec::new())).1.extend(blocks);
    }
    // A lone block is loaded as soon by the read.
    if block_count > 1 {
        let mut loads = Vec::new();
        for (file, blocks) in by_file.into_values() {
            for (span, file) in Span::covering(blocks).into_iter().zip(std::iter::repeat(file)) {
                loads.push(env.read(move || drop(file.load(&span))));
            }
        }
        join_all(loads).await;
    }
}
