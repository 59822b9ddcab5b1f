//! Prints an HFile: its tail, its cells on request, and what an audit of its blocks finds.

use super::{Printer, Subject};
use crate::{
    cell::Escaped,
    error::{Error, Result},
    hfile::{Audit, Section, describe},
};

pub fn print(Subject { name, size_bytes, source }: &Subject, out: &mut Printer<'_>) -> Result<()> {
    writeln!(out, "HFile of {size_bytes} bytes")?;
    let mut sections = Vec::new();
    let described = describe(name, *size_bytes, &**source, &mut sections);
    sections.iter().try_for_each(|section| print_section(section, out))?;
    // The audit reports damage to the tail.
    if !matches!(described, Err(Error::Corrupt { .. })) {
        described?;
    }

    if out.shows_cells {
        writeln!(out, "\nCells")?;
    }
    let audit = Audit::of(name, *size_bytes, source.clone(), |_, cells| match out.shows_cells {
        true => cells.iter().try_for_each(|cell| out.cell("  ", *cell)),
        false => Ok(()),
    })?;
    let mut facts = vec![("cells".to_owned(), audit.cell_count.to_string())];
    if audit.cell_count > 0 {
        let keys = [("family", &audit.family), ("first row", &audit.first_row), ("last row", &audit.last_row)];
        facts.extend(keys.map(|(name, key)| (name.to_owned(), Escaped(key).to_string())));
    }
    let blocks = audit.blocks.iter();
    facts.extend(blocks.map(|(kind, (count, bytes))| (format!("{kind} blocks"), format!("{count}, of {bytes} bytes"))));
    print_section(&Section { heading: "Read and checked", facts }, out)?;

    let Some(first_flaw) = audit.flaws.first() else { return Ok(()) };
    writeln!(out, "\nDamage")?;
    audit.flaws.iter().try_for_each(|flaw| writeln!(out, "  {flaw}"))?;
    Err(Error::corrupt(name, first_flaw))
}

fn print_section(Section { heading, facts }: &Section, out: &mut Printer<'_>) -> Result<()> {
    writeln!(out, "\n{heading}")?;
    facts.iter().try_for_each(|(name, value)| writeln!(out, "  {name:<30} {value}"))
}
