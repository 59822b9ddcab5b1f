//! Timestamps, nonces and row locks.

use futures_util::future::join_all;

use super::*;
use crate::schema::Durability;

/// Applied back to back, with no time between them.
async fn write_at_once(region: &Arc<Region>, mutations: impl IntoIterator<Item = Mutation>) {
    write_each(
        region,
        mutations.into_iter().map(|mutation| Mutation { durability: Some(Durability::SkipWal), ..mutation }),
    )
    .await;
}

#[test]
fn a_put_straight_after_a_delete_shows() {
    for (column, kind) in [("f:q", Kind::DeleteVersion), ("f:q", Kind::DeleteColumn), ("f:", Kind::DeleteFamily)] {
        with_region(&[], async |_, region| {
            write_at_once(
                region,
                [put("r", "f:q", LATEST, "old"), delete("r", column, kind, LATEST), put("r", "f:q", LATEST, "new")],
            )
            .await;
            assert_eq!(scan(region, everything()), ["r f:q=new"], "{kind:?}");
        });
    }
}

#[test]
fn a_delete_straight_after_a_burst_of_increments_takes_effect() {
    with_region(&[], async |_, region| {
        join_all((0..200).map(|_| increment(region, "r", 0))).await;
        write_at_once(region, [mutation(MutationKind::Delete, "r", &[])]).await;
        assert_eq!(increment(region, "r", 0).await, Ok(1));
    });
}

#[test]
fn a_restart_that_sets_the_clock_back_hides_no_put() {
    for flushes in [false, true] {
        let storage = Simulated::new(Medium::Disk, 1);
        run(1, async |env| {
            let node = start(&env, &storage).await;
            node.create_table(&table(&[]), vec![]).await.unwrap();
            env.sleep(Duration::from_secs(100)).await;
            write_each(&node.regions()[0], [mutation(MutationKind::Delete, "r", &[])]).await;
            if flushes {
                node.stop().await.unwrap();
            }
        });
        run(2, async |env| {
            let region = &start(&env, &storage).await.regions()[0];
            write_each(
                region,
                [
                    put("r", "f:q", LATEST, "v"),
                    delete("s", "f:q", Kind::DeleteColumn, LATEST),
                    put("s", "f:q", LATEST, "v"),
                ],
            )
            .await;
            assert_eq!(scan(region, everything()), ["r f:q=v", "s f:q=v"]);
            assert!(env.uptime() < Duration::from_secs(5));
        });
    }
}

#[test]
fn increments_that_miss_the_cache_still_take_turns() {
    with_region(&[("BLOCKCACHE", "false")], async |node, region| {
        increment(region, "r", 0).await.unwrap();
        node.flush_region(region).await.unwrap();
        let mut sums: Vec<_> =
            join_all((0..50).map(|_| increment(region, "r", 0))).await.into_iter().flatten().collect();
        sums.sort_unstable();
        assert_eq!(sums, Vec::from_iter(2..=51));
    });
}

#[test]
fn a_repeated_nonce_gets_its_first_answer_after_a_flush_and_a_crash() {
    let storage = Simulated::new(Medium::Disk, 1);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        node.create_table(&table(&[]), vec![]).await.unwrap();
        let region = &node.regions()[0];
        assert_eq!(join_all([7, 7, 8].map(|nonce| increment(region, "r", nonce))).await, [Ok(1), Ok(1), Ok(2)]);
        node.flush_region(region).await.unwrap();
        assert_eq!(increment(region, "r", 9).await, Ok(3));
    });
    storage.cut_power();
    run(2, async |env| {
        let region = &start(&env, &storage).await.regions()[0];
        assert_eq!(join_all([7, 9, 10].map(|nonce| increment(region, "r", nonce))).await, [Ok(1), Ok(3), Ok(4)]);
    });
}

#[test]
fn a_repeated_append_to_a_long_value_is_applied_once() {
    with_region(&[], async |_, region| {
        let append = async |nonce| {
            let long = mutation(MutationKind::Append, "r", &[("f:q", Kind::Put, LATEST, &[0; 2000])]);
            let applied = region.write(Write { nonce: Nonce::new(1, nonce), ..alone(long) }).await.unwrap();
            applied.results.cells().next().unwrap().value().len()
        };
        assert_eq!([append(1).await, append(2).await, append(1).await, append(3).await], [2000, 4000, 2000, 6000]);
    });
}

#[test]
fn a_small_append_cannot_make_a_huge_write() {
    with_region(&[], async |_, region| {
        write_each(region, [put("r", "f:q", 1, &"v".repeat(1 << 20))]).await;
        let append = mutation(MutationKind::Append, "r", &[("f:q", Kind::Put, LATEST, &b"v"[..]); 5000]);
        assert!(matches!(region.write(alone(append)).await, Err(Error::Invalid(_))));
    });
}
