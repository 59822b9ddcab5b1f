//! Where a call about rows meets access control and quotas. With both off there is no gate, and a call pays one test.

use std::sync::Arc;

use hbase_protos as pb;

use super::multi_plan::{Actions, Step};
use crate::{
    access::{Caller, Need},
    catalog,
    error::Result,
    quota::{Cost, QuotaKeeper, Ticket},
    region::{Region, Write},
};

/// For one call.
pub struct Gate {
    pub caller: Caller,
    pub quotas: Arc<QuotaKeeper>,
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

    pub fn throttle(&self, region: &Region, cost: Cost) -> Result<Option<Box<Ticket>>> {
        self.quotas.throttle(&self.caller.peer.user, &region.info.table, cost)
    }

    fn narrow(&self, action: &str, region: &Region, get: &mut pb::Get) -> Result<()> {
        if let Some(columns) = self.caller.readable(action, &region.table, &get.column)? {
            get.column = columns;
        }
        Ok(())
    }

    fn check_write(&self, action: &str, region: &Region, write: &Write) -> Result<()> {
        self.caller.check_write(action, &region.table, write)?;
        self.quotas.check_write(&region.info.table, write)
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
