//! Power cuts and takeovers under writes, flushes, compactions, splits and merges.

use std::{cell::RefCell, collections::BTreeMap};

use futures_util::future::join_all;

use super::*;

const ROWS: [&str; 4] = ["a", "b", "x", "y"];

/// What clients have been told, and so must find.
#[derive(Default)]
struct Ledger {
    has_table: bool,
    /// The last number that each row's writer sent, and the last that was acknowledged.
    rows: BTreeMap<&'static str, (u32, u32)>,
    /// Increments acknowledged. The next has this number plus one as its nonce, however often it is sent.
    count: i64,
}

/// Six lives of a server, each cut short. Returns the first broken promise.
fn live_and_crash(medium: Medium, seed: u64) -> Result<(), String> {
    let (storage, ledger) = (Simulated::new(medium, seed), RefCell::new(Ledger::default()));
    let mut random = fastrand::Rng::with_seed(seed);
    for life in 0..6 {
        // Some lives end during their own recovery.
        storage.fail_after(if random.u8(..4) == 0 { random.u64(1..12) } else { random.u64(12..250) });
        run(seed * 10 + life, async |env| {
            let failed = async {
                while !storage.has_failed() {
                    env.sleep(Duration::from_millis(1)).await;
                }
            };
            tokio::select! {
                biased;
                () = failed => Ok(()),
                outcome = live(&env, &storage, &ledger) => outcome.or_else(|why| if storage.has_failed() { Ok(()) } else { Err(why) }),
            }
        })?;
        // A kill leaves what is unsynced in the page cache, for a later power cut to take.
        if random.u8(..4) != 0 {
            storage.cut_power();
        }
    }
    storage.fail_after(u64::MAX);
    run(seed, async |env| check(&*open(&env, &storage, &ledger).await.map_err(|error| error.to_string())?, &ledger))
}

async fn open(env: &Env, storage: &Simulated, ledger: &RefCell<Ledger>) -> Result<Arc<Node>> {
    let defaults = TableDefaults { flush_size_bytes: 2 << 10, ..TableDefaults::default() };
    let node = Node::start(env.clone(), Arc::new(storage.clone()), NodeOptions { defaults, ..options() }).await?;
    if !ledger.borrow().has_table && node.regions().is_empty() {
        node.create_table(&table(&[]), vec!["m".into()]).await?;
    }
    ledger.borrow_mut().has_table = true;
    node.is_enabled(&name()).map(|_| node)
}

async fn live(env: &Env, storage: &Simulated, ledger: &RefCell<Ledger>) -> Result<(), String> {
    let node = open(env, storage, ledger).await.map_err(|error| error.to_string())?;
    check(&node, ledger)?;
    let put_numbers = async |row: &'static str| {
        loop {
            let number = ledger.borrow().rows.get(row).map_or(1, |(sent, _)| sent + 1);
            ledger.borrow_mut().rows.entry(row).or_default().0 = number;
            let value = format!("{number:0200}");
            let cells = ["f:q", "g:q"].map(|column| (column, Kind::Put, LATEST, value.as_bytes()));
            match region_of(&node, row).write(alone(mutation(MutationKind::Put, row, &cells))).await {
                Ok(_) => drop(ledger.borrow_mut().rows.insert(row, (number, number))),
                Err(Error::NotServingRegion(_)) => env.sleep(Duration::from_millis(1)).await,
                Err(_) => return,
            }
        }
    };
    let count = async {
        loop {
            let next = ledger.borrow().count + 1;
            match increment(&region_of(&node, "counter"), "counter", next as u64).await {
                Ok(sum) if sum == next => ledger.borrow_mut().count = next,
                Err(Error::NotServingRegion(_)) => env.sleep(Duration::from_millis(1)).await,
                sum => return Err(format!("increment {next} gave {sum:?}")),
            }
        }
    };
    let reshape = async {
        loop {
            env.sleep(Duration::from_millis(env.random() % 60)).await;
            let (low, high) = (region_of(&node, "a"), region_of(&node, "y"));
            let names = [&low, &high].map(|region| region.info.name().clone());
            // Each is refused if the regions have just changed, or are not neighbours.
            drop(match env.random() % 3 {
                0 => node.request_compaction(&low, None, true),
                1 => node.split_region(&names[0], Some("m".into())).await,
                _ => node.merge_regions(&names, false).await,
            });
        }
    };
    tokio::select! {
        biased;
        outcome = count => outcome,
        () = reshape => unreachable!(),
        _ = join_all(ROWS.map(put_numbers)) => Err("the writers failed".into()),
    }
}

fn check(node: &Node, ledger: &RefCell<Ledger>) -> Result<(), String> {
    for (row, (sent, acknowledged)) in &mut ledger.borrow_mut().rows {
        let (mut out, query) = (Output::default(), Query::row(Bytes::from(*row), everything().families));
        region_of(node, row).get(query, &mut out, &mut Pace::patient()).map_err(|error| error.to_string())?;
        let found: Vec<u32> =
            out.into_block().cells().map(|cell| Escaped(cell.value()).to_string().parse().unwrap()).collect();
        match found[..] {
            [] if *acknowledged == 0 => {}
            // Once it has been read, an unacknowledged write must stay too.
            [f, g] if f == g && (*acknowledged..=*sent).contains(&f) => *acknowledged = f,
            _ => return Err(format!("row {row} holds {found:?}, but {acknowledged} was acknowledged")),
        }
    }
    Ok(())
}

#[test]
fn crashes_lose_no_acknowledged_write_tear_no_row_and_repeat_no_increment() {
    for medium in [Medium::Disk, Medium::Bucket] {
        for seed in 0..40 {
            assert_eq!(live_and_crash(medium, seed), Ok(()), "{medium:?}, seed {seed}");
        }
    }
}

#[test]
fn that_test_finds_a_missing_sync() {
    assert!((0..5).all(|seed| live_and_crash(Medium::LyingDisk, seed).is_err()));
}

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
                start(&env, &storage).await
            };
            let (count, new) = tokio::join!(biased; write_until_fenced, take_over);
            assert!(old.check_lease().is_err(), "seed {seed}");
            assert!(matches!(old.failed().await, Error::Fenced(_)), "seed {seed}");
            assert_eq!(increment(&new.regions()[0], "r", 0).await, Ok(count + 1), "seed {seed}");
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
