//! Works out from the ends of a table's files what has to be copied, and what its regions will refer to.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;
use md5::{Digest, Md5};

use super::order::{self, Standing};
use crate::{
    catalog::{RegionRecord, TableRecord},
    cell::{Cursor, Direction, Escaped, Io, Timestamp},
    error::{Error, Result},
    hfile::FileCursor,
    migrate::{
        cells::InputFile,
        hbase::{Half, Origin, Region, StoreFile, Table, open_first},
        progress::Progress,
    },
    region::{Flushed, Reference},
    schema::{TableDescriptor, TableName, Values},
    storage::Folder,
};

pub struct TablePlan {
    /// As HBase knows it.
    pub source_name: TableName,
    pub descriptor: TableDescriptor,
    pub pieces: Vec<Piece>,
    is_enabled: bool,
    regions: Vec<(Region, Vec<Claim>)>,
}

/// What becomes one file of ours.
pub struct Piece {
    /// The same in every run that would make the same file.
    pub key: [u8; 16],
    pub input: Arc<InputFile>,
    /// Has the family and the range. That is the whole file, unless it has MOB references: those in rows that no region
    /// claims may lead to files that HBase has deleted.
    pub rows: Reference,
    pub has_mob_references: bool,
}

/// A region's reference to a piece.
struct Claim {
    piece: usize,
    rows: Reference,
    standing: Standing,
}

struct Inspected {
    input: Arc<InputFile>,
    /// `None` if it has no cell.
    rows: Option<Reference>,
}

impl TablePlan {
    pub fn new(root: &Arc<Folder>, table: Table, descriptor: TableDescriptor, progress: &Progress) -> Result<Self> {
        let origins = table.regions.iter().flat_map(|region| &region.files).map(|file| &file.origin);
        let origins: Vec<_> = origins.collect::<IndexSet<_, RandomState>>().into_iter().collect();
        let inspected = progress.map(&origins, |origin| inspect(root, origin))?;
        let inspected: HashMap<_, _> = origins.into_iter().zip(inspected).collect();
        let live = progress.map(&table.regions.iter().collect::<Vec<_>>(), |region| live_files(region, &inspected))?;

        let families = descriptor.schema().column_families.iter();
        let mob_families = families.filter(|family| Values::of_family(family).is_true("IS_MOB"));
        let mob_families: HashSet<_> = mob_families.map(|family| &family.name).collect();
        let (mut pieces, mut numbers) = (Vec::new(), HashMap::default());
        let mut claim = |(file, rows): (&StoreFile, Reference)| {
            let Inspected { input, rows: whole } = &inspected[&file.origin];
            // HBase follows references only in a family that is marked for them.
            let has_mob_references = input.metadata.has_tags && mob_families.contains(&file.origin.family);
            let copied = whole.as_ref().filter(|_| !has_mob_references).unwrap_or(&rows);
            let range = (&copied.first_row, &copied.last_row, copied.part, has_mob_references);
            let key = format!("{:?}", (descriptor.name.as_str(), &file.origin.path, input.metadata.digest, range));
            let key = Md5::digest(key).into();
            let piece = *numbers.entry(key).or_insert_with(|| {
                pieces.push(Piece { key, input: input.clone(), rows: copied.clone(), has_mob_references });
                pieces.len() - 1
            });
            Claim { piece, rows, standing: Standing::of(file, input) }
        };
        let claims: Vec<_> = live.into_iter().map(|files| files.into_iter().map(&mut claim).collect()).collect();
        let regions = table.regions.into_iter().zip(claims).collect();
        Ok(Self { source_name: table.name, descriptor, pieces, is_enabled: table.is_enabled, regions })
    }

    /// `copies` has a reference to the whole of each piece. The regions have no ids yet.
    pub fn to_record(&self, copies: &[&Reference], now: Timestamp) -> TableRecord {
        let region = |(region, claims): &(Region, Vec<Claim>)| {
            let narrowed = |Claim { piece, rows, standing }: &Claim| {
                let (copy, Reference { first_row, last_row, part, .. }) = (copies[*piece].clone(), rows.clone());
                match self.pieces[*piece].has_mob_references {
                    true => (copy.cells > 0).then(|| (copy, standing.clone())),
                    false => Some((Reference { first_row, last_row, part, ..copy }, standing.clone())),
                }
            };
            let files = order::arrange(claims.iter().filter_map(narrowed).collect());
            let sequence = files.iter().map(|file| file.sequence).max().unwrap_or(0);
            // Like a merged region, it has no history before now.
            let flushed = Flushed::merge(&[&Flushed { sequence, clock: now, files, ..Flushed::default() }]);
            let (start_key, end_key) = (region.start_key.clone(), region.end_key.clone());
            RegionRecord { start_key, end_key, flushed, ..RegionRecord::default() }
        };
        let regions = self.regions.iter().map(region).collect();
        TableRecord { schema: self.descriptor.schema().clone(), is_enabled: self.is_enabled, regions }
    }
}

/// Decodes the first and the last block, and so also finds a codec or an encoding that we lack.
fn inspect(root: &Arc<Folder>, origin: &Origin) -> Result<Inspected> {
    let file = open_first(root, &[&origin.path])?.ok_or_else(|| origin.missing(root))?;
    let input = Arc::new(InputFile::open(file, root.is_on_disk())?);
    let mut cursor = FileCursor::new(input.file.hfile(), Io::Read);
    let mut end = |direction| {
        cursor.seek_row(std::ops::Bound::Unbounded, direction)?;
        match cursor.cell() {
            Some(cell) if cell.family() != origin.family => {
                let found = Escaped(cell.family());
                Err(Error::corrupt(&input.file.name, format_args!("it holds cells of another family, '{found}'")))
            }
            _ => Ok(cursor.row().map(Bytes::copy_from_slice)),
        }
    };
    let rows = end(Direction::Forward)?.zip(end(Direction::Reverse)?).map(|(first_row, last_row)| {
        let (family, size_bytes) = (origin.family.clone(), input.file.size_bytes);
        Reference { family, size_bytes, first_row, last_row, ..Reference::default() }
    });
    Ok(Inspected { input, rows })
}

/// The files that HBase would open, each with the rows that the region sees of it, if there are any.
fn live_files<'a>(
    region: &'a Region,
    inspected: &HashMap<&Origin, Inspected>,
) -> Result<Vec<(&'a StoreFile, Reference)>> {
    // A compaction's inputs stay for a while, and would bring back what it has purged.
    let replaced = |file: &'a StoreFile| {
        inspected[&file.origin].input.metadata.compacted.iter().map(|name| (&file.origin.family, &name[..]))
    };
    let replaced: HashSet<_> = region.files.iter().flat_map(replaced).collect();
    let mut live = Vec::new();
    for file in region.files.iter().filter(|file| !replaced.contains(&(&file.origin.family, file.name.as_bytes()))) {
        let Inspected { input, rows } = &inspected[&file.origin];
        let (mut rows, hfile) = (rows.clone(), input.file.hfile());
        let end = Some(region.end_key.clone()).filter(|key| !key.is_empty()).map(Half::Before);
        for half in [&file.half, &Some(Half::From(region.start_key.clone())), &end].into_iter().flatten() {
            let (Half::Before(row) | Half::From(row)) = half;
            let Some(whole) = rows else { break };
            let offset = if whole.contains(row) && *row != whole.first_row { hfile.offset_of(row)? } else { 0 };
            let [before, from] = whole.split(row, || offset);
            rows = if matches!(half, Half::Before(_)) { before } else { from };
        }
        live.extend(rows.map(|rows| (file, rows)));
    }
    Ok(live)
}
