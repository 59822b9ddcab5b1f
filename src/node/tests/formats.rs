//! Storage that each format's first release wrote. These files must never be written again.

use std::{fs, path::Path};

use super::*;

fn copy_into(storage: &Simulated, root: &Path, folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            copy_into(storage, root, &path);
        } else {
            let name = path.strip_prefix(root).unwrap().to_str().unwrap();
            assert_eq!(storage.create(name, fs::read(&path).unwrap().into()), Ok(true));
        }
    }
}

/// A checkpoint, later edits, two regions' HFiles, a nonce file, and the WAL of a server that was killed.
#[test]
fn format_1_opens_whole() {
    let (storage, root) = (
        Simulated::new(Medium::Disk, 1),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src/node/tests/testdata/format-1"),
    );
    copy_into(&storage, &root, &root);
    run(1, async |env| {
        let node = start(&env, &storage).await;
        let query = || Query { max_versions: 2, ..everything() };
        assert!(node.namespace("shop").is_ok());
        assert_eq!(scan(&region_of(&node, "a"), query()), ["a f:q=logged", "a f:q=flushed"]);
        assert_eq!(scan(&region_of(&node, "x"), query()), [r"x g:n=\x00\x00\x00\x00\x00\x00\x00\x07", "z g:q=expires"]);
        let nonce_files: Vec<_> =
            node.catalog.state().regions().flat_map(|region| region.flushed.nonce_files.clone()).collect();
        assert_eq!(nonce_files.iter().map(|file| file.load(&storage, &node.host.nonces)).collect::<Vec<_>>(), [Ok(())]);
    });
}
