//! Reads that race with writes and flushes. What a quiet region answers is compared with real HBase in `compat-tests`.

use super::*;
use crate::{
    cell::{Direction, SequenceId},
    filter::Filter,
    region::Snapshot,
};

#[test]
fn a_scanner_that_pauses_at_every_cell_keeps_its_view_through_writes_and_flushes() {
    let columns = ["f:", "f:a", "f:b", "g:a"];
    let kinds = [Kind::DeleteVersion, Kind::DeleteColumn, Kind::DeleteFamily, Kind::DeleteFamilyVersion];
    for (seed, new_behavior) in (0..30).zip(["false", "true"].into_iter().cycle()) {
        with_region(
            &[("VERSIONS", "2"), ("BLOCKSIZE", "64"), ("NEW_VERSION_BEHAVIOR", new_behavior)],
            async |node, region| {
                let mut random = fastrand::Rng::with_seed(seed);
                let mut change = async || {
                    let (row, column, timestamp) =
                        (random.u8(..4).to_string(), columns[random.usize(..4)], random.i64(0..6));
                    match kinds.get(random.usize(..24)) {
                        Some(kind @ (Kind::DeleteFamily | Kind::DeleteFamilyVersion)) => {
                            write_each(region, [delete(&row, &column[..2], *kind, timestamp)]).await;
                        }
                        Some(kind) => write_each(region, [delete(&row, column, *kind, timestamp)]).await,
                        None => write_each(region, [put(&row, column, timestamp, &random.u32(..).to_string())]).await,
                    }
                    if random.u8(..8) == 0 {
                        node.flush_region(region).await.unwrap();
                    }
                };
                for _ in 0..60 {
                    change().await;
                }
                let direction = if seed % 4 < 2 { Direction::Forward } else { Direction::Reverse };
                let query = Query { max_versions: 2, direction, ..everything() };
                let (expected, mut scanner) =
                    (scan(region, query.clone()), Scanner::open(region.clone(), query).unwrap());
                let mut found = Vec::new();
                while let [cell] = &read_on(&mut scanner, 1, 1).unwrap()[..] {
                    found.push(cell.clone());
                    change().await;
                }
                assert!(!expected.is_empty());
                assert_eq!(found, expected, "seed {seed}");
            },
        );
    }
}

#[test]
fn a_write_is_seen_only_once_it_is_durable() {
    with_region(&[], async |_, region| {
        let applied = region.apply(alone(put("r", "f:q", 1, "v"))).await.unwrap();
        assert_eq!(scan(region, everything()), [""; 0]);
        assert_eq!(scan(region, Query { snapshot: Snapshot::Uncommitted, ..everything() }), ["r f:q=v"]);
        region.settle(applied.pending).await.unwrap();
        assert_eq!(scan(region, everything()), ["r f:q=v"]);
    });
}

/// HBase seeks past the marker here, and `f:q` comes back.
#[test]
fn a_family_marker_behind_the_empty_qualifier_still_hides() {
    with_region(&[], async |node, region| {
        let marker = delete("r", "f:", Kind::DeleteFamily, 3);
        write_each(region, [put("r", "f:q", 1, "v"), marker, put("r", "f:", 10, "10"), put("r", "f:", 9, "9")]).await;
        for _ in 0..2 {
            assert_eq!(scan(region, everything()), ["r f:=10"]);
            let only_q = FamilyQuery { qualifiers: vec!["q".into()], ..FamilyQuery::whole(0, TimeRange::ALL) };
            assert_eq!(scan(region, Query::row("r".into(), [only_q])), [""; 0]);
            node.flush_region(region).await.unwrap();
        }
    });
}

#[test]
fn a_marker_in_a_later_file_hides_cells_of_an_earlier_time_range() {
    with_region(&[], async |node, region| {
        for mutation in [put("r", "f:q", 1, "v"), delete("r", "f:q", Kind::DeleteColumn, 9)] {
            write_each(region, [mutation]).await;
            node.flush_region(region).await.unwrap();
        }
        assert_eq!(
            scan(region, Query::row("r".into(), [FamilyQuery::whole(0, TimeRange { min: 0, max: 5 })])),
            [""; 0]
        );
    });
}

#[test]
fn an_inline_read_gives_way_at_a_cache_miss() {
    with_region(&[], async |node, region| {
        write_each(region, [put("r", "f:q", 1, "v")]).await;
        node.flush_region(region).await.unwrap();
        let get =
            |mut pace| region.get(Query::row("r".into(), everything().families), &mut Output::default(), &mut pace);
        assert_eq!(
            [get(Pace::inline()), get(Pace::patient()), get(Pace::inline())],
            [Err(Error::WouldBlock), Ok(1), Ok(1)]
        );
    });
}

#[test]
fn a_client_whose_clock_is_behind_finds_a_tables_state() {
    with_region(&[], async |node, _| {
        let until_yesterday = TimeRange { min: 0, max: node.env().now() - 86_400_000 };
        let query = Query::row("t".into(), [FamilyQuery::whole(2, until_yesterday)]);
        assert_eq!(scan(&node.region(b"hbase:meta,,1").unwrap(), query), [r"t table:state=\x08\x00"]);
    });
}

#[test]
fn a_scan_resumed_at_an_old_read_point_loses_no_row_to_a_flush() {
    let (storage, resumed) =
        (Simulated::new(Medium::Disk, 1), || Query { snapshot: Snapshot::AsOf(SequenceId(1)), ..everything() });
    run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let region = &node.regions()[0];
        write_each(region, [put("a", "f:q", 1, "old"), put("b", "f:q", 1, "later")]).await;
        node.flush_region(region).await.unwrap();
        assert_eq!(scan(region, resumed()), ["a f:q=old"]);
        write_each(region, [put("c", "f:q", 1, "old"), put("c", "f:q", 2, "new")]).await;
        node.stop().await.unwrap();
    });
    run(2, async |env| {
        let query = Query { snapshot: Snapshot::AsOf(SequenceId(3)), ..everything() };
        assert_eq!(scan(&start(&env, &storage).await.regions()[0], query), ["a f:q=old", "b f:q=later", "c f:q=new"]);
    });
}

#[test]
fn large_reads_take_turns_at_the_memory() {
    with_region(&[], async |_, region| {
        write_each(region, ["f:a", "f:b"].map(|column| put("r", column, 1, &"v".repeat(4 << 20)))).await;
        let get =
            |pace: &mut Pace| region.get(Query::row("r".into(), everything().families), &mut Output::default(), pace);
        let mut first = Pace::patient();
        assert_eq!(get(&mut first), Ok(2));
        assert!(matches!(get(&mut Pace::patient()), Err(Error::RegionTooBusy(_))));
        drop(first);
        assert_eq!(get(&mut Pace::patient()), Ok(2));
    });
}

fn filtered(class: &str, filter: impl prost::Message) -> Query {
    let (name, serialized_filter) =
        (format!("org.apache.hadoop.hbase.filter.{class}"), Some(filter.encode_to_vec().into()));
    Query { filter: Some(Filter::decode(&pb::Filter { name, serialized_filter }, || 0).unwrap()), ..everything() }
}

#[test]
fn hints_skip_blocks() {
    let range = |row: &'static str| pb::RowRange {
        start_row: Some(row.into()),
        start_row_inclusive: Some(true),
        stop_row: Some(row.into()),
        stop_row_inclusive: Some(true),
    };
    let rows =
        filtered("MultiRowRangeFilter", pb::MultiRowRangeFilter { row_range_list: vec![range("0100"), range("1900")] });
    let columns = filtered("ColumnPrefixFilter", pb::ColumnPrefixFilter { prefix: "1900".into() });
    let reversed = Query { direction: Direction::Reverse, ..rows.clone() };
    for (query, is_wide, count) in [(rows, false, 2), (reversed, false, 2), (columns, true, 1)] {
        with_region(&[("BLOCKSIZE", "1024")], async |node, region| {
            let cell = |number| match is_wide {
                true => put("r", &format!("f:{number:04}"), 1, &"v".repeat(200)),
                false => put(&format!("{number:04}"), "f:q", 1, &"v".repeat(200)),
            };
            region.write(Write { mutations: (0..2000).map(cell).collect(), ..Write::default() }).await.unwrap();
            node.flush_region(region).await.unwrap();
            assert_eq!(scan(region, query).len(), count);
            assert!(node.host.cache.used_bytes() < region.file_totals().1 / 20);
        });
    }
}

#[test]
fn an_overdue_scan_returns_with_nothing_and_then_goes_on() {
    with_region(&[], async |node, region| {
        let cell = |number: u32| put(&(number / 500).to_string(), &format!("f:{number}"), i64::from(number % 499), "v");
        region.write(Write { mutations: (0..2000).map(cell).collect(), ..Write::default() }).await.unwrap();
        let query =
            Query::range(Bound::Unbounded, Bound::Unbounded, [FamilyQuery::whole(0, TimeRange { min: 7, max: 8 })]);
        let (mut scanner, mut out, mut heartbeats) =
            (Scanner::open(region.clone(), query.clone()).unwrap(), Output::default(), 0);
        loop {
            let pace = &mut Pace::until(node.env().clone(), Duration::ZERO);
            let mut active = scanner.resume(pace).unwrap();
            heartbeats +=
                usize::from(active.next(&mut out, Cuts { for_time: true, ..Cuts::NONE }, pace).unwrap().cells == 0);
            if active.position().is_none() {
                break;
            }
            active.pause();
        }
        assert!(heartbeats > 1);
        assert_eq!(out.into_block().cells().map(text).collect::<Vec<_>>(), scan(region, query));
    });
}
