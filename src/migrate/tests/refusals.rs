use hbase_protos as pb;
use prost::Message;

use super::*;
use crate::{
    cell::{CellBlock, CellParts, SequenceId},
    hfile::{Writer, WriterOptions},
    storage::Storage,
};

/// Expects the import to fail for this cause, and to create nothing. Returns how many files it had copied.
#[track_caller]
fn refused(site: &Site, request: Import, cause: &str) -> usize {
    let (outcome, tables) = site.serve(async |node| {
        let outcome = import(node, request).await;
        assert!(node.namespace("shop").is_err());
        (outcome, tables(node))
    });
    assert!(outcome.as_ref().is_err_and(|failure| failure.contains(cause)) && tables.is_empty(), "{outcome:?}");
    site.own_files("data").len()
}

fn change_manifest(site: &Site, edit: impl FnOnce(&mut pb::SnapshotDataManifest)) {
    change(&site.root.join(".hbase-snapshot/orders_1/data.manifest"), |bytes| {
        let mut manifest = pb::SnapshotDataManifest::decode(&bytes[..]).unwrap();
        edit(&mut manifest);
        *bytes = manifest.encode_to_vec();
    });
}

fn pair(key: &'static str, value: &'static str) -> pb::BytesBytesPair {
    pb::BytesBytesPair { first: key.into(), second: value.into() }
}

#[test]
fn writes_that_are_in_no_hfile_stop_the_import_of_a_root() {
    let site = Site::new();
    let region = site.find(r"data/default/observed/\w+/\.regioninfo")[0].with_file_name("");
    for path in [
        site.root.join("WALs/host,1,2-splitting/host%2C1%2C2.3"),
        region.join("recovered.edits/0000000000000000012"),
        region.join("a/recovered.hfiles/12"),
    ] {
        write(&path, "");
        assert_eq!(refused(&site, site.everything(), "did not stop cleanly"), 0);
        fs::remove_file(path).unwrap();
    }

    fs::remove_dir_all(site.root.join("WALs")).unwrap();
    fs::remove_dir_all(site.root.join("data/hbase/meta/1588230740/recovered.edits")).unwrap();
    refused(&site, site.everything(), "--wal-dir");
    let wals = site.folder.path().join("wals");
    let request = Import { wal_root: Some(wals.display().to_string()), ..site.everything() };
    fs::create_dir_all(wals.join("WALs/host,1,2")).unwrap();
    write(&wals.join("data/default/t/1f/recovered.edits/12"), "");
    refused(&site, request.clone(), "did not stop cleanly");
    fs::remove_dir_all(wals.join("data")).unwrap();
    site.serve(async |node| import(node, request).await.unwrap());
}

#[test]
fn what_cannot_be_served_is_named_before_anything_is_copied() {
    let site = Site::new();
    let request = Import { drops_coprocessors: false, ..site.everything() };
    assert_eq!(refused(&site, request, "ConstraintProcessor\"]. If the table is right without them, use --drop"), 0);
    change_manifest(&site, |manifest| {
        manifest.table_schema.column_families[1].attributes.push(pair("ENCRYPTION", "AES"))
    });
    assert_eq!(refused(&site, site.snapshot(), "family 'b' has ENCRYPTION"), 0);
    change_manifest(&site, |manifest| {
        manifest.table_schema.column_families[1].attributes.pop();
        manifest.table_schema.attributes.push(pair("REGION_REPLICATION", "2"));
    });
    assert_eq!(refused(&site, site.snapshot(), "--drop-replicas"), 0);
    site.serve(async |node| import(node, Import { drops_replicas: true, ..site.snapshot() }).await.unwrap());
}

#[test]
fn cells_of_another_family_or_with_visibility_labels_are_refused() {
    for (family, tags, cause) in [("x", &[][..], "another family, 'x'"), ("a", &[0, 2, 2, 7], "visibility labels")] {
        let site = Site::new();
        let store = site.find(r"data/default/observed/\w+/a/\w+")[0].with_file_name("");
        let upload = Directory::lock(&store).unwrap().upload("1f").unwrap();
        let (mut writer, mut block) =
            (Writer::new(upload, WriterOptions { has_tags: true, ..Default::default() }), CellBlock::default());
        block.push_parts(CellParts { tags, ..CellParts::put(b"r", family.as_bytes(), b"q", 1, b"secret") });
        block.cells().for_each(|cell| writer.append(cell).unwrap());
        writer.finish(SequenceId(1)).unwrap();
        refused(&site, site.only("observed"), cause);
    }
}

#[test]
fn an_existing_table_is_never_overwritten() {
    let site = Site::new();
    site.serve(async |node| {
        import(node, Import { new_name: Some(ORDERS.into()), ..site.only("tracked") }).await.unwrap();
        for request in [site.everything(), site.snapshot()] {
            assert!(import(node, request).await.unwrap_err().contains("shop:orders exists"));
        }
        assert_eq!(tables(node), [ORDERS]);
        let report = import(node, Import { skips_existing: true, ..site.everything() }).await.unwrap();
        assert!(report.contains("Skipped shop:orders"));
        assert_eq!((tables(node).len(), versions(node, ORDERS)), (4, from_hbase("tracked")));
    });
}

#[test]
fn a_wrong_request_says_what_there_is() {
    let site = Site::new();
    let at = |path: &str| Import { source: site.folder.path().join(path).display().to_string(), ..site.everything() };
    let elsewhere = tempfile::tempdir().unwrap();
    for (request, cause) in [
        (at("missing"), "has neither"),
        (at("root/data"), "has neither"),
        (at("own"), "the server's own data"),
        (Import { source: elsewhere.path().display().to_string(), ..site.everything() }, "--external-root"),
        (Import { snapshot: Some("../x".into()), ..site.everything() }, r#"It has ["orders_1"]"#),
        (site.only("orders"), "has no table orders"),
        (Import { new_name: Some("t".into()), ..site.everything() }, "--as names one table"),
        (Import { new_name: Some("hbase:meta".into()), ..site.snapshot() }, "system table"),
    ] {
        assert_eq!(refused(&site, request, cause), 0);
    }
    fs::rename(site.root.join("data/shop"), elsewhere.path().join("shop")).unwrap();
    std::os::unix::fs::symlink(elsewhere.path().join("shop"), site.root.join("data/shop")).unwrap();
    refused(&site, site.snapshot(), "--external-root");
}

#[test]
fn a_damaged_or_missing_file_is_named() {
    let site = Site::new();
    let flip: fn(&mut Vec<u8>) = |bytes| bytes[40] ^= 1;
    let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(bytes.len() - 7);
    for (pattern, damage, request) in [
        (r"data/shop/orders/\w+/b/\w+", flip, site.snapshot()),
        (r"data/shop/orders/\w+/a/\w+_SeqId_\w+", cut, site.snapshot()),
        (r"data/shop/orders/\w+/a/\w+", Vec::clear, site.snapshot()),
        (r"data/shop/orders/\w+/a/\w+\.\w+", cut, site.only(ORDERS)),
        (r"mobdir/data/shop/orders/.*", flip, site.snapshot()),
        (r"data/hbase/meta/\w+/info/\w+", flip, site.everything()),
        (r"data/default/observed/\.tabledesc/.*", cut, site.everything()),
        (r"\.hbase-snapshot/orders_1/data\.manifest", cut, site.snapshot()),
    ] {
        let path = &site.find(pattern)[0];
        let before = change(path, damage);
        site.serve(async |node| run(node, Work::Discard(())).await.unwrap());
        refused(&site, request, &format!("{} is damaged", path.file_name().unwrap().display()));
        write(path, before);
    }
    let path = &site.find(r"data/shop/orders/\w+/b/\w+")[0];
    fs::remove_file(path).unwrap();
    refused(&site, site.snapshot(), &format!("{}: it is in none of", path.file_name().unwrap().display()));
}

#[test]
fn a_partial_copy_of_a_root_is_not_taken_for_a_smaller_table() {
    let site = Site::new();
    site.find(r"data/default/tracked/\w+/a/\.filelist/.*").iter().for_each(|list| fs::remove_file(list).unwrap());
    refused(&site, site.only("tracked"), "has files, but no .filelist");
    fs::remove_dir_all(site.find(r"data/default/observed/\w+/\.regioninfo")[0].parent().unwrap()).unwrap();
    refused(&site, site.only("observed"), "though hbase:meta has that region");
    fs::rename(site.root.join("data/default/observed"), site.root.join("data/default/lost")).unwrap();
    refused(&site, site.only("observed"), "lacks the schema of observed");
    refused(&site, site.only("lost"), "no region that starts at the row ''");
    change_manifest(&site, |manifest| {
        manifest.region_manifests.retain(|region| region.region_info.start_key() != b"row20")
    });
    refused(&site, site.snapshot(), "no region that starts at the row 'row20'");
}

#[test]
fn a_manifest_cannot_lead_out_of_its_stores() {
    let site = Site::new();
    change_manifest(&site, |manifest| {
        let families = manifest.region_manifests.iter_mut().flat_map(|region| &mut region.family_files);
        families.flat_map(|family| &mut family.store_files).for_each(|file| file.name = "../../1f".into());
    });
    refused(&site, site.snapshot(), r#"it lists "../../1f""#);
}
