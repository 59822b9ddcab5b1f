//! Both sides of SASL's DIGEST-MD5 mechanism (RFC 2831), by which each shows that it knows a token's password. As in
//! Hadoop, the user name and the password are the token's two parts in Base64.
//!
//! ```text
//! server: realm, nonce, qop offered, ...
//! client: username, nonce, cnonce, qop chosen, response, ...
//! server: rspauth
//! ```

mod layer;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::LazyLock};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use md5::{Digest, Md5};
use regex::Regex;
use subtle::ConstantTimeEq;

use self::layer::{Side, Signer};
use super::{Layer, Protection, Protections, Token, denied, random_bytes};
use crate::error::Result;

const REALM: &str = "default";
const FIRST_USE: &str = "00000001";
/// The strongest that the mechanism has, and the one that Java picks.
const CIPHER: &str = "3des";

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"([\w-]+)\s*=\s*(?:"([^"]*)"|([^,\s]*))"#).expect("the pattern is sound"));

/// The server, once it has sent its challenge.
pub struct Challenge {
    nonce: String,
    offered: Protections,
}

/// What both sides hash, beside the token.
pub struct Terms {
    realm: String,
    nonce: String,
    client_nonce: String,
    uri: String,
    protection: Protection,
}

/// A client's response, not yet checked.
pub struct Response {
    pub identifier: Vec<u8>,
    terms: Terms,
    proof: String,
}

/// How an exchange ends, for either side.
pub struct Outcome {
    /// What the server sends last. A client must find it equal to its own.
    pub server_proof: Vec<u8>,
    pub layer: Option<Box<dyn Layer>>,
}

impl Challenge {
    pub fn new(offered: Protections) -> (Self, Vec<u8>) {
        let (nonce, qop) = (nonce(), offered.iter().map(Protection::qop).collect::<Vec<_>>().join(","));
        let text = format!(
            r#"realm="{REALM}",nonce="{nonce}",qop="{qop}",charset=utf-8,cipher="{CIPHER}",algorithm=md5-sess"#
        );
        (Self { nonce, offered }, text.into())
    }

    pub fn read(self, response: &[u8]) -> Result<Response> {
        let malformed = || denied("Malformed DIGEST-MD5 response");
        let directives = directives(response);
        let get = |name| directives.get(name).copied().ok_or_else(malformed);
        let protection = self.offered.agree(|it| it.qop() == get("qop").unwrap_or("auth"))?;
        if get("nonce")? != self.nonce || (protection == Protection::Privacy && get("cipher")? != CIPHER) {
            return Err(malformed());
        }
        let (client_nonce, uri) = (get("cnonce")?.into(), get("digest-uri")?.into());
        Ok(Response {
            identifier: BASE64.decode(get("username")?).map_err(|_| malformed())?,
            terms: Terms { realm: REALM.into(), nonce: self.nonce, client_nonce, uri, protection },
            proof: get("response")?.into(),
        })
    }
}

impl Response {
    pub fn check(self, token: &Token) -> Result<Outcome> {
        let key = self.terms.token_key(token);
        let is_right = self.terms.proof(&key, Side::Client).as_bytes().ct_eq(self.proof.as_bytes());
        if is_right.into() {
            Ok(self.terms.outcome(&key, Side::Server))
        } else {
            Err(denied("The token is not valid here"))
        }
    }
}

/// The client's side: its response, and what should come of it.
pub fn respond(challenge: &[u8], token: &Token, accepted: Protections) -> Result<(Vec<u8>, Outcome)> {
    let directives = directives(challenge);
    let get = |name| directives.get(name).copied().ok_or_else(|| denied("Malformed DIGEST-MD5 challenge"));
    let offered = get("qop")?;
    let protection = accepted.agree(|it| offered.split(',').any(|qop| qop.trim() == it.qop()))?;
    let (realm, uri) = (REALM.into(), format!("null/{REALM}"));
    let terms = Terms { realm, nonce: get("nonce")?.into(), client_nonce: nonce(), uri, protection };
    let (key, Terms { nonce, client_nonce, uri, .. }) = (terms.token_key(token), &terms);
    let (user, proof, qop) = (BASE64.encode(&token.identifier), terms.proof(&key, Side::Client), protection.qop());
    let text = format!(
        "charset=utf-8,username=\"{user}\",realm=\"{REALM}\",nonce=\"{nonce}\",nc={FIRST_USE},cnonce=\"{client_nonce}\",\
         digest-uri=\"{uri}\",response={proof},qop={qop},cipher=\"{CIPHER}\""
    );
    Ok((text.into(), terms.outcome(&key, Side::Client)))
}

impl Terms {
    fn token_key(&self, token: &Token) -> [u8; 16] {
        self.key(&BASE64.encode(&token.identifier), &BASE64.encode(&token.password))
    }

    /// H(A1)
    fn key(&self, user: &str, password: &str) -> [u8; 16] {
        let secret = md5(&[format!("{user}:{}:{password}", self.realm).as_bytes()]);
        md5(&[&secret, format!(":{}:{}", self.nonce, self.client_nonce).as_bytes()])
    }

    fn proof(&self, key: &[u8; 16], side: Side) -> String {
        let Self { nonce, client_nonce, uri, protection, .. } = self;
        let method = if side == Side::Client { "AUTHENTICATE" } else { "" };
        let body = if *protection == Protection::Authentication { String::new() } else { format!(":{:032}", 0) };
        let hash = |text: String| hex::encode(md5(&[text.as_bytes()]));
        let (key, qop, request) = (hex::encode(key), protection.qop(), hash(format!("{method}:{uri}{body}")));
        hash(format!("{key}:{nonce}:{FIRST_USE}:{client_nonce}:{qop}:{request}"))
    }

    fn outcome(&self, key: &[u8; 16], side: Side) -> Outcome {
        let signer = || Box::new(Signer::new(key, side, self.protection == Protection::Privacy)) as _;
        Outcome {
            server_proof: format!("rspauth={}", self.proof(key, Side::Server)).into(),
            layer: (self.protection != Protection::Authentication).then(signer),
        }
    }
}

/// No value that we read can hold a quote, so escapes are left as they are.
fn directives(message: &[u8]) -> HashMap<&str, &str> {
    let found = DIRECTIVE.captures_iter(str::from_utf8(message).unwrap_or_default());
    found.filter_map(|it| Some((it.get(1)?.as_str(), it.get(2).or(it.get(3))?.as_str()))).collect()
}

fn nonce() -> String {
    BASE64.encode(random_bytes(30))
}

fn md5(parts: &[&[u8]]) -> [u8; 16] {
    parts.iter().fold(Md5::new(), Md5::chain_update).finalize().into()
}
