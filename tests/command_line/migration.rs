//! `import` and `export` from the outside. What they make of HBase's files is tested in `src/migrate`.

use super::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/migrate/tests/testdata/root");

/// Standard output, or standard error if it fails.
fn grampus(directory: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_grampus"));
    let output = command.current_dir(directory).args(arguments).env_clear().output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(out) } else { Err(errors) }
}

#[test]
fn an_import_runs_on_stopped_storage_or_in_its_server() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    std::os::unix::fs::symlink(ROOT, directory.join("hbase")).unwrap();
    assert!(grampus(directory, &["export", "s", "out"]).unwrap_err().contains("is not Grampus storage"));
    assert!(!directory.join("grampus-data").exists() && !directory.join("out").exists());
    let report = grampus(directory, &["import", "hbase/", "--table", "tracked"]).unwrap();
    assert!(report.starts_with("Imported tracked: 3 regions"), "{report}");

    let server = Server::start(serve(directory, &[]));
    let address = server.greeting.iter().find_map(|line| line.trim().strip_prefix("RPC")).unwrap().trim().to_owned();
    let import = ["import", "hbase", "--snapshot", "orders_1", "--server", &address];
    assert!(grampus(directory, &import[..4]).unwrap_err().contains("use --server"));
    assert!(grampus(directory, &import).unwrap().contains("Imported shop:orders: 2 regions"));
    assert!(grampus(directory, &import).unwrap_err().contains("never overwrites"));
    assert_eq!(server.stop(), "");
    assert!(grampus(directory, &import).unwrap_err().contains(&address));
    grampus(directory, &["verify"]).unwrap();
}

#[test]
fn a_server_reads_only_under_the_roots_that_it_lists() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let server = Server::start(serve(directory, &["--external-root", directory.to_str().unwrap()]));
    let address = server.greeting.iter().find_map(|line| line.trim().strip_prefix("RPC")).unwrap().trim();
    assert!(grampus(directory, &["import", ROOT, "--server", address]).unwrap_err().contains("--external-root"));
}
