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
