//! Storage that each format's first release wrote. These files must never be written again.

use std::{fs, path::Path};

use super::{layouts::scan_table, *};
use crate::region::NonceFile;

fn copy_into(storage: &Simulated, root: &Path, folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            copy_into(storage, root, &path);
        } else {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            assert_eq!(storage.replace(name, fs::read(&path).unwrap().into()), Ok(()));
        }
    }
}

pub fn fixture(name: &str, medium: Medium) -> Simulated {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/node/tests/testdata").join(name);
    let storage = Simulated::new(medium, 1);
    copy_into(&storage, &root, &root);
    storage
}

/// A checkpoint, later edits, two regions' HFiles, a nonce file, and the WAL of a server that was killed.
#[test]
fn format_1_opens_whole() {
    let storage = fixture("format-1", Medium::Disk);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        let query = || Query { max_versions: 2, ..everything() };
        assert!(node.namespace("shop").is_ok());
        assert_eq!(scan(&region_of(&node, "a"), query()), ["a f:q=logged", "a f:q=flushed"]);
        assert_eq!(scan(&region_of(&node, "x"), query()), [r"x g:n=\x00\x00\x00\x00\x00\x00\x00\x07", "z g:q=expires"]);
        let nonce_files: Vec<_> =
            node.catalog.state().regions().flat_map(|region| region.flushed.nonce_files.clone()).collect();
        let read = |file: &NonceFile| file.visit(&file.fetch(&storage)?, |_| ());
        assert_eq!(nonce_files.iter().map(read).collect::<Vec<_>>(), [Ok(())]);
    });
}

/// Each later kind of edit, in a checkpoint and again in the log after it.
#[test]
fn format_1_with_splits_snapshots_and_loads_opens_whole() {
    run(1, async |env| {
        let node = start(&env, &fixture("format-1-reshaped", Medium::Disk)).await;
        assert!(!node.catalog.state().is_on(Switch::Merge) && !node.catalog.state().is_on(Switch::Normalizer));
        let closed = node.catalog.state().regions().find(|region| region.is_unassigned).unwrap().info.clone();
        assert_eq!(node.assign_region(closed.name()).await, Ok(true));
        assert_eq!(node.regions()[0].table.families[0].max_versions, 2);
        assert_eq!(scan_table(&node, &name()), ["a f:q=loaded", "b f:q=flushed", "x f:q=flushed", "z f:q=logged"]);
        for (snapshot, first) in [("early", "a f:q=flushed"), ("late", "a f:q=loaded")] {
            let clone = TableName::parse(snapshot).unwrap();
            node.restore_snapshot(snapshot, &clone, |_, _| Ok(vec![])).await.unwrap();
            assert_eq!(scan_table(&node, &clone), [first, "b f:q=flushed", "x f:q=flushed"]);
        }
    });
}

/// One frame in each object, the markers of a takeover, and the WALs of two killed servers in a bucket of their own.
#[test]
fn format_1_in_buckets_opens_whole() {
    run(1, async |env| {
        let [data, wal] =
            ["data", "wal"].map(|part| Arc::new(fixture(&format!("format-1-buckets/{part}"), Medium::Bucket)));
        let refusal = Node::start(env.clone(), data.clone(), options()).await.err().unwrap().to_string();
        assert!(refusal.contains("host:1 ran with --wal simulated"), "{refusal}");
        let node = Node::start(env, data, NodeOptions { wal: Some(wal), ..options() }).await.unwrap();
        assert_eq!(scan_table(&node, &name()), ["a f:q=flushed", "b f:q=first", "c f:q=second"]);
    });
}

/// Members in a checkpoint, a burial and an assignment after it, and a region that needs a younger node's WAL first.
#[test]
fn format_1_of_a_cluster_opens_whole() {
    run(1, async |env| {
        super::cluster::assert_holds_three_rows(&env, &fixture("format-1-cluster", Medium::Bucket)).await
    });
}
