//! What befalls the servers and their storage.

use super::{fabric::ETCD, *};

fn millis(random: &mut fastrand::Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(random.u64(range))
}

pub async fn inflict_one(world: &Arc<World>, random: &mut fastrand::Rng) {
    let (env, owner) = (&world.env, world.supervise().await);
    env.sleep(millis(random, 50..700)).await;
    // A disk is locked by one process at a time.
    let is_shared = world.stores().all(|store| store.disk().is_none());
    let store = random.choice(world.stores().collect::<Vec<_>>()).unwrap();
    match random.u8(..8) {
        0 | 1 => crash(world, random),
        2 => {
            // In the middle of a job, or of the next start.
            if random.bool() {
                crash(world, random);
                world.launch();
            }
            store.fail_after(random.u64(1..25));
            env.sleep(millis(random, 100..600)).await;
            crash(world, random);
            store.fail_after(u64::MAX);
        }
        3 => {
            let Server { process, node } = owner;
            process.env.clone().spawn(async move {
                drop(node.stop().await);
                process.kill();
            });
            env.sleep(millis(random, 0..1500)).await;
            crash(world, random);
        }
        4 if store.disk().is_some() => {
            store.fill_up();
            if random.bool() {
                crash(world, random);
                world.launch();
            }
            env.sleep(millis(random, 100..2500)).await;
            store.clear_out();
        }
        4 => interrupt(env, store, millis(random, 100..5000)).await,
        5 if is_shared => {
            // Two rivals, of which one may stall at any point of its start.
            let rival = world.launch();
            env.sleep(millis(random, 0..150)).await;
            if random.bool() {
                rival.freeze(millis(random, 0..6000));
                world.launch();
            }
            env.sleep(millis(random, 0..4000)).await;
        }
        _ if is_shared => {
            // Often for long enough that its successor has deleted what it was about to write, or to read.
            let duration = millis(random, 0..6000);
            owner.process.freeze(duration);
            world.launch();
            env.sleep(duration).await;
        }
        _ => owner.process.freeze(millis(random, 0..4000)),
    }
    if random.bool() {
        world.stores().for_each(Simulated::land_late_requests);
    }
}

pub async fn inflict_on_cluster(world: &Arc<World>, fabric: &Fabric, random: &mut fastrand::Rng) {
    let (env, master) = (&world.env, world.supervise().await);
    env.sleep(millis(random, 50..1500)).await;
    let Server { process, node } = match random.u8(..3) {
        0 => master,
        _ => world.route(Some(ROWS[random.usize(..ROWS.len())])).unwrap_or(master),
    };
    let (port, etcd) = (node.member.name.port() as u16, fabric.etcd.lock().clone());
    match random.u8(..12) {
        0 | 1 => process.kill(),
        2 => {
            // And then its heir, often before that has flushed what it replayed.
            process.kill();
            env.sleep(millis(random, 1500..3500)).await;
            world.route(random.choice(ROWS)).into_iter().for_each(|heir| heir.process.kill());
        }
        3 | 4 => process.freeze(millis(random, 0..6000)),
        5 | 6 => {
            let ports = ETCD..=world.processes.lock().len() as u16 + 3;
            let cuts = ports.flat_map(|other| [(port, other), (other, port)]);
            let (spares_etcd, is_partial) = (random.u8(..3) == 0, random.bool());
            let cuts = cuts.filter(|(_, to)| if *to == ETCD { !spares_etcd } else { !is_partial || random.bool() });
            fabric.cuts.lock().extend(cuts);
            env.sleep(millis(random, 500..if spares_etcd { 22_000 } else { 6000 })).await;
            fabric.cuts.lock().clear();
        }
        7 => {
            etcd.set_down(true);
            env.sleep(millis(random, 0..4000)).await;
            if random.bool() { etcd.empty() } else { etcd.set_down(false) }
        }
        8 => {
            // The old nodes keep their etcd, and know nothing of the new.
            *fabric.etcd.lock() = SimulatedEtcd::start(env);
            world.launch();
            env.sleep(millis(random, 0..6000)).await;
        }
        9 => {
            let stopping = process.clone();
            process.env.spawn(async move {
                if node.hand_over().await.is_ok() {
                    drop(node.stop().await);
                }
                stopping.kill();
            });
            env.sleep(millis(random, 0..2500)).await;
            process.kill();
        }
        10 => {
            interrupt(env, random.choice(world.stores().collect::<Vec<_>>()).unwrap(), millis(random, 100..25_000))
                .await
        }
        _ => world.kill_all(),
    }
    env.sleep(millis(random, 0..3000)).await;
    if random.bool() {
        world.stores().for_each(Simulated::land_late_requests);
    }
}

async fn interrupt(env: &Env, store: &Simulated, duration: Duration) {
    let usual_percent = store.set_trouble(100);
    env.sleep(duration).await;
    store.set_trouble(usual_percent);
}

/// A kill leaves what is unsynced in the page cache, for a later power cut to take.
fn crash(world: &World, random: &mut fastrand::Rng) {
    world.kill_all();
    if random.u8(..4) != 0 {
        world.stores().for_each(Simulated::cut_power);
    }
}
