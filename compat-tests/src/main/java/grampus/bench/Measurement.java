package grampus.bench;

import grampus.harness.Meter;

/**
 * One run of a job.
 *
 * @param latencyNanos of each call, ascending
 */
record Measurement(long operations, long wallNanos, long[] latencyNanos, Meter.Usage server) {
  double operationsPerSecond() {
    return operations * 1e9 / wallNanos;
  }

  double latencyMicros(double quantile) {
    return latencyNanos[(int) Math.ceil(quantile * latencyNanos.length) - 1] / 1e3;
  }

  double cpuMicrosPerOperation() {
    return server.workNanos() / 1e3 / operations;
  }
}
