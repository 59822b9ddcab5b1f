//! Reads Java's key stores and trust stores, and PEM files.

use std::{error::Error as StdError, path::PathBuf, str::FromStr};

use p12_keystore::KeyStoreEntry;
use pkcs8::EncryptedPrivateKeyInfo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject};
use x509_parser::pem::Pem;

use crate::error::{Error, Result};

type Outcome<T> = Result<T, Box<dyn StdError>>;
type Chain = Vec<CertificateDer<'static>>;

/// Java's own stores may hold either, whichever type is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Java,
    Pem,
}

impl FromStr for StoreKind {
    type Err = ();

    /// A `keystore.type`, or else a file's extension.
    fn from_str(name: &str) -> Result<Self, ()> {
        match &*name.to_ascii_lowercase() {
            "jks" | "pkcs12" | "p12" | "pfx" => Ok(Self::Java),
            "pem" | "crt" => Ok(Self::Pem),
            _ => Err(()),
        }
    }
}

#[derive(Clone)]
pub struct StoreFile {
    pub path: PathBuf,
    pub kind: StoreKind,
    pub password: String,
}

#[derive(Default)]
struct Contents {
    /// Each with its own certificate first.
    keys: Vec<(Chain, PrivateKeyDer<'static>)>,
    trusted: Chain,
}

/// The first bytes of a JKS file. Since Java 9 `keytool` writes PKCS12 even to a file named `.jks`.
const JKS_MAGIC: [u8; 4] = [0xFE, 0xED, 0xFE, 0xED];

impl StoreFile {
    pub(super) fn key(&self) -> Result<(Chain, PrivateKeyDer<'static>)> {
        let key = self.read()?.keys.into_iter().find(|(chain, _)| !chain.is_empty());
        key.ok_or_else(|| self.unusable("it holds no private key with its certificate"))
    }

    pub(super) fn trusted(&self) -> Result<Chain> {
        let Contents { keys, mut trusted } = self.read()?;
        // As in Java, a key's own certificate is trusted too.
        trusted.extend(keys.into_iter().filter_map(|(chain, _)| chain.into_iter().next()));
        if trusted.is_empty() { Err(self.unusable("it holds no trusted certificate")) } else { Ok(trusted) }
    }

    pub(super) fn unusable(&self, cause: impl ToString) -> Error {
        Error::storage("use the keys in", self.path.display(), cause)
    }

    fn read(&self) -> Result<Contents> {
        let bytes = std::fs::read(&self.path).map_err(|cause| self.unusable(cause))?;
        let contents = match self.kind {
            StoreKind::Pem => pem(&bytes, &self.password),
            StoreKind::Java if bytes.starts_with(&JKS_MAGIC) => jks(&bytes, &self.password),
            StoreKind::Java => pkcs12(&bytes, &self.password),
        };
        contents.map_err(|cause| self.unusable(format!("{cause}. Check its type and its password")))
    }
}

fn pem(bytes: &[u8], password: &str) -> Outcome<Contents> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let certificates = CertificateDer::pem_slice_iter(bytes).collect::<Result<Chain, _>>()?;
    let encrypted = Pem::iter_from_buffer(bytes).map_while(Result::ok).find(|it| it.label == "ENCRYPTED PRIVATE KEY");
    let key = match encrypted {
        Some(it) => Some(pkcs8(EncryptedPrivateKeyInfo::try_from(&*it.contents)?.decrypt(password)?.as_bytes())),
        None => PrivateKeyDer::pem_slice_iter(bytes).next().transpose()?,
    };
    Ok(Contents { keys: key.map(|key| (certificates.clone(), key)).into_iter().collect(), trusted: certificates })
}

fn jks(bytes: &[u8], password: &str) -> Outcome<Contents> {
    // The library widens each byte to one of Java's characters.
    let password = password.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>();
    let password = password.map_err(|_| "the password of a JKS file must be Latin-1")?;
    let (mut store, mut contents) = (jks::KeyStore::new(), Contents::default());
    store.load(bytes, &password)?;
    let mut aliases = store.aliases();
    aliases.sort();
    for alias in aliases {
        if store.is_private_key_entry(&alias) {
            let entry = store.get_private_key_entry(&alias, &password)?;
            let chain = entry.certificate_chain.into_iter().map(|certificate| certificate.content.into()).collect();
            contents.keys.push((chain, pkcs8(&entry.private_key)));
        } else {
            contents.trusted.push(store.get_trusted_certificate_entry(&alias)?.certificate.content.into());
        }
    }
    Ok(contents)
}

fn pkcs12(bytes: &[u8], password: &str) -> Outcome<Contents> {
    let der = |certificate: &p12_keystore::Certificate| CertificateDer::from(certificate.as_der().to_vec());
    let mut contents = Contents::default();
    for (_, entry) in p12_keystore::KeyStore::from_pkcs12(bytes, password)?.entries() {
        match entry {
            KeyStoreEntry::PrivateKeyChain(it) => {
                contents.keys.push((it.chain().iter().map(der).collect(), pkcs8(it.key())))
            }
            KeyStoreEntry::Certificate(it) => contents.trusted.push(der(it)),
            KeyStoreEntry::Secret(_) => {}
        }
    }
    Ok(contents)
}

fn pkcs8(der: &[u8]) -> PrivateKeyDer<'static> {
    PrivatePkcs8KeyDer::from(der.to_vec()).into()
}
