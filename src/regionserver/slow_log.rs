//! Calls that were slow or had a large reply. Each is logged as a warning and, if the buffer is on, kept for
//! `get_slowlog_responses` and `get_largelog_responses`.

use std::{collections::VecDeque, time::Duration};

use arc_swap::ArcSwap;
use hbase_protos::{
    self as pb,
    slow_log_payload::Type,
    slow_log_response_request::{FilterByOperator, LogType},
};
use parking_lot::Mutex;

use crate::{
    cell::{Escaped, Timestamp},
    metrics::SLOW_CALLS,
    rpc::{Call, Service},
};

const KEPT_FOR_THE_UI: usize = 20;
/// Of a row or a name, so that the buffer stays small.
const MAX_SHOWN_BYTES: usize = 1 << 10;

/// A call is logged if it exceeds either. `None` is no limit.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub time_ms: Option<u64>,
    pub size_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct SlowLogOptions {
    pub scans: Thresholds,
    pub others: Thresholds,
    /// How many calls are kept. `None` if the buffer is off.
    pub capacity: Option<usize>,
}

/// How a call went.
#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    pub reply_bytes: usize,
}

pub struct SlowLog {
    options: ArcSwap<SlowLogOptions>,
    /// Newest first.
    records: Mutex<VecDeque<pb::SlowLogPayload>>,
}

impl SlowLog {
    pub fn new(options: SlowLogOptions) -> Self {
        Self { options: ArcSwap::from_pointee(options), records: Mutex::default() }
    }

    pub fn configure(&self, options: SlowLogOptions) {
        self.options.store(options.into());
        self.records.lock().truncate(options.capacity.unwrap_or(KEPT_FOR_THE_UI));
    }

    /// The log that a call belongs in, if any.
    pub fn judge(&self, call: &Call, cost: Cost) -> Option<Type> {
        let options = self.options.load();
        let Thresholds { time_ms, size_bytes } = if call.method == "Scan" { options.scans } else { options.others };
        let is_slow = time_ms.is_some_and(|limit| cost.time.as_millis() > limit.into());
        match (is_slow, size_bytes.is_some_and(|limit| cost.reply_bytes as u64 > limit)) {
            (false, false) => None,
            (true, false) => Some(Type::SlowLog),
            (false, true) => Some(Type::LargeLog),
            (true, true) => Some(Type::All),
        }
    }

    /// Decodes the request again, which for a batch can take long.
    pub fn record(&self, call: &Call, cost: Cost, log: Type, now: Timestamp) {
        let (method, time_ms) = (&call.method, i32::try_from(cost.time.as_millis()).unwrap_or(i32::MAX));
        let is_for_data = call.peer.service == Service::Client;
        let record = pb::SlowLogPayload {
            start_time: now - i64::from(time_ms),
            processing_time: time_ms,
            response_size: cost.reply_bytes as i64,
            client_address: call.peer.address.clone(),
            user_name: call.peer.user.clone(),
            server_class: if call.peer.service == Service::Master { "HMaster" } else { "HRegionServer" }.into(),
            method_name: method.clone(),
            call_details: match is_for_data && method != "ExecService" {
                true => format!("{method}({}.ClientProtos${method}Request)", super::PROTOS_PACKAGE),
                false => method.clone(),
            },
            r#type: log.into(),
            ..is_for_data.then(|| describe(call)).flatten().unwrap_or_default()
        };
        let (client, bytes, param) = (&record.client_address, cost.reply_bytes, record.param());
        tracing::warn!("{method} from {client} took {time_ms} ms and answered with {bytes} bytes: {param}");
        let mut records = self.records.lock();
        records.push_front(record);
        records.truncate(self.options.load().capacity.unwrap_or(KEPT_FOR_THE_UI));
        SLOW_CALLS.add(1);
    }

    /// Newest first.
    pub fn find(&self, request: &pb::SlowLogResponseRequest) -> pb::SlowLogResponses {
        let other_log = if request.log_type() == LogType::LargeLog { Type::SlowLog } else { Type::LargeLog };
        let records = self.records.lock();
        let kept = records.iter().take(self.options.load().capacity.unwrap_or(0));
        let found = kept.filter(|record| record.r#type() != other_log && matches(request, record));
        pb::SlowLogResponses { slow_log_payloads: found.take(request.limit() as usize).cloned().collect() }
    }

    /// Newest first, even if the buffer is off.
    pub fn latest(&self) -> Vec<pb::SlowLogPayload> {
        self.records.lock().iter().take(KEPT_FOR_THE_UI).cloned().collect()
    }

    /// False if the buffer is off.
    pub fn clear(&self) -> bool {
        self.records.lock().clear();
        self.options.load().capacity.is_some()
    }
}

fn matches(request: &pb::SlowLogResponseRequest, record: &pb::SlowLogPayload) -> bool {
    let (region, address) = (record.region_name(), &*record.client_address);
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    let tests = [
        (request.region_name(), region == request.region_name()),
        (request.table_name(), region.starts_with(request.table_name())),
        (request.client_address(), [address, host].contains(&request.client_address())),
        (request.user_name(), record.user_name == request.user_name()),
    ];
    let mut outcomes = tests.into_iter().filter(|(wanted, _)| !wanted.is_empty()).map(|(_, holds)| holds).peekable();
    match request.filter_by_operator() {
        FilterByOperator::And => outcomes.all(|holds| holds),
        FilterByOperator::Or => outcomes.peek().is_none() || outcomes.any(|holds| holds),
    }
}

/// The fields of a record that come from the request of a call to `ClientService`. They hold no cell's value.
fn describe(call: &Call) -> Option<pb::SlowLogPayload> {
    let shown = |bytes: &[u8]| Escaped(&bytes[..bytes.len().min(MAX_SHOWN_BYTES)]).to_string();
    let about = |region: &pb::RegionSpecifier, detail: String| {
        let region = shown(&region.value);
        let param = Some(format!("region= {region}, {detail}"));
        pb::SlowLogPayload { param, region_name: Some(region), ..Default::default() }
    };
    Some(match &*call.method {
        "Get" => {
            let request: pb::GetRequest = call.decode().ok()?;
            about(&request.region, format!("row= {}", shown(&request.get.row)))
        }
        "Mutate" => {
            let request: pb::MutateRequest = call.decode().ok()?;
            about(&request.region, format!("row= {}", shown(request.mutation.row())))
        }
        "Scan" => {
            let request: pb::ScanRequest = call.decode().ok()?;
            let detail = match &request.scan {
                Some(scan) => format!("start_row= {}, stop_row= {}", shown(scan.start_row()), shown(scan.stop_row())),
                None => format!("scanner_id= {}", request.scanner_id()),
            };
            about(&request.region.unwrap_or_default(), detail)
        }
        "Multi" => {
            let request: pb::MultiRequest = call.decode().ok()?;
            let count = |is_counted: fn(&pb::Action) -> bool| {
                let actions = request.region_action.iter().flat_map(|region| &region.action);
                actions.filter(|action| is_counted(action)).count() as i32
            };
            pb::SlowLogPayload {
                multi_gets: Some(count(|action| action.get.is_some())),
                multi_mutations: Some(count(|action| action.mutation.is_some())),
                multi_service_calls: Some(count(|action| action.service_call.is_some())),
                ..about(&request.region_action.first()?.region, format!("for {} action(s)", count(|_| true)))
            }
        }
        "ExecService" => {
            let pb::CoprocessorServiceRequest { region, call } = call.decode().ok()?;
            let (service, method) = (shown(call.service_name.as_bytes()), shown(call.method_name.as_bytes()));
            about(&region, format!("coprocessorService= {service}:{method}"))
        }
        _ => return None,
    })
}
