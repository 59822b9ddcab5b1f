//! `AuthenticationService`, the endpoint on `hbase:meta` from which a job gets the token that its tasks will show.

use hbase_protos as pb;
use prost::Message;

use super::{Call, Gate, Reply};
use crate::{
    error::{Error, Result},
    security::{Proof, Token},
};

const CLASS: &str = "org.apache.hadoop.hbase.protobuf.generated.AuthenticationProtos";
/// Its requests are empty.
const MAX_REQUEST_BYTES: usize = 1 << 10;

impl Gate {
    /// Without Kerberos there is no such service, as in HBase.
    pub(super) fn token_request(&self, call: &Call) -> Option<pb::CoprocessorServiceRequest> {
        if self.policy.kerberos.is_none() || call.method != "ExecService" || call.parameter.len() > MAX_REQUEST_BYTES {
            return None;
        }
        let request: pb::CoprocessorServiceRequest = call.decode().ok()?;
        (request.call.service_name.trim_start_matches("hbase.pb.") == "AuthenticationService").then_some(request)
    }

    pub(super) async fn serve_tokens(
        &self,
        call: &Call,
        request: pb::CoprocessorServiceRequest,
        cluster_id: String,
    ) -> Result<Reply> {
        let (peer, method) = (&*call.peer, &*request.call.method_name);
        let event = peer.event(method, "");
        let value = match (method, peer.proof) {
            ("GetAuthenticationToken", Proof::Kerberos) => {
                let Token { identifier, password } = self.secret.issue(&peer.user, self.policy.token_lifetime).await?;
                event.allowed();
                let [identifier, password, service] =
                    [identifier, password, cluster_id.into()].map(|it| Some(it.into()));
                pb::GetAuthenticationTokenResponse { token: Some(pb::Token { identifier, password, service }) }
                    .encode_to_vec()
            }
            // Or one token could be made to last for ever.
            ("GetAuthenticationToken", _) => {
                event.denied();
                return Err(Error::AccessDenied("Only a client with a Kerberos ticket can get a token".into()));
            }
            ("WhoAmI", proof) => {
                let method = if proof == Proof::Claim { "SIMPLE".into() } else { format!("{proof:?}").to_uppercase() };
                pb::WhoAmIResponse { username: Some(peer.user.clone()), auth_method: Some(method) }.encode_to_vec()
            }
            _ => {
                return Err(Error::UnknownProtocol(format!(
                    "AuthenticationService has no {}",
                    method.escape_default()
                )));
            }
        };
        let value = pb::NameBytesPair { name: format!("{CLASS}${method}Response"), value: Some(value.into()) };
        Ok(Reply::new(&pb::CoprocessorServiceResponse { region: request.region, value }))
    }
}
