//! Judges tickets by a keytab (RFC 4120, 3.2.3). The server never talks to the KDC.
//!
//! The library's own validator is not used, since it takes the client's realm from the part that the client writes.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rasn_kerberos::{EncApRepPart, KerberosString, KerberosTime, PrincipalName};
use rskrb5::{
    ap_rep, ap_req,
    keytab::{EncryptionKey, Keytab},
    spnego::{self, Krb5MechToken, NegTokenResp, SpnegoToken},
    ticket::{self, decrypt_ticket_enc_part},
};

use super::{
    Principal, Rules, denied, random_bytes,
    reloading::Reloading,
    replays::{Replays, Sighting},
};
use crate::{
    cell::Escaped,
    error::{Error, Result},
};

/// In place of a host, in a configured principal.
const ANY_HOST: &str = "_HOST";
const AUTHENTICATOR_USAGE: u32 = 11;
const WANTS_MUTUAL: u32 = 0x2000_0000;
const INVALID_TICKET_BIT: usize = 7;
const AES_256: i32 = 18;

/// Where a ticket is shown. Other services of the machine often share the keys for HTTP and ZooKeeper, and could make
/// tickets for anyone with them, so each port takes only its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Rpc,
    Http,
    /// It gives a caller nothing.
    ZooKeeper,
}

pub struct KerberosOptions {
    pub keytabs: Vec<PathBuf>,
    /// Those for RPC. The first is the server's own.
    pub principals: Vec<String>,
    pub rules: String,
    pub clock_skew: Duration,
}

pub struct Kerberos {
    keytab: Reloading<Keytab>,
    /// As the keytab names it.
    principal: Principal,
    rules: Rules,
    clock_skew: Duration,
    /// The first parts of the principals for RPC.
    services: Vec<String>,
    replays: Mutex<Replays>,
}

/// What a good ticket has set up.
pub(super) struct Context {
    pub client: Principal,
    pub key: EncryptionKey,
    /// If the client wants the server to prove itself too. `key` is then one that the server has chosen.
    pub answer: Option<Vec<u8>>,
    /// That of the first message, each way.
    pub sequence: u32,
}

impl Kerberos {
    /// `host` is the server's own name.
    pub fn load(options: KerberosOptions, host: &str) -> Result<Self> {
        let KerberosOptions { keytabs, principals, rules, clock_skew } = options;
        let keytab = Reloading::new(keytabs.clone(), move || load_keytabs(&keytabs))?;
        let principal = own_principal(&keytab.last(), &principals[0], host)?;
        let services = principals.iter().filter_map(|name| name.split(['/', '@']).next()).map(str::to_owned).collect();
        Ok(Self {
            rules: Rules::parse(&rules, &principal.realm)?,
            keytab,
            principal,
            clock_skew,
            services,
            replays: Mutex::default(),
        })
    }

    pub fn principal(&self) -> &Principal {
        &self.principal
    }

    pub fn user(&self, principal: &Principal) -> Result<String> {
        self.rules.user(principal)
    }

    /// Takes in a keytab that has changed.
    pub async fn refresh(&self) {
        self.keytab.fresh().await;
    }

    /// Takes HTTP's `Authorization` header (RFC 4559), and gives the user and the `WWW-Authenticate` to answer with.
    pub fn accept_header(&self, header: &str) -> Result<(String, String)> {
        let request = spnego::parse_negotiate_header(header).and_then(|token| token.krb5_ap_req()).map_err(denied)?;
        let Context { client, answer, .. } = self.accept(&request, Port::Http)?;
        let answer = SpnegoToken::Resp(NegTokenResp { response_token: answer, ..NegTokenResp::accept_completed() });
        Ok((self.user(&client)?, spnego::negotiate_header(&answer).map_err(denied)?))
    }

    /// Takes an AP-REQ.
    pub(super) fn accept(&self, request: &[u8], port: Port) -> Result<Context> {
        let request = ap_req::decode_ap_req(request).map_err(|_| denied("That is no Kerberos ticket"))?;
        let (service, sealed) = (principal(&request.ticket.sname, &request.ticket.realm)?, &request.ticket.enc_part);
        let (keytab, parts) = (self.keytab.last(), service.parts.iter().map(String::as_str).collect::<Vec<_>>());
        let unknown = |_| {
            let (name, version) = (service.to_string(), sealed.kvno.unwrap_or(0));
            let name = Escaped(name.as_bytes()).to_string();
            denied(format!("The keytab has no key for {name:.200} of version {version} and type {}", sealed.etype))
        };
        let (key, _) =
            keytab.find_key(&parts, &service.realm, sealed.kvno.unwrap_or(0), sealed.etype).map_err(unknown)?;
        let ticket = decrypt_ticket_enc_part(&request.ticket, key).map_err(|error| match error {
            ticket::Error::Decode { .. } => denied("The ticket cannot be read. Its principal may not be ASCII"),
            _ => denied("The ticket was not made with the key in the server's keytab"),
        })?;
        let is_named = |name: &str| parts.first() == Some(&name);
        let is_for_port = match port {
            Port::Rpc => self.services.iter().any(|name| is_named(name)),
            Port::Http => is_named("HTTP"),
            Port::ZooKeeper => true,
        };
        if !is_for_port {
            return Err(denied(format!("A ticket for {service} is not for this port")));
        }
        let session_key = to_key(&ticket.key);
        let proof = ap_req::decrypt_ap_req_authenticator(&request, &session_key, AUTHENTICATOR_USAGE)
            .map_err(|_| denied("The client does not hold its ticket's key"))?;

        let (client, now) = (principal(&ticket.cname, &ticket.crealm)?, SystemTime::now());
        if principal(&proof.cname, &proof.crealm)? != client {
            return Err(denied("The ticket is another's"));
        }
        if time(&ticket.end_time) + self.clock_skew < now {
            return Err(denied(format!("The ticket of {client} has expired")));
        }
        let start = time(ticket.start_time.as_ref().unwrap_or(&ticket.auth_time));
        if start > now + self.clock_skew || ticket.flags.0.get(INVALID_TICKET_BIT).is_some_and(|bit| *bit) {
            return Err(denied(format!("The ticket of {client} is not yet valid")));
        }
        let sent_at = time(&proof.ctime);
        if sent_at + self.clock_skew < now || sent_at > now + self.clock_skew {
            return Err(denied(format!("The clock of {client} is over {:?} from the server's", self.clock_skew)));
        }
        let is_mutual = ap_req::ap_options_to_bits(&request.ap_options) & WANTS_MUTUAL != 0;
        match self.replays.lock().note(
            client.to_string(),
            sent_at,
            &request.authenticator.cipher,
            now - self.clock_skew,
        ) {
            Sighting::First => {}
            // It has yet to use the fresh key, which no recording could.
            Sighting::Unrecorded if is_mutual && port != Port::Http => {}
            Sighting::Unrecorded => {
                return Err(denied(format!("{client} has shown too many tickets in the last minutes")));
            }
            Sighting::Repeated => return Err(denied("That request has been made before")),
        }
        let (key, sequence) =
            (proof.subkey.as_ref().map_or(session_key.clone(), to_key), proof.seq_number.unwrap_or(0));
        if !is_mutual {
            return Ok(Context { client, key, answer: None, sequence });
        }
        // The fresh key is AES, since older types wrap messages in other formats.
        let (etype, len) = if is_aes(&key) { (key.etype, key.value.len()) } else { (AES_256, 32) };
        let subkey = rasn_kerberos::EncryptionKey { r#type: etype, value: random_bytes(len).into() };
        let (key, seq_number) = (to_key(&subkey), Some(sequence));
        let part = EncApRepPart { ctime: proof.ctime, cusec: proof.cusec, subkey: Some(subkey), seq_number };
        let answer = ap_rep::build_ap_rep(&part, &session_key, None).and_then(|it| ap_rep::encode_ap_rep(&it));
        let answer = Krb5MechToken::ap_rep(answer.map_err(denied)?).encode().map_err(denied)?;
        Ok(Context { client, key, answer: Some(answer), sequence })
    }
}

fn load_keytabs(paths: &[PathBuf]) -> Result<Keytab> {
    let mut all = Keytab::new();
    for path in paths {
        let unusable = |cause: &dyn ToString| Error::storage("use the keytab", path.display(), cause.to_string());
        let bytes = std::fs::read(path).map_err(|cause| unusable(&cause))?;
        all.entries_mut().append(Keytab::parse(&bytes).map_err(|cause| unusable(&cause))?.entries_mut());
    }
    Ok(all)
}

/// The keytab settles the realm and `_HOST`, where the setting leaves them open.
fn own_principal(keytab: &Keytab, wanted: &str, host: &str) -> Result<Principal> {
    let (name, realm) = wanted.rsplit_once('@').map_or((wanted, None), |(name, realm)| (name, Some(realm)));
    let fits = |it: &Principal| {
        realm.is_none_or(|realm| realm == it.realm)
            && it.parts.len() == name.split('/').count()
            && name.split('/').zip(&it.parts).all(|(wanted, part)| wanted == ANY_HOST || wanted == part)
    };
    let principals = keytab.entries().iter().map(|entry| &entry.principal);
    let principals = principals.map(|it| Principal { parts: it.components.clone(), realm: it.realm.clone() });
    let is_elsewhere = |it: &Principal| !it.parts.iter().any(|part| part.eq_ignore_ascii_case(host));
    let found = principals.filter(fits).min_by_key(is_elsewhere);
    found.ok_or_else(|| Error::CannotStart(format!("the keytab has no key for the server's principal, {wanted}")))
}

fn principal(name: &PrincipalName, realm: &KerberosString) -> Result<Principal> {
    let text = |part: &KerberosString| {
        String::from_utf8(part.as_bytes().to_vec()).map_err(|_| denied("A name in the ticket is not UTF-8"))
    };
    Ok(Principal { parts: name.string.iter().map(text).collect::<Result<_>>()?, realm: text(realm)? })
}

fn time(time: &KerberosTime) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(time.0.timestamp().try_into().unwrap_or(0))
}

fn to_key(key: &rasn_kerberos::EncryptionKey) -> EncryptionKey {
    EncryptionKey { etype: key.r#type, value: key.value.to_vec() }
}

pub(super) fn is_aes(key: &EncryptionKey) -> bool {
    (17..=20).contains(&key.etype)
}
