//! Makes one file of ours from one of HBase's.

use std::sync::Arc;

use super::{
    mob::MobFiles,
    plan::{Piece, TablePlan},
    receipts::Receipt,
};
use crate::{
    cell::SequenceId,
    error::Result,
    hfile::{Summary, Totals},
    migrate::progress::{Meter, Progress},
    region::{Host, Reference},
    storage::Folder,
};

/// After a failure nothing is left of it, as far as storage allows.
pub fn take_in(
    host: &Host,
    root: &Arc<Folder>,
    plan: &TablePlan,
    piece: &Piece,
    progress: &Progress,
) -> Result<Receipt> {
    // Named for this boot like any other, from the half of the numbers that its count never reaches.
    let name = Host::file_name(host.boot, host.env.random() | 1 << 63);
    let Piece { input, rows, .. } = piece;
    let (metadata, meter, now) = (&input.metadata, &mut progress.meter(rows.share_bytes()), host.env.now());
    let sequence = SequenceId(metadata.max_cell_sequence.max(metadata.sequence.unwrap_or(0)));
    let mut write = || {
        let summary = if piece.has_mob_references {
            let index = plan.descriptor.family_index(&rows.family).expect("only its families' files were listed");
            let family = &plan.descriptor.families[index];
            let mut writer = input.writer(host.storage.upload(&name)?, family, now);
            let mut values = MobFiles::new(root, &plan.source_name, family, now);
            input.visit(rows, meter, |cell, _| {
                input.file.check_labels(cell)?;
                values.resolve(cell, &input.file.name, |cell| writer.append(cell))
            })?;
            writer.finish(sequence)?
        } else {
            let summary = summarize(piece, &mut progress.meter(0))?;
            input.copy(host.storage.upload(&name)?, meter)?;
            Summary { max_sequence: sequence.max(summary.max_sequence), ..summary }
        };
        let file = Reference::to_new(name.clone(), rows.family.clone(), summary);
        let file = Reference { created_at: now, is_major: metadata.is_major, ..file };
        let receipt = Receipt { key: piece.key.into(), table: plan.descriptor.name.to_string(), file };
        receipt.store(&*host.storage).map(|()| receipt)
    };
    write().inspect_err(|_| drop(host.storage.delete(std::slice::from_ref(&name))))
}

/// Takes the file info's word, as HBase does, since decoding cells costs several times as much as copying them. They
/// are read only if it does not give their timestamps, or if they have tags, of which it says nothing.
fn summarize(piece: &Piece, meter: &mut Meter<'_>) -> Result<Summary> {
    let (Piece { input, rows, .. }, mut totals) = (piece, Totals::NONE);
    let summary = |totals: Totals| totals.summary(rows.size_bytes, rows.first_row.to_vec(), rows.last_row.to_vec());
    let metadata = &input.metadata;
    if let Some((min_timestamp, max_timestamp)) = metadata.timestamps.filter(|_| !metadata.has_tags) {
        let (cell_count, marker_count) = (metadata.cell_count, metadata.family_marker_count);
        let earliest_put = metadata.earliest_put.unwrap_or(0);
        return Ok(Summary { cell_count, marker_count, min_timestamp, max_timestamp, earliest_put, ..summary(totals) });
    }
    input.visit(rows, meter, |cell, starts_row| {
        totals.add(cell, starts_row);
        input.file.check_labels(cell)
    })?;
    Ok(summary(totals))
}
