//! `grampus inspect` and `grampus verify`, on the storage of format 1 and on files that HBase wrote.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Server, assert_refused, serve, tree};

const HFILE: &str = "data/00000000000000010000000000000000";
const NONCES: &str = "data/00000000000000010000000000000002.nonces";
const WAL: &str = "wal/0000000000000022/0000000000000000";
const CATALOG: &str = "catalog/0000000000000067";
const CHECKPOINT: &str = "checkpoint/0000000000000066";

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

fn storage() -> tempfile::TempDir {
    let (copy, fixture) = (tempfile::tempdir().unwrap(), source("node/tests/testdata/format-1"));
    for path in tree(&fixture).into_iter().map(|(path, _)| PathBuf::from(path)) {
        let target = copy.path().join(path.strip_prefix(&fixture).unwrap());
        if path.is_dir() {
            fs::create_dir(target).unwrap()
        } else {
            fs::write(target, fs::read(path).unwrap()).unwrap()
        }
    }
    copy
}

fn damage(path: &Path, offset: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[offset] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn grampus(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_grampus"));
    command.current_dir(directory).args(arguments).env_clear();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Checks the exit code, and that standard output and error together say each of `expected`.
#[track_caller]
fn assert_says(directory: &Path, arguments: &[&str], input: &str, code: i32, expected: &[&str]) {
    let mut child = grampus(directory, arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(code) && expected.iter().all(|part| text.contains(part)), "{text}");
    assert!(text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')), "{text:?}");
}

#[test]
fn inspect_prints_each_kind_of_file_and_notices_damage_to_it() {
    let storage = storage();
    for (file, expected) in [
        (HFILE, &["HFile of 4848 bytes", "Bloom filter", "MAX_SEQ_ID_KEY", "value=flushed"][..]),
        (WAL, &["WAL segment", "row a", "value=logged"]),
        (NONCES, &["Nonce file", r"value=\x00\x00\x00\x00\x00\x00\x00\x07"]),
        (CATALOG, &["Catalog segment", "frame 103", "PutWal"]),
        (CHECKPOINT, &["Checkpoint of", "PutTable"]),
    ] {
        assert_says(storage.path(), &["inspect", "--cells", file], "", 0, expected);
        damage(&storage.path().join(file), 53);
        assert_says(storage.path(), &["inspect", file], "", 1, &[&format!("grampus: {file} is damaged: ")]);
    }
}

#[test]
fn inspect_reads_what_hbase_wrote() {
    let folder = source("hfile/testdata");
    let files: Vec<_> = tree(&folder).into_iter().filter(|(path, _)| path.ends_with(".hfile")).collect();
    assert!(files.len() >= 7);
    for (file, _) in files {
        assert_says(&folder, &["inspect", "--cells", &file], "", 0, &["Trailer", "File info", "/Put/", "data blocks"]);
    }
}

#[test]
fn inspect_names_what_it_cannot_read() {
    let storage = storage();
    fs::write(storage.path().join("empty"), "").unwrap();
    fs::write(storage.path().join("short"), "DATABLK*\x1b[2J").unwrap();
    for (file, code, cause) in [
        ("GRAMPUS", 2, "is not an HFile"),
        ("empty", 2, "is empty"),
        ("data", 2, "is not a file"),
        ("absent", 2, "No such file"),
        ("short", 1, "too short to be an HFile"),
    ] {
        assert_says(storage.path(), &["inspect", file], "", code, &[cause]);
    }
}

#[test]
fn a_closed_pipe_ends_inspect_quietly() {
    let (storage, (reader, writer)) = (storage(), std::io::pipe().unwrap());
    drop(reader);
    let output = grampus(storage.path(), &["inspect", HFILE]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn verify_creates_nothing_and_salvages_only_what_no_server_holds() {
    let storage = storage();
    let (directory, before) = (storage.path(), tree(storage.path()));
    assert_says(directory, &["verify", "."], "", 0, &["1 table", "3 data files", "No damage."]);
    assert_says(directory, &["verify", "--data", ".", "--salvage", "--yes"], "", 0, &["No damage."]);
    assert_says(directory, &["verify", "--salvage"], "", 2, &["grampus-data is not Grampus storage"]);
    assert_eq!(tree(directory), before);
    let server = Server::start(serve(directory, &["--data", "."]));
    assert_says(directory, &["verify", "."], "", 0, &["No damage."]);
    assert_says(directory, &["verify", ".", "--salvage", "--yes"], "", 2, &["in use by another Grampus"]);
    assert_eq!(server.stop(), "");
}

#[test]
fn a_wal_that_is_elsewhere_is_given_up_only_at_its_own_address() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    drop(Server::start(serve(directory, &["--wal", "log/"])));
    let option = format!("--wal {}", directory.canonicalize().unwrap().join("log").display());
    assert_refused(directory, &[], &option);
    assert_refused(directory, &["--wal", "hdfs://namenode/log"], "--wal takes a directory");
    assert_says(directory, &["verify", "--wal", "log"], "", 0, &["1 WAL", "No damage."]);
    for wrong in [&[][..], &["--wal", "mistyped"]] {
        assert_says(directory, &[&["verify", "--salvage", "--yes"], wrong].concat(), "", 2, &[&option]);
    }
    fs::remove_dir_all(directory.join("log")).unwrap();
    assert_says(directory, &["verify", "--salvage", "--yes", "--wal", "log"], "", 0, &["it is missing", "Salvaged."]);
    assert_eq!(Server::start(serve(directory, &[])).stop(), "");
}

#[test]
fn a_damaged_wal_stops_the_start_until_a_salvage_is_confirmed() {
    let storage = storage();
    let directory = storage.path();
    // A compaction could replace the file that is to be damaged.
    let start = || Server::start(serve(directory, &["--data", ".", "-D", "hbase.hstore.compaction.min=10"]));
    start().stop();
    drop(start());
    let wal = "wal/0000000000000024/0000000000000000";
    damage(&directory.join(wal), 53);
    damage(&directory.join(HFILE), 53);
    let damaged = [wal, HFILE].map(|file| fs::read(directory.join(file)).unwrap());
    let refusal = serve(directory, &["--data", "."]).output().unwrap();
    let message = String::from_utf8(refusal.stderr).unwrap();
    assert!(!refusal.status.success() && message.contains(wal) && message.contains("`grampus verify`"), "{message}");

    let before = tree(directory);
    assert_says(directory, &["verify", "."], "", 1, &[wal, HFILE, "Lost: cells of table", "--salvage"]);
    for answer in ["", "no\n"] {
        assert_says(directory, &["verify", ".", "--salvage"], answer, 1, &["nothing has changed"]);
    }
    assert_eq!(tree(directory), before);
    assert_says(directory, &["verify", ".", "--salvage"], "Yes\r\n", 0, &["Salvaged."]);
    assert_says(directory, &["verify", "."], "", 0, &["No damage."]);
    assert_eq!(Server::start(serve(directory, &["--data", "."])).stop(), "");
    let aside = fs::read_dir(directory.join("set-aside")).unwrap().next().unwrap().unwrap().path();
    assert_eq!([wal, HFILE].map(|file| fs::read(aside.join(file)).unwrap()), damaged);
}

#[test]
fn a_damaged_catalog_stops_the_start() {
    let storage = storage();
    Server::start(serve(storage.path(), &["--data", "."])).stop();
    let last = tree(&storage.path().join("catalog")).pop().unwrap().0;
    damage(Path::new(&last), 53);
    assert_refused(storage.path(), &["--data", "."], "`grampus verify`");
}

#[test]
fn storage_that_no_longer_says_whose_it_is_loses_nothing() {
    let storage = storage();
    fs::write(storage.path().join("GRAMPUS"), [0; 26]).unwrap();
    assert_refused(storage.path(), &["--data", "."], "`grampus verify`");
    assert_says(storage.path(), &["verify", ".", "--salvage", "--yes"], "", 0, &["Nothing is lost.", "Salvaged."]);
    Server::start(serve(storage.path(), &["--data", "."])).stop();
    fs::write(storage.path().join("GRAMPUS"), "Grampus storage, format 2\n").unwrap();
    assert_says(storage.path(), &["verify", ".", "--salvage", "--yes"], "", 2, &["format 2"]);
}
