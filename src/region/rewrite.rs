//! Writes the cells of a merge that are worth keeping to one new file. Flushes and compactions both end here.

use std::ops::Bound;

use super::{
    Host, Reference,
    read::{Merge, Retention},
};
use crate::{
    cell::SequenceId,
    error::Result,
    hfile::{self, Compression, WriterOptions},
    schema::FamilyDescriptor,
};

pub struct Rewrite<'a> {
    pub host: &'a Host,
    pub family: &'a FamilyDescriptor,
    pub retention: Retention,
    pub has_tags: bool,
    pub compression: Compression,
    pub is_major: bool,
    /// No cell of the sources has a greater one.
    pub sequence: SequenceId,
}

pub struct Rewritten {
    /// `None` if no cell was worth keeping.
    pub file: Option<Reference>,
    pub has_dropped_cells: bool,
}

impl Rewrite<'_> {
    /// `go_on` is asked before each row. Nothing is left behind after a failure, as far as storage allows.
    pub fn run(self, merge: Merge, go_on: impl Fn() -> Result<()>) -> Result<Rewritten> {
        let (host, name) = (self.host, self.host.new_file_name());
        self.write(&name, merge, go_on).inspect_err(|_| drop(host.files.delete(std::slice::from_ref(&name))))
    }

    fn write(mut self, name: &str, mut merge: Merge, go_on: impl Fn() -> Result<()>) -> Result<Rewritten> {
        let Self { host, family, has_tags, compression, is_major, sequence, .. } = self;
        let options =
            WriterOptions { compression, has_tags, is_major, create_time: host.env.now(), ..family.writer_options() };
        let (mut writer, mut has_dropped_cells) = (None, false);
        merge.seek_row(Bound::Unbounded)?;
        while merge.row().is_some() {
            go_on()?;
            self.retention.start_row();
            while let Some(cell) = merge.cell() {
                match (self.retention.keeps(cell), &mut writer) {
                    (false, _) => has_dropped_cells = true,
                    (true, Some(writer)) => hfile::Writer::append(writer, cell)?,
                    (true, none) => none.insert(hfile::Writer::new(host.files.upload(name)?, options)).append(cell)?,
                }
                merge.advance()?;
            }
            merge.step_row()?;
        }
        let Some(writer) = writer else { return Ok(Rewritten { file: None, has_dropped_cells }) };
        let file = Reference::to_new(name.to_owned(), family.name.clone(), writer.finish(sequence)?);
        let was_pinned = self.retention.oldest_read_point() < sequence;
        Ok(Rewritten {
            file: Some(Reference { created_at: options.create_time, is_major, was_pinned, ..file }),
            has_dropped_cells,
        })
    }
}
