//! The server's side of SASL's GSSAPI mechanism (RFC 4752), with the wrap tokens of RFC 4121.
//!
//! ```text
//! client: its ticket       server: its own proof, if asked for; the client then sends nothing, as a token
//! server: wrap(| protections offered: u8 | longest frame: u24 |)
//! client: wrap(| protection chosen: u8   | longest frame: u24 | whom it acts as |)
//! ```

use std::borrow::Cow;

use rskrb5::{
    keytab::EncryptionKey,
    spnego::{
        GSS_TOKEN_FLAG_ACCEPTOR_SUBKEY, GSS_TOKEN_FLAG_SENT_BY_ACCEPTOR, GSSAPI_ACCEPTOR_SEAL_USAGE,
        GSSAPI_INITIATOR_SEAL_USAGE, Krb5MechToken, WrapToken,
    },
};

use super::{
    Agreement, Kerberos, Layer, Port, Principal, Protection, Protections, denied,
    kerberos::{Context, is_aes},
    random_bytes,
    sasl::{ASKED_FRAME_BYTES, altered},
};
use crate::error::Result;

const HEADER_BYTES: usize = 16;
const CONFOUNDER_BYTES: usize = 16;

/// An exchange in which the ticket has been found good.
pub struct Gssapi {
    client: Principal,
    offered: Protections,
    has_offered: bool,
    wrapper: Wrapper,
}

struct Wrapper {
    key: EncryptionKey,
    flags: u8,
    encrypts: bool,
    sent: u64,
    received: u64,
}

impl Gssapi {
    /// Takes the client's first token, and gives the first challenge.
    pub fn begin(kerberos: &Kerberos, token: &[u8], port: Port, offered: Protections) -> Result<(Self, Vec<u8>)> {
        let token = Krb5MechToken::decode(token).map_err(|_| denied("That is no Kerberos ticket"))?;
        let Context { client, key, answer, sequence } = kerberos.accept(&token.message, port)?;
        if !is_aes(&key) {
            return Err(denied("The ticket's session key is not AES"));
        }
        let flags = GSS_TOKEN_FLAG_SENT_BY_ACCEPTOR | answer.as_ref().map_or(0, |_| GSS_TOKEN_FLAG_ACCEPTOR_SUBKEY);
        let wrapper = Wrapper { key, flags, encrypts: false, sent: sequence.into(), received: sequence.into() };
        let mut exchange = Self { client, offered, has_offered: false, wrapper };
        let challenge = answer.map_or_else(|| exchange.offer(), Ok)?;
        Ok((exchange, challenge))
    }

    pub fn client(&self) -> &Principal {
        &self.client
    }

    /// What answers the client's next token, unless that is its last.
    pub fn next_challenge(&mut self) -> Result<Option<Vec<u8>>> {
        if self.has_offered { Ok(None) } else { self.offer().map(Some) }
    }

    pub fn finish(mut self, last_token: &[u8]) -> Result<Agreement<Principal>> {
        let choice = self.wrapper.open(last_token)?;
        let ([chosen, ..], acts_as) = choice.split_first_chunk::<4>().ok_or_else(altered)?;
        if !acts_as.is_empty() && acts_as != self.client.to_string().as_bytes() {
            return Err(denied(format!("{} has asked SASL to act as another", self.client)));
        }
        let protection = self.offered.agree(|it| it as u8 == *chosen)?;
        let wrapper = Wrapper { encrypts: protection == Protection::Privacy, ..self.wrapper };
        let layer = (protection != Protection::Authentication).then(|| Box::new(wrapper) as _);
        Ok(Agreement { caller: self.client, layer })
    }

    fn offer(&mut self) -> Result<Vec<u8>> {
        self.has_offered = true;
        let has_frames = self.offered != Protections::default();
        let mut offer = (if has_frames { ASKED_FRAME_BYTES as u32 } else { 0 }).to_be_bytes();
        offer[0] = self.offered.0;
        self.wrapper.seal(&offer)
    }
}

impl Layer for Wrapper {
    fn seal(&mut self, plain: &[u8]) -> Result<Vec<u8>> {
        let mut token = WrapToken::new(self.flags, self.sent).with_payload(plain);
        self.sent += 1;
        let sealed = if self.encrypts {
            token.encrypt_payload_with_confounder(
                &self.key,
                GSSAPI_ACCEPTOR_SEAL_USAGE,
                &random_bytes(CONFOUNDER_BYTES),
            )
        } else {
            token.set_checksum(&self.key, GSSAPI_ACCEPTOR_SEAL_USAGE)
        };
        sealed.and_then(|()| token.encode()).map_err(denied)
    }

    fn open(&mut self, sealed: &[u8]) -> Result<Vec<u8>> {
        let token = WrapToken::decode(&unrotated(sealed), false).map_err(|_| altered())?;
        if token.snd_seq_num != self.received || token.is_sealed() != self.encrypts {
            return Err(altered());
        }
        self.received += 1;
        let plain = match self.encrypts {
            true => token.decrypt_payload(&self.key, GSSAPI_INITIATOR_SEAL_USAGE).ok(),
            false => token
                .verify(&self.key, GSSAPI_INITIATOR_SEAL_USAGE)
                .is_ok_and(|is| is)
                .then_some(token.payload)
                .flatten(),
        };
        plain.ok_or_else(altered)
    }
}

/// Windows and Heimdal rotate what follows a token's header. The library undoes that only where it is encrypted.
fn unrotated(token: &[u8]) -> Cow<'_, [u8]> {
    let mut token = Cow::from(token);
    if let Some((header, body @ [_, ..])) = token.split_first_chunk::<HEADER_BYTES>()
        && header[6..8] != [0, 0]
    {
        let count = usize::from(u16::from_be_bytes([header[6], header[7]])) % body.len();
        token.to_mut()[HEADER_BYTES..].rotate_left(count);
        token.to_mut()[6..8].fill(0);
    }
    token
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> EncryptionKey {
        EncryptionKey { etype: 18, value: vec![7; 32] }
    }

    /// The client's token of that number.
    fn token(sequence: u64, payload: &[u8], encrypts: bool) -> Vec<u8> {
        let (mut token, usage) = (WrapToken::new(0, sequence).with_payload(payload), GSSAPI_INITIATOR_SEAL_USAGE);
        match encrypts {
            true => token.encrypt_payload_with_confounder(&key(), usage, &[0; CONFOUNDER_BYTES]).unwrap(),
            false => token.set_checksum(&key(), usage).unwrap(),
        }
        token.encode().unwrap()
    }

    fn finish(last_token: &[u8]) -> Result<Box<dyn Layer>> {
        let wrapper = Wrapper { key: key(), flags: 1, encrypts: false, sent: 1, received: 0 };
        let (client, offered) = (Principal::parse("ann@HOME").unwrap(), "integrity,privacy".parse().unwrap());
        Gssapi { client, offered, has_offered: true, wrapper }.finish(last_token).map(|agreed| agreed.layer.unwrap())
    }

    #[test]
    fn a_client_can_choose_only_what_was_offered_and_only_for_itself() {
        for (choice, is_taken) in [
            (&b"\x04\0\0\0"[..], true),
            (b"\x02\0\0\0ann@HOME", true),
            (b"\x01\0\0\0", false),
            (b"\x04\0\0\0bob@HOME", false),
            (b"\x04", false),
        ] {
            assert_eq!(finish(&token(0, choice, false)).is_ok(), is_taken, "{choice:?}");
        }
    }

    #[test]
    fn a_frame_opens_only_whole_in_its_turn_and_as_agreed() {
        for (choice, encrypts) in [(2, false), (4, true)] {
            let layer = || finish(&token(0, &[choice, 0, 0, 0], false)).unwrap();
            let frame = token(1, b"a row", encrypts);
            let mut rotated = frame.clone();
            rotated[7] = 12;
            rotated[HEADER_BYTES..].rotate_right(12);
            let mut used = layer();
            assert_eq!([used.open(&frame).unwrap(), layer().open(&rotated).unwrap()], [b"a row"; 2]);
            assert!(used.open(&frame).is_err() && layer().open(&token(1, b"a row", !encrypts)).is_err());
            for place in 0..frame.len() {
                let mut altered = frame.clone();
                altered[place] ^= 1;
                assert!(layer().open(&altered).is_err() && layer().open(&frame[..place]).is_err(), "at {place}");
            }
        }
    }
}
