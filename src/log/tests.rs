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
    Log::start(place.clone(), Position(0), LogOptions { always_sync: true, frames_in_flight: 4 })
}

async fn write(log: &Log, record: &str) -> Result<()> {
    log.wait_for(log.append(false, |out| out.extend_from_slice(record.as_bytes())).position).await
}

async fn take_over(place: &LogPlace, start: u64) -> Result<Vec<String>> {
    let mut reader = LogReader::open(place.clone(), Position(start)).await?;
    let mut records = Vec::new();
    while let Some(frame) = reader.next_or_fence().await?.filter(|frame| !frame.is_marker()) {
        records.extend(frame.records().map(|record| String::from_utf8_lossy(record).into_owned()));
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
fn damage_before_the_last_frame_is_no_torn_tail() {
    for (medium, frame_1) in [(Medium::Disk, (0, HEADER_LEN + 5)), (Medium::Bucket, (1, 0))] {
        for offset in 0..HEADER_LEN + 5 {
            run(1, async |env| {
                let storage = Simulated::new(medium, 1);
                let place = place(&env, &storage);
                let log = start(&place);
                for record in ["a", "b", "c"] {
                    write(&log, record).await.unwrap();
                }
                storage.damage(&place.object(Position(frame_1.0)), frame_1.1 + offset);
                assert!(matches!(take_over(&place, 0).await, Err(Error::Corrupt { .. })), "{medium:?} {offset}");
            });
        }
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
                env.sleep(std::time::Duration::from_millis(seed % 40)).await;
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
