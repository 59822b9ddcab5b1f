//! A checkpoint is one frame of edits. One bad bit in it would cost every table, so it is stored twice. Only a salvage
//! reads the spare.

use bytes::Bytes;

use super::{State, encode};
use crate::{
    error::{Error, Result},
    log::{Frame, Position, Records},
    storage::{Storage, list_numbered, numbered},
};

pub const FOLDER: &str = "checkpoint";
const SPARE: &str = ".spare";

/// That of the checkpoint, and that of its spare.
pub fn names(position: Position) -> [String; 2] {
    let name = numbered(FOLDER, position.0);
    [name.clone(), name + SPARE]
}

pub fn newest(storage: &dyn Storage) -> Result<Option<Position>> {
    Ok(list_numbered(storage, FOLDER)?.last().map(|(position, _)| Position(*position)))
}

/// In order, with those of which only the spare is left.
pub fn list_with_spares(storage: &dyn Storage) -> Result<Vec<Position>> {
    let position = |name: &str| u64::from_str_radix(name.strip_suffix(SPARE).unwrap_or(name), 16).ok().map(Position);
    let mut positions: Vec<_> = storage.list(FOLDER)?.iter().filter_map(|entry| position(&entry.name)).collect();
    positions.sort_unstable();
    positions.dedup();
    Ok(positions)
}

pub fn read(storage: &dyn Storage, name: &str) -> Result<Option<Frame>> {
    let damaged = || Error::corrupt(format!("{}/{name}", storage.location()), "it fails its checksum");
    storage.read(name)?.map(|object| Frame::unwrap(&object).ok_or_else(damaged)).transpose()
}

pub fn of(state: &State) -> Records {
    let mut records = Records::default();
    state.to_changes().for_each(|change| records.push(|out| encode(change, out)));
    records
}

/// Whoever writes it, the checkpoint of a position holds the same state.
pub fn write(storage: &dyn Storage, position: Position, contents: &Bytes) -> Result<()> {
    names(position).iter().try_for_each(|name| storage.create(name, contents.clone()).map(drop))
}

pub fn delete_before(storage: &dyn Storage, position: Position) -> Result<()> {
    let (listed, name) = (storage.list(FOLDER)?.into_iter(), numbered(FOLDER, position.0));
    storage.delete(
        &listed.map(|entry| format!("{FOLDER}/{}", entry.name)).filter(|older| *older < name).collect::<Vec<_>>(),
    )
}
