//! Splits, merges, alters, snapshots and bulk loads, none of which may change what a read sees.

use std::collections::BTreeMap;

use super::{
    compactions::{HELD_BACK, compact},
    *,
};
use crate::{
    catalog::SnapshotInfo,
    cell::{Direction, SequenceId},
    hfile::{self, WriterOptions},
    region::{ForeignFile, Snapshot},
};

fn in_order(node: &Node, table: &TableName) -> Vec<Arc<Region>> {
    let mut regions = node.regions_of(table);
    regions.sort_by_key(|region| region.info.start_key.clone());
    regions
}

pub fn scan_table(node: &Node, table: &TableName) -> Vec<String> {
    in_order(node, table).iter().flat_map(|region| scan(region, everything())).collect()
}

async fn merge(node: &Node, regions: &[Arc<Region>]) -> Result<()> {
    node.merge_regions(&regions.iter().map(|region| region.info.name().clone()).collect::<Vec<_>>(), false).await
}

fn snapshot(label: &str) -> SnapshotInfo {
    SnapshotInfo { name: label.into(), table: "t".into(), kind: 1, ..Default::default() }
}

#[test]
fn any_history_of_them_agrees_with_a_map_and_leaks_no_file() {
    for seed in 0..12 {
        let (storage, mut random) = (Simulated::new(Medium::Disk, seed), fastrand::Rng::with_seed(seed));
        let bloom = ("BLOOMFILTER", ["ROW", "ROWCOL", "NONE"][seed as usize % 3]);
        let versions = ("NEW_VERSION_BEHAVIOR", ["false", "true"][seed as usize % 2]);
        let descriptor = table(&[("BLOCKSIZE", "64"), bloom, versions]);
        let (mut model, mut saved, mut time) = (BTreeMap::new(), None, 0);
        for life in 0..3 {
            run(seed * 10 + life, async |env| {
                let node = &start(&env, &storage).await;
                if life == 0 {
                    node.create_table(&descriptor, vec![]).await.unwrap();
                }
                for _ in 0..100 {
                    let (row, column) = (&format!("{:02}", random.u8(..30)), ["f:p", "f:q", "g:q"][random.usize(..3)]);
                    let (region, regions) = (&region_of(node, row), in_order(node, &name()));
                    time += 1;
                    match random.u8(..40) {
                        0..18 => {
                            write_each(region, [put(row, column, time, &time.to_string())]).await;
                            model.insert((row.clone(), column), time);
                        }
                        18..23 => {
                            write_each(region, [delete(row, &column[..2], Kind::DeleteFamily, time)]).await;
                            model.retain(|(other, own), _| other != row || own[..2] != column[..2]);
                        }
                        23..28 => drop(node.flush_region(region).await.unwrap()),
                        28..31 => compact(node, region, random.bool()).await,
                        31..34 if region.info.start_key != row.as_bytes() => {
                            node.split_region(region.info.name(), Some(row.clone().into())).await.unwrap();
                        }
                        34..36 if regions.len() > 1 => {
                            merge(node, &regions[random.usize(..regions.len() - 1)..][..2]).await.unwrap()
                        }
                        36 => node
                            .modify_table(&name(), |old| TableDescriptor::parse(old.schema().clone()), |_| vec![])
                            .await
                            .unwrap(),
                        37 => {
                            assert_eq!(node.delete_snapshot("s").await.is_ok(), saved.is_some());
                            node.take_snapshot(snapshot("s")).await.unwrap();
                            saved = Some(model.clone());
                        }
                        38 if saved.is_some() => {
                            node.disable_table(&name()).await.unwrap();
                            node.restore_snapshot("s", &name(), |_, _| Ok(vec![])).await.unwrap();
                            node.enable_table(&name()).await.unwrap();
                            model = saved.clone().unwrap();
                        }
                        _ => env.sleep(Duration::from_secs(20)).await,
                    }
                    let line = |((row, column), value): (&(String, &str), &i64)| format!("{row} {column}={value}");
                    let region = &region_of(node, row);
                    assert_eq!(scan_table(node, &name()), model.iter().map(line).collect::<Vec<_>>(), "seed {seed}");
                    let mut back = scan(
                        region,
                        Query {
                            start: Bound::Included(row.clone().into()),
                            direction: Direction::Reverse,
                            ..everything()
                        },
                    );
                    back.sort();
                    let before =
                        model.iter().filter(|((other, _), _)| other <= row && region.info.contains(other.as_bytes()));
                    assert_eq!(back, before.map(line).collect::<Vec<_>>(), "seed {seed}");
                    let named = FamilyQuery { qualifiers: vec!["q".into()], ..FamilyQuery::whole(0, TimeRange::ALL) };
                    let found = scan(region, Query::row(row.clone().into(), [named]));
                    assert_eq!(
                        found,
                        Vec::from_iter(model.get_key_value(&(row.clone(), "f:q")).map(line)),
                        "seed {seed}"
                    );
                }
                if life == 2 {
                    node.disable_table(&name()).await.unwrap();
                    node.delete_table(&name()).await.unwrap();
                    assert_eq!(node.delete_snapshot("s").await.is_ok(), saved.is_some());
                    env.sleep(Duration::from_secs(30)).await;
                    assert_eq!(storage.list("data"), Ok(vec![]), "seed {seed}");
                }
            });
            storage.cut_power();
        }
    }
}

#[test]
fn a_region_splits_by_itself_in_the_middle_and_its_parents_file_goes_when_half_is_dead() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let defaults = TableDefaults { flush_size_bytes: 100 << 10, ..TableDefaults::default() };
        let node =
            &Node::start(env.clone(), Arc::new(storage.clone()), NodeOptions { defaults, ..options() }).await.unwrap();
        node.create_table(&table(&[("BLOCKSIZE", "1024")]), vec![]).await.unwrap();
        let mutations = (0..1000).map(|row| put(&format!("{row:03}"), "f:q", 1, &"v".repeat(300))).collect();
        node.regions()[0].write(Write { mutations, ..Write::default() }).await.unwrap();
        env.sleep(Duration::from_secs(60)).await;
        let [low, high] = &in_order(node, &name())[..] else { panic!("it has not split in two") };
        assert!((&b"48"[..]..b"53").contains(&&high.info.start_key[..]), "{}", high.info);
        let shared = low.references().remove(0);
        assert_eq!((storage.list("data").unwrap().len(), &high.references()[0].name), (1, &shared.name));
        compact(node, low, true).await;
        env.sleep(Duration::from_secs(60)).await;
        assert!(!storage.names().contains(&shared.name));
        assert_eq!(scan_table(node, &name()).len(), 1000);
    });
}

#[test]
fn nonces_and_scanners_follow_their_rows() {
    let storage = Simulated::new(Medium::Disk, 1);
    run(1, async |env| {
        let node = &start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        assert_eq!(increment(&region_of(node, "x"), "x", 7).await, Ok(1));
        node.split_region(region_of(node, "x").info.name(), Some("m".into())).await.unwrap();
        write_each(&region_of(node, "a"), (1..9).map(|time| put("a", "g:q", time, "v"))).await;
        let read_point = Scanner::open(region_of(node, "x"), everything()).unwrap().read_point();
        merge(node, &node.regions()).await.unwrap();
        let resumed = scan(&node.regions()[0], Query { snapshot: Snapshot::AsOf(read_point), ..everything() });
        assert_eq!(resumed.len(), 2, "a read point of one parent must not hide the other's rows");
        node.stop().await.unwrap();
    });
    run(2, async |env| assert_eq!(increment(&start(&env, &storage).await.regions()[0], "x", 7).await, Ok(1)));
}

#[test]
fn a_requested_compaction_outlasts_a_split() {
    with_region(&[HELD_BACK], async |node, region| {
        write_each(region, ["a", "x"].map(|row| put(row, "f:q", 1, "v"))).await;
        node.flush_region(region).await.unwrap();
        region.request_compaction(0, true);
        node.split_region(region.info.name(), Some("m".into())).await.unwrap();
        node.env().sleep(Duration::from_secs(1)).await;
        assert!(
            node.regions()
                .iter()
                .all(|daughter| crate::region::Reference::last_major_compaction(&daughter.references()) > 0)
        );
    });
}

#[test]
fn a_clone_outlives_its_table_and_a_family_added_again_is_empty() {
    with_region(&[], async |node, region| {
        write_each(region, ["f:q", "g:q"].map(|column| put("a", column, 1, "v"))).await;
        node.take_snapshot(SnapshotInfo { created_at: node.env().now(), ttl_seconds: 5, ..snapshot("s") })
            .await
            .unwrap();
        let clone = TableName::parse("clone").unwrap();
        node.restore_snapshot("s", &clone, |_, _| Ok(vec![])).await.unwrap();
        let mut without_g = table(&[]).schema().clone();
        without_g.column_families.pop();
        node.modify_table(&name(), |_| TableDescriptor::parse(without_g), |_| vec![]).await.unwrap();
        node.modify_table(&name(), |_| Ok(table(&[])), |_| vec![]).await.unwrap();
        node.env().sleep(Duration::from_secs(3600)).await;
        assert_eq!(
            node.restore_snapshot("s", &clone, |_, _| Ok(vec![])).await,
            Err(Error::SnapshotNotFound("s".into()))
        );
        assert_eq!(scan_table(node, &name()), ["a f:q=v"]);
        assert_eq!(scan_table(node, &clone), ["a f:q=v", "a g:q=v"]);
    });
}

#[test]
fn an_unassigned_region_stays_closed_across_a_restart() {
    let storage = Simulated::new(Medium::Disk, 1);
    let region = run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let region = node.regions().remove(0);
        write_each(&region, [put("a", "f:q", 1, "v")]).await;
        node.unassign_region(region.info.name()).await.unwrap();
        region.info.name().clone()
    });
    run(2, async |env| {
        let node = start(&env, &storage).await;
        assert!(matches!(node.region(&region), Err(Error::NotServingRegion(_))));
        assert_eq!(node.assign_region(&region).await, Ok(true));
        assert_eq!(scan_table(&node, &name()), ["a f:q=v"]);
    });
}

/// One cell, whose sequence id is far ahead of any region's. `damage` is the offset of a byte to flip.
fn foreign(row: &str, family: &'static str, value: &str, damage: Option<usize>) -> (Bytes, ForeignFile) {
    (family.into(), file_of(CellParts::put(row.as_bytes(), family.as_bytes(), b"q", 1, value.as_bytes()), damage))
}

fn file_of(cell: CellParts<'_>, damage: Option<usize>) -> ForeignFile {
    let (storage, mut block) = (Simulated::new(Medium::Disk, 1), CellBlock::default());
    let options = WriterOptions { has_tags: !cell.tags.is_empty(), ..WriterOptions::default() };
    block.push_parts(cell);
    let mut writer = hfile::Writer::new(storage.upload("file").unwrap(), options);
    writer.append(block.cells().next().unwrap().with_sequence(SequenceId(1 << 40))).unwrap();
    let size_bytes = writer.finish(SequenceId(1 << 40)).unwrap().size_bytes;
    damage.into_iter().for_each(|offset| storage.damage("file", offset));
    ForeignFile { name: "file".into(), size_bytes, source: storage.open("file") }
}

#[test]
fn a_load_refuses_cells_that_would_be_served_wrongly() {
    let storage = Simulated::new(Medium::Disk, 1);
    run(1, async |env| {
        let node = &start(&env, &storage).await;
        node.create_table(&table(&[("IS_MOB", "true")]), vec![]).await.unwrap();
        for (tags, cause) in [
            (&[0, 2, 2, 7][..], "visibility labels"),
            (b"\0\x06\x01\n\x03\n\x01a", "cell ACLs"),
            (&[0, 1, 5], "MOB files"),
        ] {
            let file = file_of(CellParts { tags, ..CellParts::put(b"a", b"f", b"q", 1, b"v") }, None);
            let refusal = node.bulk_load(&region_of(node, "a"), vec![("f".into(), file)], true).await.unwrap_err();
            assert!(refusal.to_string().contains(cause), "{refusal}");
        }
        assert_eq!((scan_table(node, &name()).len(), storage.list("data")), (0, Ok(vec![])));
    });
}

#[test]
fn loaded_files_take_their_place_among_writes_all_at_once_or_not_at_all() {
    let storage = Simulated::new(Medium::Disk, 1);
    let expected = ["a f:q=loaded", "b g:q=later", "c f:q=earlier"];
    run(1, async |env| {
        let node = &start(&env, &storage).await;
        node.create_table(&table(&[]), vec!["m".into()]).await.unwrap();
        let (region, good) = (&region_of(node, "a"), || foreign("a", "f", "loaded", None));
        assert_eq!(node.bulk_load(region, vec![good(), foreign("x", "g", "", None)], true).await, Ok(false));
        for bad in
            [("f".into(), foreign("a", "g", "", None).1), foreign("a", "f", "", Some(100)), foreign("a", "h", "", None)]
        {
            assert!(node.bulk_load(region, vec![good(), bad], true).await.is_err());
        }
        assert_eq!((region.file_totals().0, storage.list("data")), (0, Ok(vec![])));

        write_each(region, ["a", "c"].map(|row| put(row, "f:q", 1, "earlier"))).await;
        let mut scanner = Scanner::open(region.clone(), everything()).unwrap();
        assert_eq!(node.bulk_load(region, vec![good(), foreign("b", "g", "loaded", None)], true).await, Ok(true));
        assert_eq!(node.bulk_load(region, vec![foreign("c", "f", "loaded", None)], false).await, Ok(true));
        assert_eq!(read_on(&mut scanner, 9, 9).unwrap(), ["a f:q=earlier", "c f:q=earlier"]);
        write_each(region, [put("b", "g:q", 1, "later")]).await;
        assert_eq!(scan(region, everything()), expected);
    });
    run(2, async |env| {
        let node = &start(&env, &storage).await;
        assert_eq!(scan_table(node, &name()), expected);
        compact(node, &region_of(node, "a"), true).await;
        assert_eq!(scan_table(node, &name()), expected);
    });
}
