//! What is kept in storage, and what is let go.

use super::*;

fn names_in(storage: &Simulated, folder: &str) -> Vec<String> {
    storage.names().into_iter().filter(|name| name.starts_with(folder)).collect()
}

#[test]
fn a_dropped_tables_files_go_once_no_scanner_holds_them() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        increment(&node.regions()[0], "r", 7).await.unwrap();
        let mut scanner = Scanner::open(node.regions().remove(0), everything()).unwrap();
        node.disable_table(&name()).await.unwrap();
        node.delete_table(&name()).await.unwrap();
        env.sleep(Duration::from_secs(60)).await;
        assert_eq!(names_in(&storage, "data/").len(), 1, "the HFile, and not its nonces");
        assert!(matches!(read_on(&mut scanner, 1, 1), Err(Error::NotServingRegion(_))));
        drop(scanner);
        env.sleep(Duration::from_secs(60)).await;
        assert_eq!(names_in(&storage, "data/"), [""; 0]);
    });
}

#[test]
fn a_start_clears_away_uncommitted_files_and_replayed_wals() {
    let (storage, stray) = (Simulated::new(Medium::Disk, 1), format!("data/{:016x}{:016x}", 1, 9));
    run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        write_each(&node.regions()[0], [put("r", "f:q", 1, "v")]).await;
        storage.create(&stray, "half a flush".into()).unwrap();
        storage.create("data/notes", "not ours".into()).unwrap();
    });
    run(2, async |env| {
        let node = start(&env, &storage).await;
        env.sleep(Duration::from_secs(60)).await;
        assert_eq!(names_in(&storage, "wal/"), [format!("wal/{:016x}/{:016x}", 2, 0)]);
        assert_eq!(names_in(&storage, "data/"), [&node.regions()[0].references()[0].name, "data/notes"]);
        assert_eq!(scan(&node.regions()[0], everything()), ["r f:q=v"]);
    });
}

#[test]
fn flushes_keep_a_buckets_wal_and_catalog_short() {
    let storage = Simulated::new(Medium::Bucket, 1);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        for row in 0..50 {
            write_each(&node.regions()[0], [put(&row.to_string(), "f:q", 1, "v")]).await;
            node.flush_table(&name(), &[]).await.unwrap();
        }
        env.sleep(Duration::from_secs(60)).await;
        assert!(
            names_in(&storage, "wal/").len() <= 1 && names_in(&storage, "catalog/").len() <= 3,
            "{:?}",
            storage.names()
        );
        assert_eq!(names_in(&storage, "checkpoint/").len(), 2, "one, and its spare");
    });
    run(2, async |env| assert_eq!(scan(&start(&env, &storage).await.regions()[0], everything()).len(), 50));
}

#[test]
fn a_truncated_table_takes_nothing_from_the_wal() {
    let storage = Simulated::new(Medium::Disk, 1);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        write_each(&node.regions()[0], [put("old", "f:q", 1, "v")]).await;
        node.disable_table(&name()).await.unwrap();
        node.truncate_table(&name(), true).await.unwrap();
        write_each(&node.regions()[0], [put("new", "f:q", 1, "v")]).await;
    });
    run(2, async |env| assert_eq!(scan(&start(&env, &storage).await.regions()[0], everything()), ["new f:q=v"]));
}

#[test]
fn a_failed_flush_loses_nothing_and_leaves_the_table_in_service() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let region = &node.regions()[0];
        write_each(region, [put("a", "f:q", 1, "v")]).await;
        env.sleep(Duration::from_secs(1)).await;
        storage.fail_after(0);
        assert!(matches!(node.disable_table(&name()).await, Err(Error::Storage { .. })));
        storage.fail_after(u64::MAX);
        write_each(region, [put("b", "f:q", 1, "v")]).await;
        assert_eq!(node.flush_region(region).await, Ok(true));
        assert_eq!((scan(region, everything()).len(), region.file_totals().0, node.host.memstores.get()), (2, 1, 0));
    });
}

#[test]
fn writers_stay_within_the_memory_budget() {
    run(1, async |env| {
        let (storage, memory) = (Arc::new(Simulated::new(Medium::Bucket, 1)), Memory { total_bytes: 1 << 20 });
        let node = Node::start(env, storage, NodeOptions { memory, ..options() }).await.unwrap();
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let (region, value) = (&node.regions()[0], "v".repeat(50 << 10));
        for row in 0..100 {
            write_each(region, [put(&row.to_string(), "f:q", 1, &value)]).await;
            assert!(node.host.memstores.get() < memory.most_memstore_bytes() + 2 * value.len());
        }
        assert!(region.file_totals().1 > 4 << 20);
    });
}

#[test]
fn a_copy_that_lacks_its_catalog_or_its_wal_is_refused() {
    for (medium, folder) in
        [Medium::Disk, Medium::Bucket].into_iter().flat_map(|medium| [(medium, "catalog"), (medium, "wal")])
    {
        let storage = Simulated::new(medium, 1);
        run(1, async |env| {
            let node = start(&env, &storage).await;
            node.create_table(&table(&[]), vec![]).await.unwrap();
            write_each(&node.regions()[0], [put("r", "f:q", 1, "v")]).await;
        });
        let checkpoints = if folder == "catalog" { names_in(&storage, "checkpoint") } else { vec![] };
        storage.delete(&[names_in(&storage, folder), checkpoints].concat()).unwrap();
        for seed in 2..4 {
            let refusal =
                run(seed, async |env| Node::start(env, Arc::new(storage.clone()), options()).await.err().unwrap());
            assert!(refusal.to_string().contains(folder), "{refusal}");
        }
    }
}

#[test]
fn idle_regions_are_bounded_and_leave_the_memstores_to_writers() {
    run(1, async |env| {
        let node = start(&env, &Simulated::new(Medium::Disk, 1)).await;
        let keys = |count: u32| (1..count).map(|key| Bytes::from(key.to_string())).collect();
        assert!(matches!(node.create_table(&table(&[]), keys(10_000)).await, Err(Error::Invalid(_))));
        node.create_table(&table(&[]), keys(2000)).await.unwrap();
        assert_eq!(scan(&node.region(b"hbase:meta,,1").unwrap(), everything()).len(), 2001 * 6);
        assert_eq!(node.host.memstores.get(), 0);
    });
}
