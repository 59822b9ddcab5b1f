//! The storage's secret, and the delegation tokens that are made from it. No token is stored: whoever has the secret
//! can work out a token's password from its identifier, so a token holds on every node and across restarts.
//!
//! ```text
//! SECRET     = | "Grampus secret, format 1\n" | 32 random bytes |
//! identifier = | len: i32 | TokenIdentifier |, as HBase's AuthenticationTokenIdentifier writes it
//! password   = HMAC-SHA256(secret, identifier)
//! ```

use std::{sync::Arc, time::Duration};

use hbase_protos as pb;
use prost::Message;
use ring::hmac;
use tokio::sync::OnceCell;

use super::{denied, random_bytes};
use crate::{
    cell::Timestamp,
    env::Env,
    error::{Error, Result},
    storage::{SECRET_NAME, Storage},
};

const HEADING: &[u8] = b"Grampus secret, format 1\n";
const KEY_BYTES: usize = 32;
/// Every identifier that is issued begins with a zero, so none can be this.
const NODE_IDENTIFIER: &[u8] = b"node";

pub struct Secret {
    env: Env,
    storage: Arc<dyn Storage>,
    key: OnceCell<hmac::Key>,
}

pub struct Token {
    pub identifier: Vec<u8>,
    pub password: Vec<u8>,
}

impl Secret {
    /// It is read when it is first needed, and made then if there is none.
    pub fn new(env: Env, storage: Arc<dyn Storage>) -> Self {
        Self { env, storage, key: OnceCell::new() }
    }

    /// What a node shows to another.
    pub async fn node_token(&self) -> Result<Token> {
        self.token(NODE_IDENTIFIER.to_vec()).await
    }

    pub async fn issue(&self, user: &str, lifetime: Duration) -> Result<Token> {
        let now = self.env.now();
        let identifier = pb::TokenIdentifier {
            kind: pb::token_identifier::Kind::HbaseAuthToken.into(),
            username: user.to_owned().into(),
            key_id: 1,
            issue_date: Some(now),
            expiration_date: Some(now.saturating_add(lifetime.as_millis().try_into().unwrap_or(Timestamp::MAX))),
            sequence_number: Some((self.env.random() >> 1).cast_signed()),
        };
        let len = identifier.encoded_len() as u32;
        self.token([&len.to_be_bytes(), &identifier.encode_to_vec()[..]].concat()).await
    }

    /// The token of that identifier, whether or not it was ever issued.
    pub async fn token(&self, identifier: Vec<u8>) -> Result<Token> {
        let storage = self.storage.clone();
        let key = self.key.get_or_try_init(|| self.env.blocking(move || load(&*storage))).await?;
        Ok(Token { password: hmac::sign(key, &identifier).as_ref().to_vec(), identifier })
    }

    /// For a token whose password the caller has shown that it knows.
    pub fn user(&self, token: &Token) -> Result<String> {
        let fields = token.identifier.get(4..).and_then(|bytes| pb::TokenIdentifier::decode(bytes).ok());
        let fields = fields.ok_or_else(|| denied("That is no token of a user's"))?;
        let user = String::from_utf8_lossy(&fields.username).into_owned();
        if fields.expiration_date() <= self.env.now() {
            Err(denied(format!("The token of {user} has expired")))
        } else {
            Ok(user)
        }
    }
}

fn load(storage: &dyn Storage) -> Result<hmac::Key> {
    let mut stored = storage.read(SECRET_NAME)?;
    if stored.is_none() {
        // Another node may win.
        storage.create(SECRET_NAME, [HEADING, &random_bytes(KEY_BYTES)].concat().into())?;
        stored = storage.read(SECRET_NAME)?;
    }
    let key = stored.as_ref().and_then(|bytes| bytes.strip_prefix(HEADING)).filter(|key| key.len() == KEY_BYTES);
    let object = || format!("{}/{SECRET_NAME}", storage.location());
    let key =
        key.ok_or_else(|| Error::corrupt(object(), "delete it, which ends all tokens, and restart every node"))?;
    Ok(hmac::Key::new(hmac::HMAC_SHA256, key))
}
