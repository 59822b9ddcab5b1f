use super::*;
use crate::storage::{
    Storage,
    simulated::{Counted, Medium, Simulated},
};

const SIZE: usize = EXTENT_BYTES as usize + 123_457;

/// Reads all of it, in pieces that fit no page, and says how many reads reached the source.
fn misses(cache: &Arc<DiskCache>, database: &str, source: &Arc<Counted>) -> usize {
    let (reader, before) = (cache.file(database, "data/a").before(source.clone(), SIZE as u64), source.reads());
    for (piece, offset) in source.bytes.chunks(300_001).zip((0..).step_by(300_001)) {
        assert!(reader.read_at(offset, piece.len()).unwrap() == piece, "at {offset}");
        assert!(reader.read_resident(offset, 100).is_none_or(|bytes| bytes == piece[..100]));
    }
    source.reads() - before
}

fn files(cache: &DiskCache) -> Vec<PathBuf> {
    fs::read_dir(&cache.folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn what_is_written_through_is_read_after_a_restart_but_only_by_its_own_database() {
    let (root, source) = (tempfile::tempdir().unwrap(), Counted::noise(SIZE));
    let cache = DiskCache::open(root.path(), 64 << 20).unwrap();
    let mut upload = cache.file("db", "data/a").beside(Simulated::new(Medium::Bucket, 1).upload("data/a").unwrap());
    source.bytes.chunks(700_001).for_each(|piece| upload.write(piece).unwrap());
    upload.finish().unwrap();
    assert_ne!(DiskCache::open(root.path(), 64 << 20).unwrap().folder, cache.folder);
    drop(cache);

    let cache = DiskCache::open(root.path(), 64 << 20).unwrap();
    assert_eq!([misses(&cache, "db", &source), misses(&cache, "other", &source)], [0, 29]);
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    cache.forget(&["data/a".into()]);
    assert_eq!((files(&cache).len(), cache.extents.weight()), (0, 0));
}

#[test]
fn damage_and_loss_cost_one_more_read() {
    let (root, source) = (tempfile::tempdir().unwrap(), Counted::noise(SIZE));
    let cache = DiskCache::open(root.path(), 64 << 20).unwrap();
    assert_eq!(misses(&cache, "db", &source), 29);
    let harms: [fn(&File) -> io::Result<()>; 3] =
        [|file| file.write_all_at(b"x", 50_000), |file| file.write_all_at(b"x", 1), |file| file.set_len(10_000)];
    for harm in harms {
        files(&cache).iter().for_each(|path| harm(&File::options().write(true).open(path).unwrap()).unwrap());
        assert!(misses(&cache, "db", &source) > 0);
        assert_eq!(misses(&cache, "db", &source), 0);
    }
    fs::remove_dir_all(root.path()).unwrap();
    assert_eq!([misses(&cache, "other", &source), misses(&cache, "other", &source)], [29, 0]);
}

#[test]
fn bytes_that_came_wrong_from_the_bucket_are_fetched_again_once_distrusted() {
    let (root, right) = (tempfile::tempdir().unwrap(), Counted::noise(SIZE));
    let cache = DiskCache::open(root.path(), 64 << 20).unwrap();
    let reader = |source| cache.file("db", "data/a").before(source, SIZE as u64);
    reader(Arc::new(Bytes::from(vec![7; SIZE]))).read_at(5000, 9).unwrap();
    assert_eq!(reader(right.clone()).read_at(5000, 9).unwrap(), [7; 9][..]);
    assert!(reader(right.clone()).distrust(5000, 9));
    assert_eq!(reader(right.clone()).read_at(5000, 9).unwrap(), right.bytes[5000..5009]);
}

#[test]
fn it_keeps_to_its_limit_and_to_a_lower_one_after_a_restart() {
    let (root, source) = (tempfile::tempdir().unwrap(), Counted::noise(1 << 20));
    for (limit_bytes, names) in [(8 << 20, 0..20), (3 << 20, 0..0)] {
        let cache = DiskCache::open(root.path(), limit_bytes).unwrap();
        for name in names {
            cache.file("db", &name.to_string()).before(source.clone(), 1 << 20).read_at(0, 1 << 20).unwrap();
        }
        let used_bytes: u64 = files(&cache).iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!((limit_bytes / 2..=limit_bytes).contains(&used_bytes), "{used_bytes}");
    }
}
