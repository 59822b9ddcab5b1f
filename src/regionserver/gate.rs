//! Where a call about rows meets access control and quotas. With both off there is no gate, and a call pays one test.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use hbase_protos as pb;

use super::{
    RegionServer,
    multi_plan::{Actions, Step},
    scanners::Origin,
};
use crate::{
    access::{Caller, Need},
    catalog,
    error::{Error, Result},
    quota::{Cost, QuotaKeeper, Ticket},
    region::{Region, Write},
};

/// Each get of a batch is given its own list of the columns that it may read. Past this the client sends the rest again.
const MAX_NARROWED_BYTES: usize = 16 << 20;

/// For one call.
pub struct Gate {
    pub caller: Caller,
    pub quotas: Arc<QuotaKeeper>,
    pub narrowed_bytes: AtomicUsize,
}

/// What a gate has said of a call of a scan.
#[derive(Default)]
pub struct ScanPass {
    pub ticket: Option<Box<Ticket>>,
    /// For a new scanner: whose it is, and what it reads if not all that it asks for.
    pub origin: Option<Origin>,
    pub columns: Option<Arc<[pb::Column]>>,
    /// The id names no scanner, and must not reach one that someone opens a moment later.
    pub is_unknown: bool,
}

impl Gate {
    /// Cuts the get down to what the caller may read.
    pub fn admit_get(&self, region: &Region, get: &mut pb::Get) -> Result<Option<Box<Ticket>>> {
        // HBase's `preExists` runs before the families are filled in, so rights to some of them do not count.
        if get.existence_only() && get.column.is_empty() && !region.info.table.is_meta() {
            self.caller.require("Get", &Need::table(region.info.table.clone(), catalog::Actions::READ))?;
        }
        self.narrow("Get", region, get)?;
        self.throttle(region, Cost::READ)
    }

    pub fn admit_write(&self, action: &str, region: &Region, write: &Write) -> Result<Option<Box<Ticket>>> {
        self.check_write(action, region, write)?;
        self.throttle(region, add_write(Cost::default(), write))
    }

    /// In a list, what is denied fails alone. A throttle refuses all of the region's actions.
    pub fn admit_actions(&self, region: &Region, actions: &mut Actions) -> Result<Option<Box<Ticket>>> {
        let steps = match actions {
            Actions::Atomic(write) => return self.admit_write("Multi", region, write),
            Actions::List(steps) => steps,
        };
        let mut cost = Cost::default();
        for step in std::mem::take(steps) {
            match step {
                Step::Gets(mut gets) => {
                    gets.retain_mut(|(index, get)| {
                        let denial = self.narrow("Multi", region, get).err();
                        denial.map(|error| steps.push(Step::Failed(vec![*index], error))).is_none()
                    });
                    cost.reads += gets.len() as u64;
                    steps.push(Step::Gets(gets));
                }
                Step::Write(indexes, write) => steps.push(match self.check_write("Multi", region, &write) {
                    Ok(()) => {
                        cost = add_write(cost, &write);
                        Step::Write(indexes, write)
                    }
                    Err(error) => Step::Failed(indexes, error),
                }),
                // An endpoint has the gate judge what it does.
                Step::Service(..) | Step::Failed(..) => steps.push(step),
            }
        }
        if cost.reads + cost.writes == 0 { Ok(None) } else { self.throttle(region, cost) }
    }

    fn throttle(&self, region: &Region, cost: Cost) -> Result<Option<Box<Ticket>>> {
        self.quotas.throttle(&self.caller.peer.user, &region.info.table, cost)
    }

    fn narrow(&self, action: &str, region: &Region, get: &mut pb::Get) -> Result<()> {
        if let bytes @ MAX_NARROWED_BYTES.. = self.narrowed_bytes.load(Relaxed) {
            return Err(Error::MultiResultTooLarge(bytes));
        }
        if let Some(columns) = self.caller.readable(action, &region.table, &get.column)? {
            let bytes = columns.iter().map(|column| size_of_val(column) + size_of_val(&*column.qualifier));
            self.narrowed_bytes.fetch_add(bytes.sum(), Relaxed);
            get.column = columns;
        }
        Ok(())
    }

    fn check_write(&self, action: &str, region: &Region, write: &Write) -> Result<()> {
        self.caller.check_write(action, &region.table, write)?;
        self.quotas.check_write(&region.info.table, write)
    }
}

impl RegionServer {
    /// Before the call is counted, so that a refusal leaves the scanner as it was. As in HBase, rights are judged when
    /// it is opened. It is then its opener's alone: ids are easy to guess.
    pub(super) fn admit_scan(&self, gate: &Gate, request: &pb::ScanRequest, wants_rows: bool) -> Result<ScanPass> {
        let Gate { caller, quotas, .. } = gate;
        if let Some(id) = request.scanner_id {
            let Some(Origin { peer, table }) = self.scanners.origin(id) else {
                return Ok(ScanPass { is_unknown: true, ..ScanPass::default() });
            };
            if self.access.is_on() && peer.user != caller.peer.user {
                return Err(caller.deny("Scan", format_args!("scanner={id}, which is another user's")));
            }
            let ticket = if wants_rows { quotas.throttle(&peer.user, &table, Cost::READ)? } else { None };
            return Ok(ScanPass { ticket, ..ScanPass::default() });
        }
        let (Some(specifier), Some(message)) = (&request.region, &request.scan) else { return Ok(ScanPass::default()) };
        let region = self.node.region(&specifier.value)?;
        Ok(ScanPass {
            columns: caller.readable("Scan", &region.table, &message.column)?.map(Arc::from),
            ticket: gate.throttle(&region, Cost::READ)?,
            origin: Some(Origin { peer: caller.peer.clone(), table: region.info.table.clone() }),
            is_unknown: false,
        })
    }
}

/// As in HBase, an increment, an append or a condition is also a read.
fn add_write(cost: Cost, write: &Write) -> Cost {
    let reads = write.conditions.len() + write.mutations.iter().filter(|mutation| mutation.is_delta()).count();
    let bytes: usize = write.mutations.iter().map(|mutation| mutation.cell_block.len().max(mutation.row.len())).sum();
    Cost {
        reads: cost.reads + reads as u64,
        writes: cost.writes + write.mutations.len() as u64,
        write_bytes: cost.write_bytes + bytes as u64,
        is_atomic: cost.is_atomic || reads > 0,
        ..cost
    }
}

/// Charges for what was read.
#[inline]
pub fn settle(ticket: Option<Box<Ticket>>, read_bytes: usize) {
    if let Some(ticket) = ticket {
        ticket.settle(read_bytes);
    }
}
