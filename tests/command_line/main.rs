//! The binary as an operator meets it. What clients see of it is tested in `compat-tests`.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod migration;
mod operating;
mod tools;

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

/// On free ports, which arguments may override, and in an environment of its own.
fn serve(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_grampus"));
    command.current_dir(directory).arg("serve").args(arguments).env_clear();
    command.envs(["GRAMPUS_ZOOKEEPER_PORT", "GRAMPUS_RPC_PORT", "GRAMPUS_HTTP_PORT"].map(|name| (name, "0")));
    command
}

struct Server {
    child: Child,
    greeting: Vec<String>,
}

impl Server {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().take(5).map(Result::unwrap).collect();
        Self { child, greeting }
    }

    fn ask(&self, port_name: &str, request: &str) -> String {
        let address = self.greeting.iter().find_map(|line| line.trim().strip_prefix(port_name)).unwrap();
        let mut stream =
            TcpStream::connect(address.trim().trim_start_matches("http://").trim_end_matches('/')).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    /// Returns what it wrote to standard error.
    fn stop(mut self) -> String {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let mut errors = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
        assert!(self.child.wait().unwrap().success(), "{errors}");
        errors
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn tree(directory: &Path) -> Vec<(String, u64)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        files.push((entry.path().display().to_string(), entry.metadata().unwrap().len()));
        if entry.path().is_dir() {
            files.extend(tree(&entry.path()));
        }
    }
    files.sort();
    files
}

#[track_caller]
fn assert_refused(directory: &Path, arguments: &[&str], cause: &str) {
    let before = tree(directory);
    let output = serve(directory, arguments).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && message.lines().count() == 1 && message.contains(cause), "{message}");
    assert_eq!((tree(directory), output.stdout), (before, vec![]));
}

#[test]
fn it_says_where_it_listens_answers_there_and_stops_cleanly() {
    let directory = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let server = Server::start(serve(directory.path(), &[]));
        assert!(server.ask("HTTP", "GET /ready HTTP/1.0\r\n\r\n").starts_with("HTTP/1.0 200"));
        assert_eq!(server.ask("ZooKeeper", "ruok"), "imok");
        assert!(server.greeting[4].contains("hbase.zookeeper.quorum=127.0.0.1:"), "{:?}", server.greeting);
        assert_eq!(server.stop(), "");
    }
    assert!(directory.path().join("grampus-data/GRAMPUS").is_file());
}

#[test]
fn settings_that_mean_nothing_are_listed_once() {
    let directory = tempfile::tempdir().unwrap();
    let site = "<configuration><property><name>hbase.rootdir</name><value>/x</value></property></configuration>";
    fs::write(directory.path().join("site.xml"), site).unwrap();
    let mut command = serve(directory.path(), &["-D", "a.b=1", "-Dhbase.server.keyvalue.maxsize=0"]);
    command.env("GRAMPUS_CONFIG", "site.xml").env("GRAMPUS_MEMORY", "1GiB");
    let server = Server::start(command);
    assert!(server.greeting[0].contains("1.0 GiB"), "{:?}", server.greeting);
    let errors = server.stop();
    assert!(errors.lines().count() == 1 && errors.contains(r#"ignored: ["a.b", "hbase.rootdir"]"#), "{errors}");
}

#[test]
fn a_refused_start_names_its_cause_and_changes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    for option in ["--zookeeper-port", "--rpc-port", "--http-port"] {
        assert_refused(directory, &[option, &port], &format!("{port}: Address already in use"));
    }
    assert_refused(directory, &["-D", "hbase.security.authentication=kerberos"], "hbase.master.keytab.file");
    assert_refused(directory, &["-D", "hbase.table.max.rowsize=big"], "hbase.table.max.rowsize");
    assert_refused(directory, &["--config", "missing.xml"], "missing.xml");
    assert_refused(directory, &["--memory", "4"], "--memory");
    assert_refused(directory, &["--data", "hdfs://namenode/hbase"], "s3://bucket/prefix");
    assert_refused(directory, &["--wal", "memory:"], "with no --wal");
    assert_refused(directory, &["--data", "s3://bucket", "--wal-sync", "buffered"], "directories only");
    assert_refused(directory, &["--etcd", "127.0.0.1:1"], "must be buckets");
    for (option, value, cause) in
        [("--etcd", "ftp://host", "neither http nor https"), ("--etcd-ca", "no.pem", "no.pem")]
    {
        assert_refused(directory, &["--data", "s3://bucket", "--etcd", "127.0.0.1:1", option, value], cause);
    }
    fs::write(directory.join("hbase.version"), "").unwrap();
    assert_refused(directory, &["--data", "."], "real HBase");
    assert_refused(directory, &["--data", "hbase.version"], "not a directory");
    let server = Server::start(serve(directory, &[]));
    assert_refused(directory, &[], "in use by another Grampus");
    server.stop();
}
