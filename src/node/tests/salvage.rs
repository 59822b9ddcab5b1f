//! Damage to every kind of object: a verification finds it, and after a salvage the rest serves.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::ProgressBar;

use super::*;
use crate::{
    catalog::SnapshotInfo,
    log::Pieces,
    verify::{Report, verify},
};

const ROWS: usize = 60;

fn row(number: usize) -> String {
    format!("row{:02}", number * 7 % ROWS)
}

fn cell_text(number: usize) -> String {
    format!("{} {}:q=value{number}", row(number), ["f", "g"][number % 2])
}

async fn write_rows(node: &Node, numbers: std::ops::Range<usize>) {
    for number in numbers {
        let mutation = put(&row(number), ["f:q", "g:q"][number % 2], 1, &format!("value{number}"));
        write_each(&region_of(node, &row(number)), [mutation]).await;
    }
}

/// A killed server's storage, after flushes, a split, a compaction and a snapshot, with a sixth of the rows in the WAL.
/// The collector has had no turn unless `is_collected`, so there is then no checkpoint.
fn lived_in(medium: Medium, is_collected: bool) -> Simulated {
    let storage = Simulated::new(medium, 1);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        let _upkeep = if is_collected { None } else { Some(node.schema_locks.lock_upkeep().await) };
        node.create_table(&table(&[("BLOCKSIZE", "100")]), vec![]).await.unwrap();
        for step in 0..5 {
            write_rows(&node, step * 10..step * 10 + 10).await;
            match step {
                1 => node.split_region(node.regions()[0].info.name(), Some("row30".into())).await.unwrap(),
                2 => {
                    let info = SnapshotInfo { name: "s".into(), table: "t".into(), kind: 1, ..Default::default() };
                    node.take_snapshot(info).await.unwrap();
                }
                3 => node.request_compaction(&region_of(&node, "row00"), None, true).unwrap(),
                4 => drop(increment(&region_of(&node, "z"), "z", 1).await.unwrap()),
                _ => {}
            }
            node.flush_table(&name(), &[]).await.unwrap();
            env.sleep(Duration::from_secs(1)).await;
        }
        write_rows(&node, 50..ROWS).await;
        env.sleep(Duration::from_secs(1)).await;
    });
    storage
}

async fn check(env: &Env, storage: &Simulated) -> Result<Report> {
    verify(env.clone(), Arc::new(storage.clone()), None, ProgressBar::hidden()).await
}

fn objects(storage: &Simulated) -> BTreeMap<String, Bytes> {
    storage.names().into_iter().map(|name| (name.clone(), storage.read(&name).unwrap().unwrap())).collect()
}

/// Salvages through crashes, serves for a while, and returns the first report and the numbers of the rows that are gone.
fn salvage_and_serve(storage: &Simulated, seed: u64, case: &str) -> (String, BTreeSet<usize>) {
    let before = objects(storage);
    let report = run(seed, async |env| check(&env, storage).await.unwrap());
    assert_eq!(objects(storage), before, "{case}: verifying changed something");
    let (text, is_damaged) = (report.to_string(), !report.damage.is_empty());
    let mut random = fastrand::Rng::with_seed(seed);
    for attempt in (0..).take_while(|_| is_damaged) {
        storage.fail_after(1 + random.u64(..=attempt * 8));
        let salvage = async |env: Env| {
            let report = check(&env, storage).await?;
            if report.damage.is_empty() {
                return Ok(true);
            }
            let salvaged = env.timeout(Duration::from_secs(60), report.salvage(ProgressBar::hidden())).await;
            salvaged.transpose().map(|_| false)
        };
        match run(seed * 100 + attempt, salvage) {
            Ok(true) => break,
            Err(error) => assert!(storage.has_failed() || error.to_string().contains("was lost"), "{case}: {error}"),
            Ok(false) => assert!(attempt < 100, "{case}: a salvage leaves damage"),
        }
        storage.cut_power();
    }
    storage.fail_after(u64::MAX);
    let lost = run(seed, async |env| {
        let node = Node::start(env.clone(), Arc::new(storage.clone()), options()).await;
        let node = node.unwrap_or_else(|error| panic!("{case}: {error}\n{text}"));
        env.sleep(Duration::from_secs(30)).await;
        let mut found: BTreeSet<_> = node.regions().iter().flat_map(|region| scan(region, everything())).collect();
        let lost: BTreeSet<_> = (0..ROWS).filter(|number| !found.remove(&cell_text(*number))).collect();
        assert!(found.iter().all(|cell| cell.starts_with("z f:count=")), "{case}: made up {found:?}");
        assert_eq!(check(&env, storage).await.unwrap().damage, [], "{case}");
        lost
    });
    assert!(lost.is_empty() || text.contains("Lost: "), "{case}: lost {lost:?} in silence\n{text}");
    // Whatever is not served is still stored, if it was before the salvage.
    let holds = |objects: &BTreeMap<String, Bytes>, number: usize| {
        let value = format!("value{number}");
        objects.values().any(|bytes| {
            memchr::memmem::find_iter(bytes, &value)
                .any(|at| !bytes[at + value.len()..].first().is_some_and(u8::is_ascii_digit))
        })
    };
    let is_needed = |name: &String| !name.starts_with("wal/");
    let (files, after) = (before.into_iter().filter(|(name, _)| is_needed(name)).collect(), objects(storage));
    assert_eq!(lost.iter().find(|number| holds(&files, **number) && !holds(&after, **number)), None, "{case}\n{text}");
    (text, lost)
}

/// Where an object's contents end, and the zeros after a segment's frames or in a trailer begin.
fn used_len(bytes: &[u8]) -> usize {
    bytes[..bytes.len() - 4].iter().rposition(|byte| *byte != 0).unwrap() + 1
}

#[test]
fn any_object_may_be_damaged_or_missing() {
    for (medium, is_collected) in [(Medium::Disk, false), (Medium::Disk, true), (Medium::Bucket, true)] {
        let whole = lived_in(medium, is_collected);
        let (text, lost) = salvage_and_serve(&whole.fork(0), 0, "no damage");
        assert!(text.ends_with("No damage.") && lost.is_empty(), "{text}");
        let mut random = fastrand::Rng::with_seed(1);
        for (turn, (name, bytes)) in (0..).zip(objects(&whole)) {
            // Many objects are alike, and share the harms among them.
            let is_one_of_many = name.starts_with("data/") || medium == Medium::Bucket;
            for harm in (0..3).filter(|harm| !is_one_of_many || *harm == (turn + u8::from(is_collected)) % 3) {
                let (seed, at) = (random.u64(..1 << 32), random.usize(..used_len(&bytes)));
                let (storage, case) = (whole.fork(seed), format!("{medium:?} {is_collected} {name} {harm} at {at}"));
                match harm {
                    0 => storage.damage(&name, at),
                    1 => storage.alter(&name, |bytes| random.fill(&mut bytes[at.saturating_sub(200)..=at])),
                    _ => storage.delete(std::slice::from_ref(&name)).unwrap(),
                }
                // Nothing can show that the last object of a bucket's log was ever there.
                let is_last = |folder: &str| whole.names().iter().rfind(|name| name.starts_with(folder)) == Some(&name);
                if !(harm == 2 && medium == Medium::Bucket && (is_last("wal/") || is_last("catalog/"))) {
                    let (text, lost) = salvage_and_serve(&storage.fork(seed), seed, &case);
                    assert!(harm > 0 || name.starts_with("catalog/") || lost.len() <= 3, "{case}: {lost:?}\n{text}");
                }
            }
        }
    }
}

/// Damages each frame of the catalog in turn, and returns how many rows each has cost.
fn lose_each_edit(whole: &Simulated) -> Vec<usize> {
    let name = numbered("catalog", 0);
    let frames = Pieces::new(objects(whole)[&name].clone(), None).filter(|(_, piece)| piece.header().is_some());
    let lose = |(seed, (offset, _))| {
        let (storage, case) = (whole.fork(seed), format!("frame {seed}"));
        storage.damage(&name, offset + 52);
        let refusal = run(seed, async |env| Node::start(env, Arc::new(storage.fork(0)), options()).await.err());
        assert!(matches!(refusal, Some(Error::Corrupt { .. })), "{case}");
        salvage_and_serve(&storage, seed, &case).1.len()
    };
    (0..).zip(frames).map(lose).collect()
}

#[test]
fn a_lost_edit_costs_at_most_one_flush_or_the_unflushed_writes() {
    let costs = lose_each_edit(&lived_in(Medium::Disk, false));
    assert!(costs.len() > 10 && costs.iter().all(|rows| *rows <= 10), "{costs:?}");
}

#[test]
fn the_wal_shows_that_a_table_was_altered_and_enabled() {
    let storage = Simulated::new(Medium::Disk, 1);
    run(1, async |env| {
        let (node, mut schema) = (start(&env, &storage).await, table(&[]).schema().clone());
        schema.column_families.pop();
        let _upkeep = node.schema_locks.lock_upkeep().await;
        node.create_table(&TableDescriptor::parse(schema).unwrap(), vec![]).await.unwrap();
        node.disable_table(&name()).await.unwrap();
        node.modify_table(&name(), |_| Ok(table(&[])), |_| vec![]).await.unwrap();
        node.enable_table(&name()).await.unwrap();
        write_rows(&node, 0..ROWS).await;
    });
    let costs = lose_each_edit(&storage);
    assert_eq!(costs.iter().filter(|rows| **rows > 0).count(), 1, "only the table's creation is needed: {costs:?}");
}

#[test]
fn the_report_names_what_is_lost() {
    let whole = lived_in(Medium::Disk, true);
    for (number, folder, losses) in [
        (45, "data/", &["Lost: cells of table t, family g, in rows 'row"][..]),
        (5, "data/", &["Lost: cells of snapshot s, family g", "Lost: cells of table t, family g"]),
        (52, "wal/", &["Lost: 1 record of table t, in the region from '' to 'row30'", "family f, row 'row04'"]),
    ] {
        let (storage, value) = (whole.fork(1), format!("value{number}\0"));
        for (name, bytes) in objects(&whole).into_iter().filter(|(name, _)| name.starts_with(folder)) {
            let is_value = |at: &usize| !bytes[at + value.len() - 1].is_ascii_digit();
            let found = memchr::memmem::find_iter(&bytes, value.trim_end_matches('\0')).find(is_value);
            found.into_iter().for_each(|at| storage.damage(&name, at));
        }
        let (text, lost) = salvage_and_serve(&storage, 1, &value);
        assert!(lost.contains(&number) && losses.iter().all(|loss| text.contains(loss)), "{lost:?}\n{text}");
    }
}

#[test]
fn a_damaged_checkpoint_costs_nothing() {
    let storage = lived_in(Medium::Disk, true);
    storage.damage(storage.names().iter().find(|name| name.starts_with("checkpoint/")).unwrap(), 100);
    let (text, lost) = salvage_and_serve(&storage, 1, "checkpoint");
    assert!(text.contains("Nothing is lost") && lost.is_empty(), "{text}");
}

#[test]
fn verifying_beside_a_busy_server_finds_nothing_and_fences_no_one() {
    for (seed, medium) in (0..8).zip([Medium::Disk, Medium::Bucket].into_iter().cycle()) {
        run(seed, async |env| {
            let storage = Simulated::new(medium, seed);
            let node = start(&env, &storage).await;
            node.create_table(&table(&[]), vec![]).await.unwrap();
            let work = async {
                for number in 0..ROWS {
                    write_rows(&node, number..number + 1).await;
                    node.flush_table(&name(), &[]).await.unwrap();
                }
            };
            let verify_for_ever = async {
                loop {
                    assert_eq!(check(&env, &storage).await.unwrap().damage, [], "{medium:?}, seed {seed}");
                }
            };
            tokio::select! {
                biased;
                () = work => {}
                _ = verify_for_ever => {}
            }
        });
    }
}
