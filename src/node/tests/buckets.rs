//! Takeovers of a bucket, a WAL that is elsewhere, and how many requests reads make.

use super::*;
use crate::region::warm_up;

#[test]
fn an_old_owner_serves_nothing_once_a_new_one_does() {
    for seed in 0..30 {
        run(seed, async |env| {
            let storage = Simulated::new(Medium::Bucket, seed);
            let old = start(&env, &storage).await;
            old.create_table(&table(&[]), vec![]).await.unwrap();
            let write_until_fenced = async {
                let (region, mut count) = (old.regions().remove(0), 0);
                while increment(&region, "r", 0).await.is_ok() {
                    count += 1;
                    let _ = old.flush_region(&region).await;
                }
                count
            };
            let take_over = async {
                env.sleep(Duration::from_millis(seed * 37)).await;
                let options = NodeOptions { host_name: "successor".into(), ..options() };
                Node::start(env.clone(), Arc::new(storage.clone()), options).await.unwrap()
            };
            let (count, new) = tokio::join!(biased; write_until_fenced, take_over);
            assert!(old.check_lease().is_err(), "seed {seed}");
            assert!(matches!(old.failed().await, Error::Fenced(_)), "seed {seed}");
            assert_eq!(old.successor().await.as_deref(), Some("successor:1"));
            // The increment that failed may have been durable.
            let sum = increment(&new.regions()[0], "r", 0).await.unwrap();
            assert!((count + 1..=count + 2).contains(&sum), "seed {seed}");
        });
    }
}

#[test]
fn only_an_unclean_takeover_of_a_bucket_waits() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Bucket, 1);
        start(&env, &storage).await.stop().await.unwrap();
        start(&env, &storage).await;
        assert!(env.uptime() < Duration::from_secs(2));
        start(&env, &storage).await;
        assert!(env.uptime() > Duration::from_secs(3));
    });
}

#[test]
fn a_start_without_the_wal_is_refused_and_fences_no_one_until_a_clean_stop() {
    for medium in [Medium::Disk, Medium::Bucket] {
        run(1, async |env| {
            let (data, wal) = (Simulated::new(Medium::Bucket, 1), Simulated::new(medium, 1));
            let start_with = async |wal: Option<&Simulated>| {
                let options = NodeOptions { wal: wal.map(|wal| Arc::new(wal.clone()) as _), ..options() };
                Node::start(env.clone(), Arc::new(data.clone()), options).await
            };
            let node = start_with(Some(&wal)).await.unwrap();
            node.create_table(&table(&[]), vec![]).await.unwrap();
            for other in [None, Some(&Simulated::new(medium, 2))] {
                let refusal = start_with(other).await.err().unwrap().to_string();
                assert!(refusal.contains("ran with --wal simulated"), "{refusal}");
            }
            write_each(&node.regions()[0], [put("r", "f:q", 1, "v")]).await;
            assert!(!data.names().iter().any(|name| name.starts_with("wal/")));
            node.stop().await.unwrap();
            assert_eq!(scan(&start_with(None).await.unwrap().regions()[0], everything()), ["r f:q=v"]);
            assert!(start_with(Some(&wal)).await.err().unwrap().to_string().contains("ran with no --wal"));
        });
    }
}

#[test]
fn a_warm_up_opens_each_file_once_joins_neighbours_and_leaves_the_gets_nothing_to_load() {
    run(1, async |env| {
        let storage = Simulated::new(Medium::Bucket, 1);
        let node = start(&env, &storage).await;
        node.create_table(&table(&[("BLOCKSIZE", "1024")]), vec![]).await.unwrap();
        let (region, value) = (node.regions().remove(0), "v".repeat(700));
        let cells = |row: usize| ["f:a", "f:b", "f:c"].map(|column| put(&format!("{row:04}"), column, 1, &value));
        region.write(Write { mutations: (0..2000).flat_map(cells).collect(), ..Write::default() }).await.unwrap();
        node.flush_region(&region).await.unwrap();

        let query = |row: usize| Query::row(format!("{row:04}").into(), everything().families);
        let requests_for = async |rows: &[usize]| {
            let before = storage.range_reads();
            warm_up(&env, rows.iter().flat_map(|row| region.probes(&query(*row))).collect()).await;
            for row in rows {
                assert_eq!(region.get(query(*row), &mut Output::default(), &mut Pace::inline()), Ok(3));
            }
            storage.range_reads() - before
        };
        // The tail, a bloom chunk and a leaf of the index; then the cells, though each row lies in two blocks.
        assert_eq!(requests_for(&[500, 501, 502, 503, 504, 505]).await, 4);
        assert_eq!(requests_for(&[500, 505]).await, 0);
        assert!(requests_for(&[1500, 1503, 1510]).await <= 3);
    });
}
