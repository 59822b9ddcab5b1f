//! `/metrics`, in Prometheus's text format. No label's value comes from a client, so the series are a fixed set.

use std::fmt::Write;

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Server, vitals::Vitals};
use crate::metrics::{self, BOUNDS, BUCKET_VERBS, Distribution, Histogram, METHODS};

pub async fn answer(server: Server) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4")], server.render(render).await)
}

fn render(Server { node, .. }: &Server) -> String {
    let (host, vitals, mut page) = (&node.host, Vitals::of(node), Page::default());
    page.family("grampus_build_info", "gauge", "Always 1.");
    page.line("grampus_build_info", &format!("version=\"{}\"", env!("CARGO_PKG_VERSION")), 1);
    page.histograms("grampus_call_seconds", "From a call's start to its answer.", "method", &METHODS, &metrics::CALLS);
    page.family("grampus_failed_calls_total", "counter", "Calls answered with an exception.");
    for (method, failed) in METHODS.iter().zip(&metrics::FAILED_CALLS) {
        page.line("grampus_failed_calls_total", &format!("method=\"{method}\""), failed.get());
    }
    let help = "From a request to a bucket until its answer begins.";
    page.histograms("grampus_bucket_request_seconds", help, "verb", &BUCKET_VERBS, &metrics::BUCKET_REQUESTS);
    for (name, help, count) in [
        (
            "failed_bucket_requests",
            "Requests to a bucket that it refused or did not answer.",
            metrics::FAILED_BUCKET_REQUESTS.get(),
        ),
        ("slow_calls", "Calls past a threshold of the slow or large log.", metrics::SLOW_CALLS.get()),
        ("read_rows", "Rows read.", metrics::ROWS_READ.get()),
        ("written_rows", "Rows written.", metrics::ROWS_WRITTEN.get()),
        ("cache_hits", "Data blocks found in the block cache.", metrics::CACHE_HITS.get()),
        ("cache_misses", "Data blocks read from files.", metrics::CACHE_MISSES.get()),
        ("wal_frames", "Frames written to the WAL.", host.wal.acknowledged().0),
        ("flushes", "Flushes of a region.", metrics::FLUSHES.get()),
        ("flushed_bytes", "Size of the files that flushes wrote.", metrics::FLUSHED_BYTES.get()),
        ("compactions", "Compactions of a store.", metrics::COMPACTIONS.get()),
        ("compacted_bytes", "Size of the files that compactions wrote.", metrics::COMPACTED_BYTES.get()),
    ] {
        page.single(&format!("grampus_{name}_total"), "counter", help, count);
    }
    for (name, help, value) in [
        ("ready", "1 while this node serves.", node.check_lease().is_ok().into()),
        ("master", "1 if this node is the master.", node.is_master().into()),
        ("disk_full", "1 while writes are refused for want of space.", host.check_space().is_err().into()),
        ("memory_budget_bytes", "What --memory allows.", host.memory.total_bytes),
        ("memstore_bytes", "Memory that unflushed cells take.", host.memstores.get()),
        ("memstore_limit_bytes", "Where writers are refused.", host.memstore_limit_bytes()),
        ("cache_bytes", "Memory that the block cache takes.", host.cache.used_bytes() as usize),
        ("cache_limit_bytes", "The block cache's present share.", host.cache.capacity_bytes() as usize),
        ("wal_backlog_bytes", "Writes that wait for storage.", host.wal.backlog_bytes() as usize),
        ("regions", "Regions open on this node.", vitals.regions),
        ("store_files", "Files of those regions.", vitals.files),
        ("store_file_bytes", "Their share of those files.", vitals.file_bytes as usize),
        ("most_files_in_a_region", "It grows when compactions fall behind.", vitals.most_files_in_a_region),
        ("compacting_regions", "Regions with a compaction running or asked for.", vitals.compacting_regions),
        ("cluster_nodes", "Nodes in the catalog.", vitals.nodes),
        ("cluster_tables", "Tables in the catalog.", vitals.tables),
        ("cluster_waiting_regions", "Regions that wait for an owner.", vitals.waiting_regions),
        ("cluster_dead_wals", "WALs of dead nodes that are still needed.", vitals.buried_wals),
    ] {
        page.single(&format!("grampus_{name}"), "gauge", help, value);
    }
    if let Some((resident_bytes, cpu_ms)) = own_usage() {
        page.single("process_resident_memory_bytes", "gauge", "Resident memory.", resident_bytes);
        page.single("process_cpu_seconds_total", "counter", "User and system time.", cpu_ms as f64 / 1000.0);
    }
    page.single("process_start_time_seconds", "gauge", "Since the epoch.", node.member.name.start_code() / 1000);
    page.0
}

fn own_usage() -> Option<(u64, u64)> {
    let (pid, mut system) = (sysinfo::get_current_pid().ok()?, System::new().ok()?);
    let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    system.process(pid).map(|process| (process.memory(), process.accumulated_cpu_time()))
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn line(&mut self, name: &str, labels: &str, value: impl std::fmt::Display) {
        let _ = if labels.is_empty() {
            writeln!(self.0, "{name} {value}")
        } else {
            writeln!(self.0, "{name}{{{labels}}} {value}")
        };
    }

    fn single(&mut self, name: &str, kind: &str, help: &str, value: impl std::fmt::Display) {
        self.family(name, kind, help);
        self.line(name, "", value);
    }

    fn histograms(&mut self, name: &str, help: &str, label: &str, values: &[&str], histograms: &[Histogram]) {
        self.family(name, "histogram", help);
        for (value, found) in values.iter().zip(histograms.iter().map(Histogram::get)) {
            let (labels, mut so_far) = (format!("{label}=\"{value}\""), 0);
            for (index, count) in found.counts.iter().enumerate() {
                so_far += count;
                let bound =
                    if index < BOUNDS { Distribution::bound(index).as_secs_f64().to_string() } else { "+Inf".into() };
                self.line(&format!("{name}_bucket"), &format!("{labels},le=\"{bound}\""), so_far);
            }
            self.line(&format!("{name}_sum"), &labels, found.total.as_secs_f64());
            self.line(&format!("{name}_count"), &labels, so_far);
        }
    }
}
