use super::*;
use crate::hfile::{Metadata, copy_checked};

#[test]
fn a_root_reads_as_it_did_in_hbase_and_is_left_as_it_was() {
    let site = Site::new();
    let before = tree(&site.root);
    let report = site.serve(async |node| import(node, site.everything()).await.unwrap());
    assert!(report.contains("Created the namespace shop") && report.contains("Imported shop:orders: 2 regions"));
    assert_eq!((tree(&site.root), site.own_files("import")), (before, vec![]));
    site.serve(async |node| {
        assert_eq!(tables(node), ["observed", "shop:copy", ORDERS, "tracked"]);
        assert_eq!(node.namespace("shop").unwrap().configuration[0].value, "sales");
        assert_eq!(node.regions_of(&name("tracked")).len(), 3);
        assert_eq!(node.regions_of(&name("observed"))[0].table.foreign_coprocessors().count(), 0);
        node.enable_table(&name("shop:copy")).await.unwrap();
        for _ in 0..2 {
            for table in ["observed", ORDERS, "tracked"] {
                assert_eq!(versions(node, table), from_hbase(table));
            }
            assert_eq!(versions(node, "shop:copy"), from_hbase(ORDERS));
            compact(node).await;
        }
    });
}

#[test]
fn a_snapshot_is_found_by_name_by_path_or_as_the_only_one() {
    let site = Site::new();
    fs::remove_dir_all(site.root.join("data/hbase")).unwrap();
    let by_path = format!("file://{}/.hbase-snapshot/orders_1/", site.root.display());
    site.serve(async |node| {
        let requests = [site.snapshot(), site.everything(), Import { source: by_path, ..site.everything() }];
        for (request, table) in requests.into_iter().zip(["a", "b", "new:c"]) {
            import(node, Import { new_name: Some(table.into()), ..request }).await.unwrap();
            assert_eq!(versions(node, table), from_hbase(ORDERS));
        }
    });
}

#[test]
fn files_without_mob_references_are_copied_unchanged_and_once() {
    let site = Site::new();
    site.serve(async |node| import(node, site.snapshot()).await.unwrap());
    let own: Vec<_> = tree(&site.folder.path().join("own/data")).into_values().collect();
    for path in site.find(r"data/shop/orders/\w+/[ab]/\w+") {
        let original = fs::read(&path).unwrap();
        assert_eq!(own.iter().filter(|copy| **copy == original).count(), 1, "{path:?}");
    }
}

#[test]
fn a_second_run_copies_only_what_the_first_did_not() {
    let site = Site::new();
    let victim = &site.find(r"mobdir/data/shop/orders/.*")[0];
    let contents = fs::read(victim).unwrap();
    fs::remove_file(victim).unwrap();
    site.serve(async |node| {
        let failure = import(node, site.everything()).await.unwrap_err();
        assert!(failure.contains("which is missing"), "{failure}");
        assert_eq!(tables(node), [""; 0]);
    });
    let finished = site.own_files("import");
    assert!(!finished.is_empty() && finished == site.own_files("data"));
    // What a kill leaves: half a file, and a receipt that cannot be read.
    write(&site.folder.path().join(format!("own/data/{:016x}{:016x}", 1, u64::MAX)), "half");
    change(&site.folder.path().join("own/import").join(&finished[0]), |bytes| bytes[40] ^= 1);

    write(victim, contents);
    site.serve(async |node| {
        node.collect_now().await;
        assert_eq!(site.own_files("data"), finished);
        let report = import(node, site.everything()).await.unwrap();
        assert!(report.contains("copied by an earlier run"), "{report}");
        assert_eq!(versions(node, ORDERS), from_hbase(ORDERS));
        let (files, state) = (site.own_files("data"), node.catalog.state());
        assert!(finished[1..].iter().all(|name| files.contains(name)) && !files.contains(&finished[0]));
        assert!(files.iter().all(|name| state.claims.contains(&format!("data/{name}"))));
    });
    assert_eq!(site.own_files("import"), [""; 0]);
}

#[test]
fn what_an_abandoned_import_copied_can_be_discarded() {
    let site = Site::new();
    site.serve(async |node| {
        import(node, site.only("tracked")).await.unwrap();
        let kept = site.own_files("data");
        fs::remove_dir_all(site.root.join("mobdir")).unwrap();
        import(node, site.snapshot()).await.unwrap_err();
        assert_ne!(site.own_files("data"), kept);
        run(node, Work::Discard(())).await.unwrap();
        assert_eq!((site.own_files("data"), site.own_files("import")), (kept, vec![]));
    });
}

#[test]
fn a_cancelled_import_commits_nothing() {
    let site = Site::new();
    site.serve(async |node| {
        let progress = Arc::new(crate::migrate::progress::Progress::default());
        progress.cancel();
        let outcome = crate::migrate::import::run(node.clone(), site.everything(), progress).await;
        assert!(outcome.unwrap_err().to_string().contains("interrupted"));
        assert_eq!(tables(node), [""; 0]);
    });
}

#[test]
fn files_that_hbase_would_not_open_are_left_behind() {
    let site = Site::new();
    let stray = fs::read(&site.find(r"data/default/observed/\w+/a/\w+")[0]).unwrap();
    for list in site.find(r"data/default/tracked/\w+/a/\.filelist/.*") {
        write(&list.parent().unwrap().with_file_name("abc"), &stray);
        write(&list.with_file_name("f1.99999999999999"), [0, 0, 0, 9, 1]);
    }
    write(&site.root.join("data/default/notes.txt"), "not a table");
    let schema = &site.find(r"data/default/tracked/\.tabledesc/.*")[0];
    write(&schema.with_file_name(".tableinfo.0000000099.500"), "PBUF");
    site.serve(async |node| {
        import(node, site.only("tracked")).await.unwrap();
        assert_eq!(versions(node, "tracked"), from_hbase("tracked"));
    });
}

#[test]
fn a_compactions_input_is_left_behind_if_it_is_still_beside_the_output() {
    let site = Site::new();
    let read = |path: &Path| bytes::Bytes::from(fs::read(path).unwrap());
    let replaced = |path: &Path| Metadata::read("", read(path).len() as u64, &read(path)).unwrap().compacted;
    let files = site.find(r"data/shop/orders/\w+/a/\w+");
    let output = files.iter().find(|path| !replaced(path).is_empty()).unwrap();
    let store = site.find(r"data/default/observed/\w+/a/\w+").remove(0);
    fs::rename(&store, store.with_file_name(std::str::from_utf8(&replaced(output)[0]).unwrap())).unwrap();
    fs::copy(output, &store).unwrap();
    site.serve(async |node| {
        assert!(import(node, site.only("observed")).await.unwrap().contains(" in 1 file"));
        assert!(versions(node, "observed").iter().all(|line| line.starts_with("row")));
    });
}

#[test]
fn a_copy_is_whole_whatever_its_window_and_finds_any_flipped_bit() {
    let site = Site::new();
    let file = site
        .find(r"data/shop/orders/\w+/b/\w+")
        .iter()
        .map(|path| fs::read(path).unwrap())
        .max_by_key(Vec::len)
        .unwrap();
    let copy = |file: &[u8], window_bytes| {
        let (source, mut copy) = (bytes::Bytes::copy_from_slice(file), Vec::new());
        let write = |bytes: &[u8]| {
            copy.extend_from_slice(bytes);
            Ok(())
        };
        copy_checked("", file.len() as u64, &source, window_bytes, write).map(|()| copy)
    };
    for window_bytes in [1, 33, 1000, 1500, 1 << 20] {
        assert_eq!(copy(&file, window_bytes).as_ref(), Ok(&file));
    }
    let mut random = fastrand::Rng::with_seed(1);
    for at in 0..file.len() - 4096 {
        let mut damaged = file.clone();
        damaged[at] ^= 1 << random.u8(..8);
        assert!(copy(&damaged, 1500).is_err(), "{at}");
    }
}
