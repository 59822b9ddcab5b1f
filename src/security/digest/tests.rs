use super::*;

fn token(password: &[u8]) -> Token {
    Token { identifier: b"\0who".to_vec(), password: password.to_vec() }
}

/// The client's outcome and the server's.
fn exchange(offered: &str, accepted: &str, client_password: &[u8]) -> Result<(Outcome, Outcome)> {
    let (server, challenge) = Challenge::new(offered.parse().unwrap());
    let (response, outcome) = respond(&challenge, &token(client_password), accepted.parse().unwrap())?;
    Ok((outcome, server.read(&response)?.check(&token(b"right"))?))
}

#[test]
fn proofs_are_those_of_the_example_in_the_rfc() {
    let terms = Terms {
        realm: "elwood.innosoft.com".into(),
        nonce: "OA6MG9tEQGm2hh".into(),
        client_nonce: "OA6MHXh6VqTrRk".into(),
        uri: "imap/elwood.innosoft.com".into(),
        protection: Protection::Authentication,
    };
    assert_eq!(
        [Side::Client, Side::Server].map(|side| terms.proof(&terms.key("chris", "secret"), side)),
        ["d388dad90d4bbd760a152321f2143af7", "ea40f60335c427b5527b84dbabcdfffd"]
    );
}

#[test]
fn a_wrong_password_a_weaker_protection_and_a_recording_are_refused() {
    assert!(exchange("authentication", "authentication", b"right").is_ok());
    assert!(exchange("authentication", "authentication", b"wrong").is_err());
    assert!(exchange("authentication", "privacy", b"right").is_err());

    let (server, challenge) = Challenge::new("privacy".parse().unwrap());
    let weakened = String::from_utf8(challenge.clone()).unwrap().replace("auth-conf", "auth");
    assert!(server.read(&respond(weakened.as_bytes(), &token(b""), Protections::default()).unwrap().0).is_err());

    let (recorded, _) = respond(&challenge, &token(b""), "privacy".parse().unwrap()).unwrap();
    assert!(Challenge::new("privacy".parse().unwrap()).0.read(&recorded).is_err());
}

#[test]
fn a_frame_opens_only_whole_and_in_its_turn() {
    for protection in ["integrity", "privacy"] {
        let layers = || {
            let (client, server) = exchange("authentication, Integrity,privacy", protection, b"right").unwrap();
            assert_eq!(client.server_proof, server.server_proof);
            (client.layer.unwrap(), server.layer.unwrap())
        };
        let (mut client, mut server) = layers();
        for len in 0..20 {
            assert_eq!(server.open(&client.seal(&vec![7; len]).unwrap()).unwrap(), vec![7; len]);
            assert_eq!(client.open(&server.seal(&vec![8; len]).unwrap()).unwrap(), vec![8; len]);
        }
        let sealed = client.seal(b"a row").unwrap();
        assert_eq!(sealed.starts_with(b"a row"), protection == "integrity");
        assert!(server.open(&sealed).is_ok() && server.open(&sealed).is_err());
        for place in 0..sealed.len() {
            let (mut client, mut server) = layers();
            let mut sealed = client.seal(b"a row").unwrap();
            sealed[place] ^= 1;
            assert!(server.open(&sealed).is_err() && server.open(&sealed[..place]).is_err(), "{protection} at {place}");
        }
    }
}
