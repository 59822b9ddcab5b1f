//! Who may see what. The health checks are open to all.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Server, Started};
use crate::{
    error::Result,
    rpc::stream::deny,
    security::{Policy, Proof, audit},
};

/// The page runs no script but its own, whatever a row key holds.
const CONTENT_POLICY: &str = "default-src 'self'; frame-ancestors 'none'";

/// What is known of a connection.
pub struct Client {
    pub address: SocketAddr,
    pub is_encrypted: bool,
    pub certified_user: Result<Option<String>>,
    pub policy: Arc<Policy>,
}

/// A web page elsewhere can have its own name resolve to loopback, and would then be let read a server there.
pub async fn check_host(State((is_local, started)): State<(bool, Started)>, request: Request, next: Next) -> Response {
    // A container binds widely, and is published on loopback. Its neighbours call it by a name with no dot.
    let is_published_locally = started.get().is_some_and(|server| is_loopback(&server.node.member.name.host_name));
    let is_allowed = |host: &HeaderValue| {
        Authority::try_from(host.as_bytes()).is_ok_and(|authority| {
            let name = authority.host().trim_matches(['[', ']']);
            is_loopback(name) || (!is_local && (!name.contains('.') || name.parse::<IpAddr>().is_ok()))
        })
    };
    if (is_local || is_published_locally) && !request.headers().get(header::HOST).is_none_or(is_allowed) {
        return (StatusCode::FORBIDDEN, "this server is for loopback: ask for localhost or 127.0.0.1\n")
            .into_response();
    }
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, next.run(request).await).into_response()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The pages show every table's name, schema and split keys, so under access control they are for admins.
pub async fn check_user(
    server: Server,
    Extension(client): Extension<Arc<Client>>,
    request: Request,
    next: Next,
) -> Response {
    let Client { address, is_encrypted, certified_user, policy } = &*client;
    let action = format!("GET {:.200}", request.uri().path());
    let forbid = |why: &dyn ToString| {
        deny(*address, &action, &why.to_string());
        (StatusCode::FORBIDDEN, why.to_string() + "\n").into_response()
    };
    if policy.http_needs_tls && !is_encrypted {
        return forbid(&"use https");
    }
    if !policy.http_needs_proof {
        return next.run(request).await;
    }
    let ticket = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let (user, proof, answer) = match (policy.kerberos.as_ref().map(|it| (it, ticket)), certified_user) {
        (Some((kerberos, Some(ticket))), _) => {
            kerberos.refresh().await;
            match kerberos.accept_header(ticket) {
                Ok((user, answer)) => (user, Proof::Kerberos, Some([(header::WWW_AUTHENTICATE, answer)])),
                Err(error) => return forbid(&error),
            }
        }
        (_, Ok(Some(user))) => (user.clone(), Proof::Certificate, None),
        (_, Err(error)) => return forbid(error),
        (Some(_), Ok(None)) => {
            let challenge = [(header::WWW_AUTHENTICATE, "Negotiate")];
            return (StatusCode::UNAUTHORIZED, challenge, "a Kerberos ticket is required\n").into_response();
        }
        (None, Ok(None)) => return forbid(&"a client certificate with a common name is required"),
    };
    if !server.access.is_admin(&user).await {
        audit::Event { user: &user, proof, address: &address.to_string(), action: &action, detail: "no admin" }
            .denied();
        return (StatusCode::FORBIDDEN, "these pages are for those with the global right ADMIN\n").into_response();
    }
    (answer, next.run(request).await).into_response()
}
