//! `grampus verify`. The report goes to standard output, and the progress bar and the question to standard error.

use std::{
    io::{IsTerminal, Write, stdin, stdout},
    path::PathBuf,
};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::runtime::Handle;

use super::{DataArgument, Place};
use crate::{
    env::Env,
    error::{Error, Result},
    inspect::output_error,
    verify::verify,
};

#[derive(Args)]
pub struct VerifyArguments {
    /// In place of --data
    #[arg(value_name = "DIR|URL")]
    place: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgument,
    /// Offer to set the damaged parts aside, so that the rest serves. Stop the server first
    #[arg(long)]
    salvage: bool,
    /// Salvage without asking
    #[arg(long, requires = "salvage")]
    yes: bool,
}

/// Fails with [`Error::Corrupt`] if damage remains.
pub fn run(arguments: VerifyArguments, runtime: &Handle) -> Result<()> {
    let data = arguments.place.unwrap_or(arguments.data.data);
    let (data, wal) = DataArgument { data, ..arguments.data }.places()?;
    let visit = |place: Place| place.visit(runtime, arguments.salvage);
    let (storage, wal) = (visit(data)?, wal.map(visit).transpose()?);
    let location = storage.location();
    // Drawn only on a terminal.
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left");
    let progress = ProgressBar::new(0).with_style(style.expect("the template is valid")).with_message("Verifying");
    let report = runtime.block_on(async { verify(Env::system(), storage, wal, progress.clone()).await });
    progress.finish_and_clear();
    let report = report?;
    say(&report)?;
    if report.damage.is_empty() {
        return Ok(());
    }
    if !arguments.salvage {
        return Err(Error::corrupt(location, "with --salvage, the bad parts are set aside so that the rest serves"));
    }
    if !arguments.yes && !stdin_confirms() {
        return Err(Error::corrupt(
            location,
            "the salvage was not confirmed, so nothing has changed; --yes confirms it",
        ));
    }
    progress.reset();
    progress.set_message("Salvaging");
    let folder = runtime.block_on(report.salvage(progress.clone()));
    progress.finish_and_clear();
    say(format_args!("Salvaged. The parts that were set aside are in {location}/{}", folder?))
}

/// A closed pipe must not hide the verdict, which the exit code still gives.
fn say(text: impl std::fmt::Display) -> Result<()> {
    match writeln!(stdout(), "{text}").map_err(output_error) {
        Err(Error::Stopping) => Ok(()),
        outcome => outcome,
    }
}

fn stdin_confirms() -> bool {
    let line_end = if stdin().is_terminal() { "" } else { "\n" };
    eprint!("Give up what is listed as lost, and set the bad parts aside? [y/N] {line_end}");
    let answer = stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&&*answer.trim().to_lowercase())
}
