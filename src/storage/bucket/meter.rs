//! Counts and times each request that is really sent, retries and hedges included.

use std::time::Instant;

use async_trait::async_trait;
use object_store::{
    ClientOptions,
    client::{HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector},
};

use crate::metrics::{BUCKET_REQUESTS, BUCKET_VERBS, FAILED_BUCKET_REQUESTS};

#[derive(Debug)]
pub struct MeteredConnector;

#[derive(Debug)]
struct Metered(HttpClient);

/// A request that loses to its hedge is dropped unanswered, and still counts.
struct UnderWay {
    verb: Option<usize>,
    since: Instant,
}

impl HttpConnector for MeteredConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Metered(ReqwestConnector::default().connect(options)?)))
    }
}

#[async_trait]
impl HttpService for Metered {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let verb = BUCKET_VERBS.iter().position(|verb| *verb == request.method().as_str());
        let _under_way = UnderWay { verb, since: Instant::now() };
        let outcome = self.0.execute(request).await;
        // A missing object and a failed condition are answers that we ask for.
        let is_answer = |response: &HttpResponse| matches!(response.status().as_u16(), ..400 | 404 | 412);
        FAILED_BUCKET_REQUESTS.add(u64::from(!outcome.as_ref().is_ok_and(is_answer)));
        outcome
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.verb.into_iter().for_each(|verb| BUCKET_REQUESTS[verb].record(self.since.elapsed()));
    }
}
