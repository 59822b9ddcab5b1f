//! The log on standard error, and the audit log.

use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path, sync::Mutex};

use clap::{Args, ValueEnum};
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use crate::{
    error::{Error, Result},
    security::audit,
};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Log")]
pub struct LogArguments {
    /// How the log on standard error is written
    #[arg(long, env = "GRAMPUS_LOG_FORMAT", default_value = "text", ignore_case = true, global = true)]
    log_format: LogFormat,
    /// error, warn, info, debug or trace. At warn nothing is logged while all is well
    #[arg(long, env = "GRAMPUS_LOG_LEVEL", default_value = "warn", value_name = "LEVEL", global = true)]
    log_level: Level,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub enum Audit<'a> {
    Off,
    /// Whatever the log's level.
    InLog,
    /// As lines of JSON.
    InFile(&'a Path),
}

impl LogArguments {
    /// Only the first call counts.
    pub fn start(self, audit: Audit<'_>) -> Result<()> {
        let file = match audit {
            Audit::InFile(path) => {
                let opened = File::options().append(true).create(true).mode(0o600).open(path);
                Some(opened.map_err(|cause| Error::storage("open the audit log", path.display(), cause))?)
            }
            _ => None,
        };
        let audit_level = if matches!(audit, Audit::InLog) { LevelFilter::INFO } else { LevelFilter::OFF };
        // The libraries' own detail would bury ours.
        let levels =
            Targets::new().with_default(self.log_level.min(Level::WARN)).with_target("grampus", self.log_level);
        let levels = levels.with_target(audit::TARGET, audit_level);
        let log = fmt::layer().with_writer(std::io::stderr).with_target(false);
        let log = match self.log_format {
            LogFormat::Text => log.boxed(),
            LogFormat::Json => log.json().flatten_event(true).boxed(),
        };
        let audit = file.map(|file| {
            let lines = fmt::layer().with_writer(Mutex::new(file)).with_target(false).with_level(false);
            lines.json().flatten_event(true).with_filter(Targets::new().with_target(audit::TARGET, Level::INFO))
        });
        drop(tracing_subscriber::registry().with(log.with_filter(levels)).with(audit).try_init());
        Ok(())
    }

    /// The last word of a command that has failed.
    pub fn report(self, message: &str) {
        match self.log_format {
            LogFormat::Text => eprintln!("grampus: {message}"),
            LogFormat::Json => {
                drop(self.start(Audit::Off));
                tracing::error!("{message}");
            }
        }
    }
}
