use super::*;
use crate::catalog::SnapshotInfo;

async fn snapshot(node: &Node, name: &str) {
    let info = SnapshotInfo { name: name.into(), table: ORDERS.into(), created_at: 1, ..SnapshotInfo::default() };
    node.take_snapshot(info).await.unwrap();
}

async fn export(node: &Arc<Node>, snapshot: &str, destination: &Path) -> Result<String, String> {
    run(node, Work::Export(Export { snapshot: snapshot.into(), destination: destination.display().to_string() })).await
}

/// That real HBase reads an export the same way is for `MigrationTest` to show.
#[test]
fn an_export_holds_each_references_rows_and_order() {
    let site = Site::new();
    let out = site.folder.path().join("out");
    site.serve(async |node| {
        import(node, site.snapshot()).await.unwrap();
        snapshot(node, "split").await;
        let names: Vec<_> = node.regions().iter().map(|region| region.info.name().clone()).collect();
        node.merge_regions(&names, false).await.unwrap();
        snapshot(node, "merged").await;
        compact(node).await;
        snapshot(node, "compacted").await;
        for (snapshot, rewrites) in [("split", true), ("merged", true), ("compacted", false)] {
            let report = export(node, snapshot, &out).await.unwrap();
            assert_eq!(!report.ends_with(" 0 rewritten"), rewrites, "{report}");
            let (source, name) = (out.display().to_string(), Some(snapshot.to_owned()));
            import(node, Import { source, snapshot: name.clone(), new_name: name, ..Import::default() }).await.unwrap();
            assert_eq!(versions(node, snapshot), from_hbase(ORDERS));
        }
    });
    assert_eq!(fs::read_dir(out.join(".hbase-snapshot/.tmp")).unwrap().count(), 0);
}

#[test]
fn a_failed_export_leaves_no_snapshot_and_a_finished_one_is_never_overwritten() {
    let site = Site::new();
    let out = site.folder.path().join("out");
    site.serve(async |node| {
        import(node, site.snapshot()).await.unwrap();
        compact(node).await;
        snapshot(node, "s").await;
        assert!(export(node, "other", &out).await.unwrap_err().contains("doesn't exist") && !out.exists());
        assert!(export(node, "s", &site.folder.path().join("own/x")).await.unwrap_err().contains("own data"));

        let path = site.folder.path().join("own").join(&node.regions()[0].references()[0].name);
        let before = change(&path, |bytes| bytes[40] ^= 1);
        assert!(export(node, "s", &out).await.unwrap_err().contains("fails its checksum"));
        assert!(!out.join(".hbase-snapshot/s").exists());
        write(&path, before);
        export(node, "s", &out).await.unwrap();
        let written = tree(&out);
        assert!(export(node, "s", &out).await.unwrap_err().contains("never overwrites"));
        assert_eq!(tree(&out), written);
    });
}
