//! Full disks and damaged blocks under a running server.

use super::*;
use crate::storage::Disk;

const CAPACITY_BYTES: u64 = 8 << 20;
const VALUE_BYTES: usize = 20 << 10;

fn small_disk(seed: u64) -> Simulated {
    let storage = Simulated::new(Medium::Disk, seed);
    storage.set_capacity(CAPACITY_BYTES);
    storage
}

async fn try_put(node: &Node, number: usize) -> Result<()> {
    let row = format!("{number:05}");
    region_of(node, &row).write(alone(put(&row, "f:q", 1, &"v".repeat(VALUE_BYTES)))).await.map(drop)
}

/// Writes until a minute of retries is refused, and returns how many rows were taken.
async fn fill(node: &Node) -> usize {
    let (mut count, mut refusals) = (0, 0);
    while refusals < 60 {
        let started = node.env().uptime();
        match try_put(node, count).await {
            Ok(()) => (count, refusals) = (count + 1, 0),
            Err(Error::DiskFull(_)) => {
                assert_eq!(node.env().uptime(), started, "a refusal waits for nothing");
                refusals += 1;
                node.env().sleep(Duration::from_secs(1)).await;
            }
            Err(error) => panic!("{error}"),
        }
    }
    count
}

fn row_count(node: &Node) -> usize {
    node.regions().iter().map(|region| scan(region, everything()).len()).sum()
}

async fn assert_recovers(node: &Node) {
    node.env().sleep(Duration::from_secs(15)).await;
    assert_eq!(try_put(node, 99_999).await, Ok(()));
}

fn assert_no_stray_file(node: &Node, storage: &Simulated) {
    let is_stray = |name: &&String| name.starts_with("data/") && !node.catalog.state().claims.contains(name);
    assert_eq!(storage.names().iter().find(is_stray), None);
}

#[test]
fn a_disk_that_we_fill_refuses_writes_serves_reads_and_is_emptied_by_a_drop() {
    for seed in 0..3 {
        run(seed, async |env| {
            let storage = small_disk(seed);
            let node = start(&env, &storage).await;
            node.create_table(&table(&[]), vec![]).await.unwrap();
            let count = fill(&node).await;
            assert!((count * VALUE_BYTES) as u64 > CAPACITY_BYTES * 2 / 3, "only {count} rows fitted");
            assert_eq!(row_count(&node), count);

            // There is no room for this, and it must give back what it took.
            node.request_compaction(&node.regions()[0], None, true).unwrap();
            env.sleep(Duration::from_secs(15)).await;
            assert_no_stray_file(&node, &storage);
            assert_eq!(row_count(&node), count);

            node.disable_table(&name()).await.unwrap();
            node.truncate_table(&name(), false).await.unwrap();
            assert_recovers(&node).await;
        });
    }
}

#[test]
fn a_compaction_empties_a_full_disk() {
    run(1, async |env| {
        let node = start(&env, &small_disk(1)).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        write_each(&node.regions()[0], [put("kept", "f:q", LATEST, "v")]).await;
        fill(&node).await;
        node.modify_table(&name(), |_| Ok(table(&[("TTL", "86400")])), |_| vec![]).await.unwrap();
        node.request_compaction(&node.regions()[0], None, true).unwrap();
        assert_recovers(&node).await;
        assert_eq!(scan(&node.regions()[0], everything()), ["kept f:q=v"]);
    });
}

#[test]
fn a_disk_that_another_program_fills_still_takes_what_was_let_in() {
    for seed in 0..6 {
        run(seed, async |env| {
            let storage = small_disk(seed);
            let node = start(&env, &storage).await;
            node.create_table(&table(&[]), vec![]).await.unwrap();
            for number in 0..50 {
                try_put(&node, number).await.unwrap();
            }
            env.sleep(Duration::from_secs(2)).await;
            assert!(node.regions()[0].unflushed().bytes > 1_000_000);
            storage.fill_up();
            let (mut count, started) = (50, env.uptime());
            while try_put(&node, count).await.is_ok() {
                count += 1;
            }
            assert!(env.uptime() < started + Duration::from_secs(1), "seed {seed}");
            assert_eq!(row_count(&node), count);
            if seed % 2 == 0 {
                storage.clear_out();
            } else {
                node.disable_table(&name()).await.unwrap();
                node.delete_table(&name()).await.unwrap();
                node.create_table(&table(&[]), vec![]).await.unwrap();
            }
            assert_recovers(&node).await;
        });
    }
}

#[test]
fn a_start_on_a_full_disk_serves_reads() {
    let storage = small_disk(1);
    run(0, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        for number in 0..50 {
            try_put(&node, number).await.unwrap();
        }
    });
    for life in 1..10 {
        // Only this much of the reserve outlasts its process.
        storage.reserve(storage.usage().unwrap().reserved_bytes.min(1 << 20)).unwrap();
        storage.cut_power();
        storage.fill_up();
        run(life, async |env| {
            let node = start(&env, &storage).await;
            assert!(matches!(try_put(&node, 50).await, Err(Error::DiskFull(_))));
            env.sleep(Duration::from_secs(5)).await;
            assert_eq!(row_count(&node), 50);
            if life == 9 {
                storage.clear_out();
                assert_recovers(&node).await;
                assert_no_stray_file(&node, &storage);
            }
        });
    }
}

#[test]
fn a_damaged_block_fails_only_the_reads_that_need_it_and_no_compaction_hides_it() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Disk, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[("BLOCKSIZE", "1")]), vec![]).await.unwrap();
        let region = node.regions().remove(0);
        for rows in [&["a", "b", "c"][..], &["d"]] {
            write_each(&region, rows.iter().map(|row| put(row, "f:q", 1, &format!("value of {row}")))).await;
            node.flush_region(&region).await.unwrap();
        }
        let file = region.references()[0].name.clone().min(region.references()[1].name.clone());
        storage.alter(&file, |bytes| {
            let at = memchr::memmem::find(bytes, b"value of b").unwrap();
            bytes[at] ^= 1;
        });
        for _ in 0..2 {
            for row in ["a", "b", "c", "d"] {
                let (mut out, query) = (Output::default(), Query::row(row.into(), everything().families));
                match region.get(query, &mut out, &mut Pace::patient()) {
                    Err(Error::Corrupt { object, .. }) => assert_eq!((row, &object), ("b", &file)),
                    outcome => {
                        let found: Vec<_> = outcome.map(|_| out.into_block()).unwrap().cells().map(text).collect();
                        assert_eq!(found, [format!("{row} f:q=value of {row}")]);
                    }
                }
            }
            node.request_compaction(&region, None, true).unwrap();
            env.sleep(Duration::from_secs(60)).await;
            assert_no_stray_file(&node, &storage);
        }
    });
}
