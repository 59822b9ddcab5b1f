use std::time::Duration;

use super::{frame::HEADER_LEN, *};
use crate::{
    env::simulated::run,
    error::Error,
    storage::simulated::{Medium, Simulated},
};

fn place(env: &Env, storage: &Simulated) -> LogPlace {
    LogPlace { env: env.clone(), storage: Arc::new(storage.clone()), folder: "wal/1".into(), id: 7 }
}

fn start(place: &LogPlace) -> Arc<Log> {
    Log::start(place.clone(), Position(0), options(true))
}

fn options(always_sync: bool) -> LogOptions {
    LogOptions { always_sync, frames_in_flight: 4, frame_interval: Duration::from_millis(2) }
}

async fn write(log: &Log, record: &str) -> Result<()> {
    log.wait_for(log.append(false, |out| out.extend_from_slice(record.as_bytes())).position).await
}

async fn take_over(place: &LogPlace, start: u64) -> Result<Vec<String>> {
    let mut reader = LogReader::open(place.clone(), Position(start)).await?;
    let mut records = Vec::new();
    while let Some(frame) = reader.next_or_fence().await?.filter(|frame| !frame.is_marker()) {
        records.extend(
            frame
                .records()
                .filter(|record| !record.is_empty())
                .map(|record| String::from_utf8_lossy(record).into_owned()),
        );
    }
    Ok(records)
}

#[test]
fn records_that_wait_together_share_a_frame() {
    run(1, async |env| {
        let place = place(&env, &Simulated::new(Medium::Disk, 1));
        let log = start(&place);
        assert_eq!(tokio::join!(write(&log, "a"), write(&log, "b")), (Ok(()), Ok(())));
        write(&log, "c").await.unwrap();
        assert_eq!(log.acknowledged(), Position(2));
        assert_eq!(take_over(&place, 0).await.unwrap(), ["a", "b", "c"]);
        assert_eq!(take_over(&place, 1).await.unwrap(), ["c"]);
    });
}

#[test]
fn frames_keep_their_distance_in_a_bucket_and_none_is_sent_unasked() {
    run(1, async |env| {
        let options = LogOptions { frame_interval: Duration::from_millis(50), ..options(true) };
        let log = Log::start(place(&env, &Simulated::new(Medium::Bucket, 1)), Position(0), options);
        for _ in 0..1000 {
            log.append(false, |out| out.push(1));
            env.sleep(Duration::from_millis(1)).await;
        }
        env.sleep(Duration::from_secs(60)).await;
        assert!((15..=21).contains(&log.acknowledged().0) && log.backlog_bytes() == 0, "{:?}", log.acknowledged());
    });
}

/// Writes a frame for each record, and returns the object and offset of each.
async fn write_each(place: &LogPlace, log: &Log, records: &[&str]) -> Vec<(String, usize)> {
    let (mut places, mut offset) = (Vec::new(), 0);
    for (position, record) in (0..).map(Position).zip(records) {
        write(log, record).await.unwrap();
        let on_disk = place.storage.disk().is_some();
        places.push(if on_disk { (place.object(Position(0)), offset) } else { (place.object(position), 0) });
        offset += HEADER_LEN + 4 + record.len();
    }
    places
}

#[test]
fn a_changed_byte_of_any_frame_is_no_torn_tail_and_mending_keeps_the_others() {
    for (medium, always_sync) in [(Medium::Disk, true), (Medium::Disk, false), (Medium::Bucket, true)] {
        for (frame, offset) in (1..4).flat_map(|frame| (0..HEADER_LEN + 5).map(move |offset| (frame, offset))) {
            run(1, async |env| {
                let (storage, mut records) = (Simulated::new(medium, 1), vec!["a", "b", "c", "d"]);
                let place = place(&env, &storage);
                let log = Log::start(place.clone(), Position(0), options(always_sync));
                let (object, start) = write_each(&place, &log, &records).await.remove(frame);
                log.fail(Error::Stopping);
                storage.damage(&object, start + offset);
                let outcome = take_over(&place, 0).await;
                assert!(matches!(outcome, Err(Error::Corrupt { .. })), "{medium:?} {frame} {offset}: {outcome:?}");
                let copy = LogPlace { storage: Arc::new(storage.fork(1)), ..place.clone() };
                let after = take_over(&copy, frame as u64 + 1).await.unwrap();
                assert_eq!(after, records[frame + 1..], "damage before the start does not count");

                let (mut reader, mut gaps) = (LogReader::open(place.clone(), Position(0)).await.unwrap(), Vec::new());
                while let Some(step) = reader.step().await.unwrap() {
                    gaps.extend(if let Step::Gap(gap) = step { Some(gap.positions) } else { None });
                }
                place.mend(&gaps).unwrap();
                records.remove(frame);
                assert_eq!(take_over(&place, 0).await.unwrap(), records, "{medium:?} {frame} {offset}");
            });
        }
    }
}

#[test]
fn a_blank_sector_in_the_last_frame_is_a_torn_tail_only_until_the_log_has_been_quiet() {
    for is_quiet in [false, true] {
        run(1, async |env| {
            let storage = Simulated::new(Medium::Disk, 1);
            let place = place(&env, &storage);
            let log = start(&place);
            let (object, _) = write_each(&place, &log, &["a", &"b".repeat(2000)]).await.remove(1);
            if is_quiet {
                env.sleep(Duration::from_secs(60)).await;
                assert_eq!(log.acknowledged(), Position(3));
            }
            storage.alter(&object, |segment| segment[512..1024].fill(0));
            assert_eq!(take_over(&place, 0).await.ok(), (!is_quiet).then(|| vec!["a".to_owned()]));
        });
    }
}

#[test]
fn a_last_frame_cut_short_anywhere_is_a_torn_tail() {
    for len in 0..HEADER_LEN + 5 {
        run(1, async |env| {
            let storage = Simulated::new(Medium::Disk, 1);
            let place = place(&env, &storage);
            let (object, start) = write_each(&place, &start(&place), &["a", "b"]).await.remove(1);
            storage.alter(&object, |segment| segment.truncate(start + len));
            assert_eq!(take_over(&place, 0).await.unwrap(), ["a"], "{len}");
        });
    }
}

#[test]
fn a_fenced_writer_acknowledges_nothing_that_its_successor_missed() {
    for seed in 0..200 {
        run(seed, async |env| {
            let place = place(&env, &Simulated::new(Medium::Bucket, seed));
            let log = start(&place);
            let writer = async |name: &str| {
                let mut acknowledged = Vec::new();
                for record in (0..20).map(|number| format!("{name}{number}")) {
                    match write(&log, &record).await {
                        Ok(()) => acknowledged.push(record),
                        Err(error) => assert!(matches!(error, Error::Fenced(_))),
                    }
                }
                acknowledged
            };
            let successor = async {
                env.sleep(Duration::from_millis(seed % 40)).await;
                take_over(&place, 0).await.unwrap()
            };
            let (a, b, taken) = tokio::join!(biased; writer("a"), writer("b"), successor);
            assert!(a.iter().chain(&b).all(|record| taken.contains(record)), "seed {seed}");
            assert_eq!(take_over(&place, 0).await.unwrap(), taken, "seed {seed}");
            place.delete_before(None).await.unwrap();
            assert!(write(&log, "late").await.is_err(), "seed {seed}");
        });
    }
}
