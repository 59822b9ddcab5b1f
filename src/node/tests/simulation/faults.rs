//! What befalls the servers and their storage.

use super::*;

pub async fn inflict_one(world: &Arc<World>, random: &mut fastrand::Rng) {
    let (env, owner) = (&world.env, world.ensure_owner().await);
    let millis = |random: &mut fastrand::Rng, range| Duration::from_millis(random.u64(range));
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
        4 => {
            let usual_percent = store.set_trouble(100);
            env.sleep(millis(random, 100..5000)).await;
            store.set_trouble(usual_percent);
        }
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

/// A kill leaves what is unsynced in the page cache, for a later power cut to take.
fn crash(world: &World, random: &mut fastrand::Rng) {
    world.kill_all();
    if random.u8(..4) != 0 {
        world.stores().for_each(Simulated::cut_power);
    }
}
