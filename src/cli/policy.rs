//! The settings of TLS and Kerberos, under HBase's names. One that asks for what we cannot give stops the start.

use std::{path::PathBuf, time::Duration};

use super::site::Site;
use crate::{
    error::{Error, Result},
    security::{ClientAuth, Groups, Kerberos, KerberosOptions, Policy, ProxyUsers, StoreFile, Stores, Tls, TlsOptions},
};

pub const SECURE_ZOOKEEPER_PORT: &str = "hbase.zookeeper.property.secureClientPort";
const KEYTAB_KEYS: [&str; 3] = [
    "hbase.master.keytab.file",
    "hbase.regionserver.keytab.file",
    "hbase.security.authentication.spnego.kerberos.keytab",
];
const PRINCIPAL_KEYS: [&str; 2] = ["hbase.master.kerberos.principal", "hbase.regionserver.kerberos.principal"];
const PROXY_PREFIX: &str = "hadoop.proxyuser.";
/// Each with what to do without it.
const UNSUPPORTED_SWITCHES: [(&str, &str); 3] = [
    ("hbase.rpc.crypto.encryption.aes.enabled", "use TLS"),
    ("hbase.rpc.tls.clr", "revoke a certificate's rights, or replace the trust store"),
    ("hbase.rpc.tls.ocsp", "revoke a certificate's rights, or replace the trust store"),
];

/// `host` is the server's own name.
pub fn take(site: &mut Site, host: &str) -> Result<Policy> {
    for (key, advice) in UNSUPPORTED_SWITCHES {
        if site.take_switch(key)? == Some(true) {
            return Err(Error::CannotStart(format!("Grampus does not implement {key}: {advice}")));
        }
    }
    let calls_over_tls = is_on(site, "hbase.server.netty.tls.enabled")?;
    // HBase's default lets a client do without, which would undo the rest.
    let rpc_needs_tls = !is_on(site, "hbase.server.netty.tls.supportplaintext")? && calls_over_tls;
    let http_needs_tls = is_on(site, "hbase.ssl.enabled")? | is_on(site, "hadoop.ssl.enabled")? | rpc_needs_tls;
    let has_tls = calls_over_tls || http_needs_tls || !site.keys_under(SECURE_ZOOKEEPER_PORT).is_empty();
    let groups: Option<String> = site.take("hadoop.user.group.static.mapping.overrides")?;
    let proxy_keys = site.keys_under(PROXY_PREFIX).into_iter();
    let proxy_lists = proxy_keys.map(|key| Ok((key[PROXY_PREFIX.len()..].to_owned(), site.take_list(&key)?)));
    let mut policy = Policy {
        proxy_users: ProxyUsers(proxy_lists.collect::<Result<_>>()?),
        tls: has_tls.then(|| tls(site, calls_over_tls)).transpose()?,
        calls_over_tls,
        rpc_needs_tls,
        http_needs_tls,
        http_needs_proof: false,
        kerberos: wants_kerberos(site, "hbase.security.authentication")?.then(|| kerberos(site, host)).transpose()?,
        allows_simple: is_on(site, "hbase.ipc.server.fallback-to-simple-auth-allowed")?,
        protections: site.take("hbase.rpc.protection")?.unwrap_or_default(),
        token_lifetime: Duration::from_millis(site.take("hbase.auth.token.max.lifetime")?.unwrap_or(7 * 86_400_000)),
        groups: Groups::new(&groups.unwrap_or_default()),
    };
    let mut asks_for_kerberos = |key: &str| match wants_kerberos(site, key)? {
        true if policy.kerberos.is_none() => {
            Err(Error::CannotStart(format!("{key} asks for Kerberos: set hbase.security.authentication too")))
        }
        asks => Ok(asks),
    };
    asks_for_kerberos("hadoop.security.authentication")?;
    policy.http_needs_proof = asks_for_kerberos("hbase.security.authentication.ui")?
        || policy.authenticates()
        || (http_needs_tls && policy.asks_certificate());
    if policy.protections != Default::default() && policy.kerberos.is_none() {
        return Err(Error::CannotStart("hbase.rpc.protection needs hbase.security.authentication=kerberos".into()));
    }
    Ok(policy)
}

fn tls(site: &mut Site, is_for_rpc: bool) -> Result<Tls> {
    let (keys, trust) = (store(site, "keystore")?, store(site, "truststore")?);
    let mut stores = |end: &str, keys: Option<StoreFile>, trust: Option<StoreFile>| -> Result<_> {
        let missing = || Error::CannotStart("TLS needs hbase.rpc.tls.keystore.location".into());
        let keys = store(site, &format!("{end}.keystore"))?.or(keys).ok_or_else(missing)?;
        Ok(Stores { keys, trust: store(site, &format!("{end}.truststore"))?.or(trust) })
    };
    let server = stores("server", keys.clone(), trust.clone())?;
    let client = stores("client", keys.or(Some(server.keys.clone())), trust.or(server.trust.clone()))?;
    let usual_mode = if is_for_rpc { ClientAuth::Need } else { ClientAuth::None };
    // We have one library, always reload, and call other nodes as they would call us.
    for key in ["hbase.rpc.tls.useOpenSsl", "hbase.rpc.tls.certReload", "hbase.client.netty.tls.enabled"] {
        site.take_switch(key)?;
    }
    let mut protocols = site.take_list("hbase.rpc.tls.enabledProtocols")?;
    let only = site.take::<String>("hbase.rpc.tls.protocol")?;
    protocols.extend(only.filter(|_| protocols.is_empty()));
    Tls::load(TlsOptions {
        server,
        client,
        client_auth: site.take("hbase.server.netty.tls.client.auth.mode")?.unwrap_or(usual_mode),
        verifies_client_host: site.take_switch("hbase.server.netty.tls.verify.client.hostname")?.unwrap_or(true),
        verifies_server_host: site.take_switch("hbase.client.netty.tls.verify.server.hostname")?.unwrap_or(true),
        protocols,
        cipher_suites: site.take_list("hbase.rpc.tls.ciphersuites")?,
    })
}

fn store(site: &mut Site, name: &str) -> Result<Option<StoreFile>> {
    let key = |part: &str| format!("hbase.rpc.tls.{name}.{part}");
    let Some(path) = site.take::<PathBuf>(&key("location"))? else { return Ok(None) };
    let kind = site.take(&key("type"))?.or_else(|| path.extension()?.to_str()?.parse().ok());
    let unknown = || Error::CannotStart(format!("set {} to JKS, PKCS12 or PEM", key("type")));
    Ok(Some(StoreFile {
        kind: kind.ok_or_else(unknown)?,
        password: site.take(&key("password"))?.unwrap_or_default(),
        path,
    }))
}

fn kerberos(site: &mut Site, host: &str) -> Result<Kerberos> {
    fn given<T: std::str::FromStr>(site: &mut Site, keys: &[&str]) -> Result<Vec<T>> {
        let values: Vec<T> = keys.iter().filter_map(|key| site.take(key).transpose()).collect::<Result<_>>()?;
        if values.is_empty() { Err(Error::CannotStart(format!("Kerberos needs {}", keys[0]))) } else { Ok(values) }
    }
    // A ticket for any HTTP principal of the keytabs is taken.
    site.take::<String>("hbase.security.authentication.spnego.kerberos.principal")?;
    let options = KerberosOptions {
        keytabs: given(site, &KEYTAB_KEYS)?,
        principals: given(site, &PRINCIPAL_KEYS)?,
        rules: site.take("hadoop.security.auth_to_local")?.unwrap_or_else(|| "DEFAULT".into()),
        clock_skew: Duration::from_secs(site.take::<u32>("grampus.kerberos.clockskew")?.unwrap_or(300).into()),
    };
    Kerberos::load(options, host)
}

fn wants_kerberos(site: &mut Site, key: &str) -> Result<bool> {
    let is_known = |name: &String| ["simple", "kerberos"].iter().any(|known| name.eq_ignore_ascii_case(known));
    Ok(site.take_if(key, is_known)?.is_some_and(|name| name.eq_ignore_ascii_case("kerberos")))
}

fn is_on(site: &mut Site, key: &str) -> Result<bool> {
    Ok(site.take_switch(key)?.unwrap_or(false))
}

/// For a tool that calls a server. It needs the server's keys for TLS, but none of its keytabs. `None` if the
/// server has neither.
pub fn take_for_caller(site: &mut Site) -> Result<Option<Policy>> {
    let has_kerberos = wants_kerberos(site, "hbase.security.authentication")?;
    let calls_over_tls = is_on(site, "hbase.server.netty.tls.enabled")?;
    let tls = calls_over_tls.then(|| tls(site, true)).transpose()?;
    let protections = site.take("hbase.rpc.protection")?.unwrap_or_default();
    Ok((has_kerberos || calls_over_tls).then(|| Policy { tls, calls_over_tls, protections, ..Policy::default() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn security_that_is_half_set_up_stops_the_start_and_names_what_is_missing() {
        for (defines, named) in [
            ("hbase.security.authentication=Kerberos", "hbase.master.keytab.file"),
            ("hbase.security.authentication=${secure}", "hbase.security.authentication"),
            ("hbase.security.authentication.ui=kerberos", "hbase.security.authentication too"),
            ("hbase.security.authentication.ui=ldap", "hbase.security.authentication.ui"),
            ("hadoop.security.authentication=kerberos", "hbase.security.authentication too"),
            ("hbase.rpc.protection=privacy", "needs hbase.security.authentication"),
            ("hbase.rpc.crypto.encryption.aes.enabled=true", "use TLS"),
            ("hbase.rpc.tls.ocsp=true", "hbase.rpc.tls.ocsp"),
            ("hbase.server.netty.tls.enabled=TRUE", "hbase.rpc.tls.keystore.location"),
            ("hbase.zookeeper.property.secureClientPort=2182", "hbase.rpc.tls.keystore.location"),
            ("hbase.ssl.enabled=true hbase.rpc.tls.keystore.location=keys", "hbase.rpc.tls.keystore.type"),
            ("hbase.ssl.enabled=true hbase.rpc.tls.keystore.location=absent.jks", "absent.jks"),
            ("hbase.server.netty.tls.enabled=true hbase.rpc.tls.keystore.location=a.pem", "truststore.location"),
        ] {
            let mut site = Site::load(None, &defines.split(' ').map(String::from).collect::<Vec<_>>()).unwrap();
            let message = take(&mut site, "localhost").err().expect(defines).to_string();
            assert!(message.contains(named), "{defines}: {message}");
        }
    }
}
