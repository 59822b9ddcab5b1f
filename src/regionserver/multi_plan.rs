//! Decodes a Multi into the steps that HBase would take, in its order.

use std::sync::Arc;

use hbase_protos::{self as pb, mutation_proto::MutationType};
use smallvec::smallvec;

use super::{
    gate::Gate,
    mutation::{CellSource, add_check, decode_atomic, decode_mutation},
};
use crate::{
    error::{Error, Result},
    node::Node,
    quota::Ticket,
    region::{Nonce, Region, Write},
};

/// An action's place in the client's batch, which its answer repeats.
pub type Index = u32;

pub struct Plan {
    /// One for each `RegionAction`.
    pub regions: Vec<Result<Planned>>,
    /// Whether the condition came as clients before 2.4 send it, for the whole request.
    pub has_condition: bool,
}

pub type Planned = (Arc<Region>, Actions, Option<Box<Ticket>>);

pub enum Actions {
    Atomic(Write),
    List(Vec<Step>),
}

pub enum Step {
    Gets(Vec<(Index, pb::Get)>),
    /// Puts and deletes, or else one increment or append.
    Write(Vec<Index>, Write),
    Service(Index, pb::CoprocessorServiceCall),
    Failed(Vec<Index>, Error),
}

pub fn plan(request: pb::MultiRequest, mut cells: CellSource, node: &Node, gate: Option<&Gate>) -> Plan {
    let (nonce_group, condition) = (request.nonce_group(), request.condition);
    let plan_region = |actions: pb::RegionAction| {
        let mutations = || actions.action.iter().filter_map(|action| action.mutation.as_ref());
        let region = node
            .region(&actions.region.value)
            .inspect_err(|_| mutations().for_each(|failed| drop(cells.take(failed))))?;
        let condition = condition.as_ref().or(actions.condition.as_ref());
        if condition.is_none() && !actions.atomic() {
            let steps = plan_list(actions.action, &mut cells, nonce_group, &region);
            return Ok((region, Actions::List(steps)));
        }
        let mut write = decode_atomic(mutations(), &mut cells, nonce_group, &region)?;
        if write.mutations.len() != actions.action.len() {
            return Err(Error::Invalid("An atomic list may hold only mutations, not a Get or a service call".into()));
        }
        if let Some(condition) = condition.filter(|_| !write.mutations.is_empty()) {
            add_check(&mut write, condition, &region, node.env())?;
        }
        Ok((region, Actions::Atomic(write)))
    };
    let admit = |planned: Result<(Arc<Region>, Actions)>| {
        let (region, mut actions) = planned?;
        let ticket = gate.map_or(Ok(None), |gate| gate.admit_actions(&region, &mut actions))?;
        Ok((region, actions, ticket))
    };
    let regions = request.region_action.into_iter().map(plan_region).map(admit).collect();
    Plan { regions, has_condition: condition.is_some() }
}

/// Puts and deletes wait for the next increment or append, or for the end. So a get does not see those before it.
fn plan_list(actions: Vec<pb::Action>, cells: &mut CellSource, nonce_group: u64, region: &Region) -> Vec<Step> {
    let (mut steps, mut waiting) = (Vec::new(), Batch::default());
    for (place, action) in actions.into_iter().enumerate() {
        let index = action.index.unwrap_or(place as Index);
        match action {
            pb::Action { mutation: Some(message), .. } => {
                let mutation = decode_mutation(&message, cells, region);
                let is_delta = matches!(message.mutate_type(), MutationType::Increment | MutationType::Append);
                if is_delta {
                    steps.extend(waiting.take());
                }
                match mutation.map(|mutation| (region.check_mutation(&mutation), mutation)) {
                    Ok((Ok(()), mutation)) if is_delta => {
                        let nonce = Nonce::new(nonce_group, message.nonce());
                        steps.push(Step::Write(
                            vec![index],
                            Write { mutations: smallvec![mutation], nonce, ..Write::default() },
                        ));
                    }
                    Ok((Ok(()), mutation)) => {
                        waiting.indexes.push(index);
                        waiting.write.mutations.push(mutation);
                    }
                    Err(error) if !is_delta => {
                        waiting.indexes.push(index);
                        waiting.failure.get_or_insert(error);
                    }
                    Ok((Err(error), _)) | Err(error) => steps.push(Step::Failed(vec![index], error)),
                }
            }
            pb::Action { get: Some(get), .. } => match steps.last_mut() {
                Some(Step::Gets(gets)) => gets.push((index, get)),
                _ => steps.push(Step::Gets(vec![(index, get)])),
            },
            pb::Action { service_call: Some(call), .. } => steps.push(Step::Service(index, call)),
            _ => steps.push(Step::Failed(vec![index], Error::Invalid("The action is empty".into()))),
        }
    }
    steps.extend(waiting.take());
    steps
}

/// One that cannot be decoded, or has an oversized cell, fails them all.
#[derive(Default)]
struct Batch {
    indexes: Vec<Index>,
    write: Write,
    failure: Option<Error>,
}

impl Batch {
    fn take(&mut self) -> Option<Step> {
        let Self { indexes, write, failure } = std::mem::take(self);
        match failure {
            Some(error) => Some(Step::Failed(indexes, error)),
            None => (!indexes.is_empty()).then_some(Step::Write(indexes, write)),
        }
    }
}
