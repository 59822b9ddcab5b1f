//! The settings of rustls for both ends of a connection, and the user whom a certificate names.

use std::{net::IpAddr, str::FromStr, sync::Arc};

use rustls::{
    ClientConfig, ServerConfig, SupportedProtocolVersion,
    client::{Resumption, verify_server_name},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName},
    server::{NoServerSessionStorage, ParsedCertificate, WebPkiClientVerifier},
};

use super::{StoreFile, denied, reloading::Reloading, trust::Trust};
use crate::error::{Error, Result};

/// `hbase.server.netty.tls.client.auth.mode`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Want,
    Need,
}

impl FromStr for ClientAuth {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        [Self::None, Self::Want, Self::Need]
            .into_iter()
            .find(|it| format!("{it:?}").eq_ignore_ascii_case(name))
            .ok_or(())
    }
}

/// Those of one end.
#[derive(Clone)]
pub struct Stores {
    pub keys: StoreFile,
    pub trust: Option<StoreFile>,
}

#[derive(Clone)]
pub struct TlsOptions {
    pub server: Stores,
    /// For calls to other nodes.
    pub client: Stores,
    pub client_auth: ClientAuth,
    pub verifies_client_host: bool,
    pub verifies_server_host: bool,
    /// Each list holds Java's names, and allows all if it is empty.
    pub protocols: Vec<String>,
    pub cipher_suites: Vec<String>,
}

pub struct Tls {
    options: TlsOptions,
    configs: Reloading<Configs>,
}

struct Configs {
    server: Arc<ServerConfig>,
    /// It needs a trust store.
    client: Option<Arc<ClientConfig>>,
}

impl Tls {
    pub fn load(options: TlsOptions) -> Result<Self> {
        let files = [&options.server, &options.client].into_iter().flat_map(|it| it.trust.iter().chain([&it.keys]));
        let (paths, loader) = (files.map(|file| file.path.clone()).collect(), options.clone());
        let load = move || Ok(Configs { server: loader.server_config()?.into(), client: loader.client_config()? });
        Ok(Self { configs: Reloading::new(paths, load)?, options })
    }

    pub fn client_auth(&self) -> ClientAuth {
        self.options.client_auth
    }

    /// It lets in a client with no certificate, which each port then judges.
    pub async fn server(&self) -> Arc<ServerConfig> {
        self.configs.fresh().await.server.clone()
    }

    pub async fn client(&self) -> Result<Arc<ClientConfig>> {
        let missing = || Error::CannotStart("calls over TLS need hbase.rpc.tls.truststore.location".into());
        self.configs.fresh().await.client.clone().ok_or_else(missing)
    }

    /// The common name, if any, of a certificate that the handshake has found trusted.
    pub async fn user(&self, certificate: &CertificateDer<'_>, address: IpAddr) -> Result<Option<String>> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).map_err(denied)?;
        // The last is the most specific.
        let name = parsed.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
        let name = name.filter(|name| !name.is_empty());
        if self.options.verifies_client_host {
            let has_other_names = parsed.subject_alternative_name().is_ok_and(|names| names.is_some());
            let parsed = ParsedCertificate::try_from(certificate).map_err(denied)?;
            let is_for = |host: &str| match has_other_names {
                true => ServerName::try_from(host).is_ok_and(|host| verify_server_name(&parsed, &host).is_ok()),
                false => name.is_some_and(|name| name.eq_ignore_ascii_case(host)),
            };
            if !is_for(&address.to_string()) && !host_name(address).await.is_some_and(|host| is_for(&host)) {
                return Err(denied(format!(
                    "The certificate is not for the host {address}, as hbase.server.netty.tls.verify.client.hostname asks"
                )));
            }
        }
        Ok(name.map(str::to_owned))
    }
}

/// Whoever owns an address chooses its name, so the name must lead back to it.
async fn host_name(address: IpAddr) -> Option<String> {
    let name = tokio::task::spawn_blocking(move || dns_lookup::lookup_addr(&address)).await.ok()?.ok()?;
    let leads_back = tokio::net::lookup_host((&*name, 0)).await.ok()?.any(|found| found.ip() == address);
    leads_back.then_some(name)
}

impl TlsOptions {
    fn server_config(&self) -> Result<ServerConfig> {
        let (provider, Stores { keys, trust }) = (self.provider(), &self.server);
        let verifier = match (self.client_auth, trust) {
            (ClientAuth::None, _) => WebPkiClientVerifier::no_client_auth(),
            (_, Some(trust)) => Arc::new(Trust::new(trust.trusted()?, provider.clone())),
            (_, None) => {
                return Err(Error::CannotStart(
                    "set hbase.rpc.tls.truststore.location, or hbase.server.netty.tls.client.auth.mode to NONE".into(),
                ));
            }
        };
        let (chain, key) = keys.key()?;
        let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&self.versions());
        let builder = builder.map_err(no_suite)?.with_client_cert_verifier(verifier);
        let mut config = builder.with_single_cert(chain, key).map_err(|cause| keys.unusable(cause))?;
        // A resumed session would outlive its certificate. Connections are long, so little is lost.
        (config.session_storage, config.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        Ok(config)
    }

    fn client_config(&self) -> Result<Option<Arc<ClientConfig>>> {
        let (provider, Stores { keys, trust: Some(trust) }) = (self.provider(), &self.client) else { return Ok(None) };
        let mut verifier = Trust::new(trust.trusted()?, provider.clone());
        verifier.verifies_server_host = self.verifies_server_host;
        let (chain, key) = keys.key()?;
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(&self.versions());
        let builder = builder.map_err(no_suite)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = builder.with_client_auth_cert(chain, key).map_err(|cause| keys.unusable(cause))?;
        config.resumption = Resumption::disabled();
        Ok(Some(config.into()))
    }

    fn provider(&self) -> Arc<CryptoProvider> {
        #[expect(deprecated, reason = "it lacks only post-quantum key exchange, and builds far sooner than aws-lc")]
        let mut provider = rustls::crypto::ring::default_provider();
        let java_name = |suite: rustls::CipherSuite| format!("{suite:?}").replace("TLS13_", "TLS_");
        provider.cipher_suites.retain(|suite| allows(&self.cipher_suites, &java_name(suite.suite())));
        provider.into()
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        let known = [("TLSv1.3", &rustls::version::TLS13), ("TLSv1.2", &rustls::version::TLS12)];
        known.into_iter().filter(|(name, _)| allows(&self.protocols, name)).map(|(_, version)| version).collect()
    }
}

fn allows(list: &[String], name: &str) -> bool {
    list.is_empty() || list.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
}

fn no_suite(_: rustls::Error) -> Error {
    Error::CannotStart(
        "hbase.rpc.tls.enabledProtocols and hbase.rpc.tls.ciphersuites leave nothing that Grampus speaks: TLSv1.2 or \
         TLSv1.3, with ECDHE, and AES-GCM or ChaCha20"
            .into(),
    )
}
