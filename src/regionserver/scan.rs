//! `Scan`: opens a scanner, and fills one reply at a time.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use hbase_protos as pb;

use super::{
    RegionServer,
    gate::{Gate, ScanPass, settle},
    query::{count, decode_families, decode_scan, decode_time_range},
    results::{in_block, move_inline, new_output, query_metrics, room_for_rows},
    scanners::Scanners,
};
use crate::{
    cell::SequenceId,
    env::Env,
    error::{Error, Result},
    hfile::thread_read_time,
    region::{Cuts, Metrics, Output, Pace, Region, Scanner, warm_up},
    rpc::{Call, Peer, Reply},
};

const SHORTEST_TIME_LIMIT: Duration = Duration::from_millis(10);
/// What an idle scanner holds, roughly: so much for each family, and its decoded request.
const BYTES_PER_FAMILY: usize = 1024;
const BYTES_PER_REQUEST_BYTE: usize = 4;

pub struct OpenScan {
    scanner: Scanner,
    batch_cells: usize,
    max_result_bytes: usize,
    wants_cursor: bool,
    wants_query_metrics: bool,
    /// Whether the last result sent may not have been the end of its row. The client has yet to count that row.
    is_row_open: bool,
    /// A guess at the size of the next reply.
    last_reply_bytes: usize,
}

/// What one call asks for.
#[derive(Clone)]
struct Ask {
    peer: Arc<Peer>,
    results: usize,
    whole_rows: usize,
    takes_partials: bool,
    /// The uptime at which a heartbeat is due, if the client knows them.
    deadline: Option<Duration>,
    wants_metrics: bool,
    /// What a throttle has room for.
    max_bytes: usize,
}

impl RegionServer {
    pub(super) async fn scan(&self, call: &Call, gate: Option<&Gate>) -> Result<Reply> {
        let request: pb::ScanRequest = call.decode()?;
        let mut ask = self.ask(call, &request);
        let mut pass =
            gate.map(|gate| self.admit_scan(gate, &request, ask.results > 0)).transpose()?.unwrap_or_default();
        let ticket = pass.ticket.take();
        ask.max_bytes = ticket.as_ref().map_or(usize::MAX, |ticket| ticket.read_room_bytes);
        let (response, out) = match request.scanner_id {
            Some(id) if pass.is_unknown && is_close(&request, &ask) => empty(id),
            Some(id) if pass.is_unknown => Scanners::check_finished(id).map(|()| empty(id))?,
            Some(id) => self.continue_scan(id, &request, ask).await?,
            None => self.open_scan(request, call.parameter.len(), ask, pass).await?,
        };
        settle(ticket, out.byte_len());
        Ok(scan_reply(response, out, &call.peer))
    }

    fn ask(&self, call: &Call, request: &pb::ScanRequest) -> Ask {
        let (takes_partials, lease) = (request.client_handles_partials(), self.options.scanner_lease);
        let patience = call.timeout.filter(|timeout| !timeout.is_zero()).map_or(lease, |timeout| timeout.min(lease));
        let deadline = || self.node.env().uptime() + SHORTEST_TIME_LIMIT.max(patience / 2);
        Ask {
            peer: call.peer.clone(),
            results: match request.number_of_rows {
                // Python's hbase-driver opens every scan this way.
                _ if request.renew() => 0,
                Some(rows) => count(rows).unwrap_or(0) as usize,
                None => usize::from(!request.close_scanner()),
            },
            whole_rows: positive_or_unlimited(request.limit_of_rows()),
            takes_partials,
            deadline: (takes_partials && request.client_handles_heartbeats()).then(deadline),
            wants_metrics: request.track_scan_metrics(),
            max_bytes: usize::MAX,
        }
    }

    async fn open_scan(
        &self,
        request: pb::ScanRequest,
        request_bytes: usize,
        ask: Ask,
        ScanPass { origin, columns, .. }: ScanPass,
    ) -> Result<(pb::ScanResponse, Output)> {
        let (closes, renews, is_numbered) = (request.close_scanner(), request.renew(), request.next_call_seq.is_some());
        let (Some(specifier), Some(message)) = (request.region, request.scan) else {
            return Err(Error::Invalid("Missing required input: scannerId or scan".into()));
        };
        let (region, env, max_bytes) =
            (self.node.region(&specifier.value)?, self.node.env(), self.options.max_result_bytes);
        let held_bytes = region.table.families.len() * BYTES_PER_FAMILY + request_bytes * BYTES_PER_REQUEST_BYTE;
        let (task_env, patient) = (env.clone(), ask.pace(env));
        let first_call = move |message: &pb::Scan, region: &Arc<Region>, mut pace: Pace| {
            let mut scan = OpenScan::new(message, columns.as_deref(), region, &task_env, max_bytes)?;
            scan.fill(&ask, &mut pace).map(|filled| (scan, filled))
        };
        let (scan, (mut response, out)) = match first_call(&message, &region, Pace::first_try(env)) {
            Err(Error::WouldBlock) => {
                if self.node.host.files.are_remote() {
                    let scan = pb::Scan { filter: None, ..message.clone() };
                    let probes =
                        decode_scan(&scan, &region, env).map(|query| region.probes(&query)).unwrap_or_default();
                    Box::pin(warm_up(env, probes)).await;
                }
                env.scan(move || first_call(&message, &region, patient)).await?
            }
            outcome => outcome?,
        };
        let read_point = scan.scanner.read_point();
        response.mvcc_read_point = (read_point != SequenceId::MAX).then_some(read_point.0);
        response.ttl = Some(self.options.scanner_lease.as_millis().try_into().unwrap_or(u32::MAX));
        response.scanner_id = Some(match closes || is_last(&response) {
            true => self.scanners.id_for_finished(),
            false => self.scanners.insert(scan, origin, held_bytes, is_numbered.into())?,
        });
        if renews {
            (response.more_results, response.more_results_in_region) = (None, None);
        }
        Ok((response, out))
    }

    async fn continue_scan(&self, id: u64, request: &pb::ScanRequest, ask: Ask) -> Result<(pb::ScanResponse, Output)> {
        if is_close(request, &ask) {
            self.scanners.put_back(id, None);
            return Ok(empty(id));
        }
        self.node.check_lease()?;
        let Some(mut scan) = self.scanners.begin_call(id, request.next_call_seq, !request.renew())? else {
            return Ok(empty(id));
        };
        let (env, version) = (self.node.env(), ask.peer.version);
        let mut pace = ask.pace(env);
        let (filled, scan) = env.scan(move || (scan.fill(&ask, &mut pace), scan)).await;
        let (response, out) = filled.map_err(|error| {
            self.scanners.remove(id);
            match error {
                // The same call again would find no scanner, so have the client open another.
                Error::Storage { .. } | Error::IllegalArgument(_) if version < Some((1, 4)) => {
                    Error::UnknownScanner(id)
                }
                Error::Storage { .. } | Error::IllegalArgument(_) => Error::ScannerReset(error.to_string()),
                error => error,
            }
        })?;
        self.scanners.put_back(id, Some(scan).filter(|_| !request.close_scanner() && !is_last(&response)));
        Ok((pb::ScanResponse { scanner_id: Some(id), ..response }, out))
    }
}

impl Ask {
    fn pace(&self, env: &Env) -> Pace {
        self.deadline.map_or_else(Pace::patient, |deadline| Pace::until(env.clone(), deadline))
    }
}

impl OpenScan {
    fn new(
        message: &pb::Scan,
        columns: Option<&[pb::Column]>,
        region: &Arc<Region>,
        env: &Env,
        max_result_bytes: usize,
    ) -> Result<Self> {
        let mut query = decode_scan(message, region, env)?;
        if let Some(columns) = columns {
            let time_range = decode_time_range(message.time_range)?;
            query.families = decode_families(region, columns, time_range, &message.cf_time_range)?;
        }
        let (scanner, batch_cells) =
            (Scanner::open(region.clone(), query)?, positive_or_unlimited(message.batch_size()));
        let asked_bytes = usize::try_from(message.max_result_size().cast_signed()).ok().filter(|bytes| *bytes > 0);
        Ok(Self {
            scanner,
            batch_cells,
            max_result_bytes: asked_bytes.map_or(max_result_bytes, |bytes| bytes.min(max_result_bytes)),
            wants_cursor: message.need_cursor_result(),
            wants_query_metrics: message.query_metrics_enabled(),
            is_row_open: false,
            last_reply_bytes: 0,
        })
    }

    fn fill(&mut self, ask: &Ask, pace: &mut Pace) -> Result<(pb::ScanResponse, Output)> {
        let guess_bytes = (self.last_reply_bytes / 8 * 9).max(room_for_rows(ask.results.min(ask.whole_rows)));
        let (mut response, mut out) = (pb::ScanResponse::default(), new_output(&ask.peer, guess_bytes));
        let guess_rows = ask.results.min(ask.whole_rows).min(128);
        (response.cells_per_result, response.partial_flag_per_result) =
            (Vec::with_capacity(guess_rows), Vec::with_capacity(guess_rows));
        let max_bytes = self.max_result_bytes.min(ask.max_bytes);
        let heap_bytes = if ask.takes_partials { max_bytes } else { usize::MAX };
        let read_time_before = thread_read_time();
        let cuts = Cuts { cells: self.batch_cells, heap_bytes, for_time: true };
        let (mut scanner, mut whole_rows, mut scanned_bytes) = (self.scanner.resume(pace)?, 0, 0);
        while response.cells_per_result.len() < ask.results && whole_rows < ask.whole_rows {
            let start = out.mark();
            let piece = scanner.next(&mut out, cuts, pace)?;
            let piece_bytes = pace.take_scanned_bytes();
            scanned_bytes += piece_bytes;
            if piece.cells > 0 {
                whole_rows += usize::from(self.is_row_open && piece.starts_row);
                if whole_rows == ask.whole_rows {
                    out.rewind(start);
                    break;
                }
                whole_rows += usize::from(!piece.is_partial);
                self.is_row_open = piece.is_partial;
                response.cells_per_result.push(piece.cells as u32);
                response.partial_flag_per_result.push(piece.is_partial);
                response.query_metrics.extend(self.wants_query_metrics.then(|| query_metrics(piece_bytes)));
            } else if let (None, Some(is_partial)) = (scanner.position(), response.partial_flag_per_result.last_mut()) {
                *is_partial = false;
            }
            if scanner.position().is_none() || out.heap_bytes() >= max_bytes || pace.is_overdue() {
                break;
            }
        }
        if let Some(row) = scanner.position().filter(|_| pace.is_overdue()) {
            response.heartbeat_message = Some(true);
            response.cursor = self.wants_cursor.then(|| pb::Cursor { row: Some(Bytes::copy_from_slice(row)) });
        }
        response.more_results_in_region = Some(scanner.position().is_some() || ask.results == 0);
        let metrics = scanner.pause();
        response.scan_metrics =
            ask.wants_metrics.then(|| scan_metrics(metrics, scanned_bytes, thread_read_time() - read_time_before));
        // With rows in the reply the client goes on to the next region, where the filter starts afresh.
        let is_filter_done = self.scanner.is_filter_done() && response.cells_per_result.is_empty();
        response.more_results = Some(whole_rows < ask.whole_rows && !is_filter_done);
        self.last_reply_bytes = out.byte_len();
        Ok((response, out))
    }
}

fn is_close(request: &pb::ScanRequest, ask: &Ask) -> bool {
    request.close_scanner() && ask.results == 0
}

fn empty(id: u64) -> (pb::ScanResponse, Output) {
    (pb::ScanResponse { scanner_id: Some(id), ..Default::default() }, Output::default())
}

fn is_last(response: &pb::ScanResponse) -> bool {
    !response.more_results() || !response.more_results_in_region()
}

fn positive_or_unlimited(value: u32) -> usize {
    count(value).filter(|value| *value > 0).map_or(usize::MAX, |value| value as usize)
}

fn scan_metrics(metrics: Metrics, scanned_bytes: u64, read_time: Duration) -> pb::ScanMetrics {
    let pair =
        |(name, value): (&str, u64)| pb::NameInt64Pair { name: Some(name.into()), value: Some(value.cast_signed()) };
    let counts = [
        ("ROWS_SCANNED", metrics.rows_scanned),
        ("ROWS_FILTERED", metrics.rows_filtered),
        ("BLOCK_BYTES_SCANNED", scanned_bytes),
        ("FS_READ_TIME", read_time.as_micros().div_ceil(1000) as u64),
    ];
    pb::ScanMetrics { metrics: counts.map(pair).into() }
}

fn scan_reply(mut response: pb::ScanResponse, out: Output, peer: &Peer) -> Reply {
    if peer.codec.is_some() {
        return Reply { cells: out.into_block().into_bytes(), ..Reply::new(&response) };
    }
    let pieces = response.cells_per_result.drain(..).zip(response.partial_flag_per_result.drain(..));
    response.results = pieces
        .map(|(cells, is_partial)| pb::Result { partial: Some(is_partial), ..in_block(cells as usize) })
        .collect();
    move_inline(out.into_block(), &mut response.results);
    Reply::new(&response)
}
