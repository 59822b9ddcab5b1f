//! What programs and operators meet: the greeting as JSON, the log, health checks and the HTTP port's guard.

use super::*;

fn grampus(arguments: &[&str]) -> std::process::Output {
    Command::new(env!("CARGO_BIN_EXE_grampus")).args(arguments).env_clear().output().unwrap()
}

#[test]
fn a_throwaway_server_prints_its_ports_leaves_no_file_and_ends_with_its_input() {
    let directory = tempfile::tempdir().unwrap();
    let mut command = serve(directory.path(), &["--data", "memory:", "--json", "--until-input-ends"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut server = Server { child, greeting: Vec::new() };
    let line = BufReader::new(server.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let greeting: serde_json::Value = serde_json::from_str(&line).unwrap();
    server
        .greeting
        .extend(["rpc", "zookeeper"].map(|name| format!("{name} 127.0.0.1:{}", greeting[format!("{name}_port")])));
    assert_eq!([server.ask("rpc", "ruok"), server.ask("zookeeper", "ruok")], ["imok"; 2]);
    let health = ["health", "--http-port", &greeting["http_port"].to_string()];
    assert!(grampus(&health).status.success());

    drop(server.child.stdin.take());
    assert!(server.child.wait().unwrap().success());
    assert_eq!(std::io::read_to_string(server.child.stderr.take().unwrap()).unwrap(), "");
    assert_eq!((grampus(&health).status.code(), fs::read_dir(&directory).unwrap().count()), (Some(1), 0));
}

#[test]
fn on_loopback_a_foreign_host_is_refused_and_nothing_can_be_posted() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::start(serve(directory.path(), &[]));
    let status = |request: &str, host: &str| {
        server.ask("HTTP", &format!("{request} HTTP/1.0\r\nHost: {host}\r\n\r\n"))[9..12].to_owned()
    };
    for request in ["GET /", "GET /api/tables", "GET /metrics", "GET /jmx", "GET /live"] {
        assert_eq!(["LocalHost:1", "127.0.0.1", "[::1]:2"].map(|host| status(request, host)), ["200"; 3]);
        assert_eq!(["evil.example", "localhost.evil.example:1", ""].map(|host| status(request, host)), ["403"; 3]);
    }
    assert_eq!(status("POST /api/tables", "localhost"), "405");
    assert_eq!(server.stop(), "");
}

#[test]
fn a_log_in_json_holds_warnings_and_the_last_word() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::start(serve(directory.path(), &["--log-format", "json", "-D", "odd=\"1\n"]));
    let refusal = serve(directory.path(), &[]).env("GRAMPUS_LOG_FORMAT", "JSON").output().unwrap().stderr;
    for (log, level, words) in [(server.stop().into_bytes(), "WARN", "odd"), (refusal, "ERROR", "in use")] {
        let line: serde_json::Value = serde_json::from_slice(&log).unwrap();
        assert!(line["level"] == level && line["message"].as_str().unwrap().contains(words), "{line}");
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(String::from_utf8(grampus(&["completions", shell]).stdout).unwrap().contains("advertise-file"));
    }
}

#[test]
fn monitors_get_what_they_name_or_are_told_why_not() {
    let directory = tempfile::tempdir().unwrap();
    let server = Server::start(serve(directory.path(), &[]));
    let master = "Hadoop:service=HBase,name=Master,sub=Server";
    for (path, status, ending) in [
        (format!("/jmx?get={master}::numRegionServers"), "200", r#","numRegionServers":1}]}"#),
        (format!("/jmx?get={master}::absent"), "404", "attribute\n"),
        ("/jmx?qry=Hadoop".into(), "400", "512 bytes\n"),
        (format!("/jmx?qry=*:{}", "*=*,".repeat(200)), "400", "512 bytes\n"),
        ("/rs-status".into(), "200", "[]"),
    ] {
        let answer = server.ask("HTTP", &format!("GET {path} HTTP/1.0\r\n\r\n"));
        assert!(&answer[9..12] == status && answer.ends_with(ending), "{path}: {answer}");
    }
}

#[test]
fn an_address_without_its_port_is_waited_for_until_the_input_ends() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("address"), "localhost").unwrap();
    let mut command = serve(directory.path(), &["--advertise-file", "address", "--until-input-ends"]);
    let ended = command.stdin(Stdio::null()).output().unwrap();
    assert!(ended.status.success() && ended.stdout.is_empty(), "{ended:?}");
}

#[test]
fn what_would_be_unsafe_or_a_surprise_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    // No machine has that address, so nothing listens even where it is allowed.
    for (arguments, cause) in [
        (&["--bind", "192.0.2.1"][..], "pass --insecure"),
        (&["--bind", "192.0.2.1", "-D", "hbase.security.authorization=true"], "pass --insecure"),
        (&["--bind", "192.0.2.1", "--insecure"], "cannot listen"),
        (&["--data", "Memory:test"], "memory: with nothing after it"),
    ] {
        let said = String::from_utf8(serve(directory.path(), arguments).output().unwrap().stderr).unwrap();
        assert!(said.contains(cause), "{said}");
    }
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}
