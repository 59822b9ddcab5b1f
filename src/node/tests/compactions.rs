//! What compactions keep, and when they run.

use super::*;
use crate::{env::simulated::skip, region::CompactionState};

pub const HELD_BACK: (&str, &str) = ("hbase.hstore.compaction.min", "1000");

pub async fn compact(node: &Node, region: &Arc<Region>, is_major: bool) {
    node.request_compaction(region, None, is_major).unwrap();
    while region.compaction_state() != CompactionState::default() {
        node.env().sleep(Duration::from_millis(1)).await;
    }
}

/// And a few minutes.
async fn wait_days(node: &Node, days: u64) {
    node.env().sleep(Duration::from_secs(60)).await;
    skip(Duration::from_secs(days * 24 * 3600));
    node.env().sleep(Duration::from_secs(120)).await;
}

fn raw(region: &Arc<Region>) -> Vec<String> {
    scan(region, Query { is_raw: true, max_versions: u32::MAX, ..everything() })
}

async fn flush_each(node: &Node, region: &Arc<Region>, mutations: impl IntoIterator<Item = Mutation>) {
    for mutation in mutations {
        write_each(region, [mutation]).await;
        node.flush_region(region).await.unwrap();
    }
}

async fn write_rows(region: &Arc<Region>, mutations: impl Iterator<Item = Mutation>) {
    region.write(Write { mutations: mutations.collect(), ..Write::default() }).await.unwrap();
}

/// Two megabytes.
fn rows() -> impl Iterator<Item = Mutation> {
    (0..2000).map(|row| put(&format!("{row:04}"), "f:q", LATEST, &"v".repeat(1000)))
}

#[test]
fn a_request_shows_at_once_and_drops_markers_with_what_they_hide() {
    with_region(&[HELD_BACK], async |node, region| {
        let marker = delete("b", "f:", Kind::DeleteFamily, 5);
        flush_each(node, region, [put("a", "f:q", 1, "1"), put("a", "f:q", 2, "2"), put("b", "f:q", 1, "1"), marker])
            .await;
        wait_days(node, 0).await;
        assert_eq!(
            (region.file_totals().0, crate::region::Reference::last_major_compaction(&region.references())),
            (4, 0)
        );
        node.request_compaction(region, None, true).unwrap();
        assert_eq!(region.compaction_state(), CompactionState { is_minor: false, is_major: true });
        compact(node, region, true).await;
        assert_eq!(raw(region), ["a f:q=2"]);
        assert!(crate::region::Reference::last_major_compaction(&region.references()) > 0);
    });
}

#[test]
fn an_unasked_compaction_keeps_a_marker_for_a_week_from_its_write_whatever_its_timestamp() {
    with_region(&[], async |node, region| {
        let marker = delete("a", "f:q", Kind::DeleteColumn, 5);
        flush_each(node, region, [put("a", "f:q", 1, "1"), marker, put("a", "f:r", 1, "1")]).await;
        wait_days(node, 6).await;
        assert_eq!((region.file_totals().0, raw(region)), (1, vec!["a f:q=".into(), "a f:r=1".into()]));
        flush_each(node, region, [put("a", "f:q", 2, "late")]).await;
        assert_eq!(scan(region, everything()), ["a f:r=1"]);
        wait_days(node, 5).await;
        assert_eq!(raw(region), ["a f:r=1"]);
    });
}

#[test]
fn time_to_purge_deletes_holds_against_a_request() {
    with_region(&[("hbase.hstore.time.to.purge.deletes", "5000")], async |node, region| {
        flush_each(node, region, [delete("a", "f:q", Kind::DeleteColumn, LATEST)]).await;
        compact(node, region, true).await;
        assert_eq!(raw(region), ["a f:q="]);
        node.env().sleep(Duration::from_secs(6)).await;
        compact(node, region, true).await;
        assert_eq!(region.file_totals(), (0, 0));
    });
}

#[test]
fn an_open_scanner_sees_what_it_saw_through_a_compaction() {
    with_region(&[], async |node, region| {
        flush_each(node, region, ["a", "b", "c"].map(|row| put(row, "f:q", 1, "old"))).await;
        let mut scanner = Scanner::open(region.clone(), everything()).unwrap();
        assert_eq!(read_on(&mut scanner, 1, 9).unwrap(), ["a f:q=old"]);
        flush_each(node, region, [put("b", "f:q", 2, "new"), delete("c", "f:", Kind::DeleteFamily, 2)]).await;
        compact(node, region, true).await;
        assert_eq!(read_on(&mut scanner, 9, 9).unwrap(), ["b f:q=old", "c f:q=old"]);
        drop(scanner);
        compact(node, region, true).await;
        assert_eq!(raw(region), ["a f:q=old", "b f:q=new"]);
    });
}

#[test]
fn dead_bytes_come_back_unasked_within_two_minutes() {
    let deletes = || rows().enumerate().filter(|(row, _)| row % 10 > 0).map(|(_, put)| put.row);
    let deletes = || deletes().map(|row| delete(&Escaped(&row).to_string(), "f:", Kind::DeleteFamily, LATEST));
    for (cause, rows_left) in
        [("deletes", 200), ("TTL", 0), ("cell TTL", 0), ("new versions", 2000), ("write order", 200)]
    {
        for is_flushed in [false, true] {
            let settings: &[_] = match cause {
                "TTL" => &[("TTL", "10")],
                "write order" => &[("NEW_VERSION_BEHAVIOR", "true")],
                _ => &[],
            };
            with_region(settings, async |node, region| {
                write_rows(
                    region,
                    rows().map(|put| Mutation { ttl_ms: (cause == "cell TTL").then_some(10_000), ..put }),
                )
                .await;
                if is_flushed || cause == "new versions" {
                    node.flush_region(region).await.unwrap();
                }
                node.env().sleep(Duration::from_secs(1)).await;
                match cause {
                    "deletes" | "write order" => write_rows(region, deletes()).await,
                    "new versions" => {
                        write_rows(region, (0..2000).map(|row| put(&format!("{row:04}"), "f:q", LATEST, ""))).await
                    }
                    _ => {}
                }
                node.env().sleep(Duration::from_secs(120)).await;
                let storage = &node.host.storage;
                let wal = storage.list("wal").unwrap().into_iter().map(|boot| format!("wal/{}", boot.name));
                let listed = wal.chain(["data".into()]).flat_map(|folder| storage.list(&folder).unwrap());
                let stored: u64 = listed.filter_map(|entry| entry.size_bytes).sum();
                // A WAL's segment starts with 256 KiB of zeros.
                assert!(stored < 850_000, "{cause}, {is_flushed}: {stored}");
                assert_eq!(scan(region, everything()).len(), rows_left, "{cause}");
            });
        }
    }
}

#[test]
fn what_was_kept_for_a_scanner_goes_when_it_ends() {
    with_region(&[], async |node, region| {
        write_rows(region, rows()).await;
        let scanner = Scanner::open(region.clone(), everything()).unwrap();
        write_rows(region, (0..2000).map(|row| put(&format!("{row:04}"), "f:q", LATEST, ""))).await;
        node.flush_region(region).await.unwrap();
        wait_days(node, 0).await;
        assert!(region.file_totals().1 > 2_000_000);
        drop(scanner);
        wait_days(node, 0).await;
        assert!(region.file_totals().1 < 200_000);
    });
}

#[test]
fn a_compaction_has_its_own_codec_and_is_tried_again_if_storage_fails() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[("COMPRESSION_COMPACT_MAJOR", "LZ4")]), vec![]).await.unwrap();
        let region = &node.regions()[0];
        write_rows(region, rows()).await;
        node.flush_region(region).await.unwrap();
        wait_days(&node, 0).await;
        storage.fail_after(0);
        node.request_compaction(region, None, true).unwrap();
        env.sleep(Duration::from_secs(3)).await;
        assert!(region.compaction_state().is_major && region.file_totals().1 > 2_000_000);
        storage.fail_after(u64::MAX);
        wait_days(&node, 0).await;
        assert!(region.file_totals().1 < 200_000);
    });
}

#[test]
fn live_files_and_those_held_back_are_left_alone() {
    for (settings, ttl_ms) in [(&[][..], None), (&[HELD_BACK][..], Some(1000))] {
        with_region(settings, async |node, region| {
            for family in ["f:q", "f:r"] {
                let put = |row| Mutation { ttl_ms, ..put(&format!("{row:04}"), family, LATEST, &"v".repeat(100)) };
                write_rows(region, (0..2000).map(put)).await;
                node.flush_region(region).await.unwrap();
            }
            let files = region.references();
            wait_days(node, 0).await;
            assert_eq!((files.len(), region.references()), (2, files));
        });
    }
}

#[test]
fn a_damaged_file_keeps_no_other_from_being_compacted() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let region = &node.regions()[0];
        flush_each(&node, region, [put("a", "f:q", 1, "v")]).await;
        storage.damage(&region.references()[0].name, 40);
        flush_each(&node, region, ["b", "c", "d", "e"].map(|row| put(row, "f:q", 1, "v"))).await;
        env.sleep(Duration::from_secs(60)).await;
        assert_eq!(region.file_totals().0, 2);
        assert_eq!(scan(region, Query { start: Bound::Included("b".into()), ..everything() }).len(), 4);
    });
}

#[test]
fn the_cache_has_the_memory_that_memstores_do_not_and_outlasts_a_scan() {
    run(1, async |env| {
        let (storage, memory) = (Arc::new(Simulated::new(Medium::Disk, 1)), Memory { total_bytes: 8 << 20 });
        let node = Node::start(env.clone(), storage, NodeOptions { memory, ..options() }).await.unwrap();
        node.create_table(&table(&[("BLOCKSIZE", "16384")]), vec![]).await.unwrap();
        let (region, host, value) = (&node.regions()[0], &node.host, "v".repeat(16 << 10));
        let rows = |range: std::ops::Range<u32>| range.map(|row| put(&format!("{row:04}"), "f:q", 1, &value));
        write_each(region, rows(0..1000)).await;
        node.flush_region(region).await.unwrap();
        env.sleep(Duration::from_secs(120)).await;
        let get = |row: u32, mut pace| {
            let query = Query::row(format!("{row:04}").into(), everything().families);
            region.get(query, &mut Output::default(), &mut pace)
        };
        (0..40).for_each(|turn| assert_eq!(get(turn % 20 * 50, Pace::patient()), Ok(1)));
        (0..1000).for_each(|row| assert_eq!(get(row, Pace::patient()), Ok(1)));
        (0..20).for_each(|row| assert_eq!(get(row * 50, Pace::inline()), Ok(1)));
        assert!(host.cache.used_bytes() as usize > memory.total_bytes / 10 * 6);
        for put in rows(1000..1140) {
            write_each(region, [put]).await;
            assert!(host.cache.used_bytes() as usize + host.memstores.get() < memory.pool_bytes() + (300 << 10));
        }
    });
}
