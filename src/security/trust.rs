//! Judges the other end's certificate by a trust store, as Java does: it is signed by one of the store's authorities, or
//! is itself in the store. rustls alone would let every certificate in the store sign others.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        ParsedCertificate, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use x509_parser::{parse_x509_certificate, x509::X509Version};

#[derive(Debug)]
pub struct Trust {
    listed: Vec<CertificateDer<'static>>,
    authorities: Arc<RootCertStore>,
    /// Absent if there is no authority.
    clients: Option<Arc<dyn ClientCertVerifier>>,
    provider: Arc<CryptoProvider>,
    pub verifies_server_host: bool,
}

impl Trust {
    pub fn new(listed: Vec<CertificateDer<'static>>, provider: Arc<CryptoProvider>) -> Self {
        // The first version had no way to say so.
        let is_authority = |der: &&CertificateDer<'_>| {
            parse_x509_certificate(der)
                .is_ok_and(|(_, it)| it.is_ca() || (it.version() == X509Version::V1 && it.subject() == it.issuer()))
        };
        let mut authorities = RootCertStore::empty();
        authorities.add_parsable_certificates(listed.iter().filter(is_authority).cloned());
        let authorities = Arc::new(authorities);
        let clients = WebPkiClientVerifier::builder_with_provider(authorities.clone(), provider.clone()).build().ok();
        Self { listed, authorities, clients, provider, verifies_server_host: true }
    }

    fn lists(&self, certificate: &CertificateDer<'_>) -> bool {
        self.listed.iter().any(|listed| listed == certificate)
            && parse_x509_certificate(certificate).is_ok_and(|(_, it)| it.validity().is_valid())
    }
}

/// The same for both ends.
macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.provider.signature_verification_algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if !self.lists(certificate) {
            let algorithms = self.provider.signature_verification_algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.authorities, intermediates, now, algorithms)?;
        }
        if self.verifies_server_host {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    check_signatures!();
}

impl ClientCertVerifier for Trust {
    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match &self.clients {
            _ if self.lists(certificate) => Ok(ClientCertVerified::assertion()),
            Some(clients) => clients.verify_client_cert(certificate, intermediates, now),
            None => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    /// Each port judges a client that has no certificate.
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    /// A client takes none to mean any. Given only the authorities, Java would keep back a certificate that is listed.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        let are_all_authorities = self.authorities.len() == self.listed.len();
        self.clients.as_ref().filter(|_| are_all_authorities).map_or(&[], |clients| clients.root_hint_subjects())
    }

    check_signatures!();
}
