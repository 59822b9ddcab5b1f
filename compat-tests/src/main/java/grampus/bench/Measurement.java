package grampus.bench;

/**
 * One run of a job.
 *
 * @param latencyNanos of each call, ascending
 * @param cpuNanos of the server
 * @param compilerNanos the part of that which a JIT compiler took
 */
record Measurement(long operations, long wallNanos, long[] latencyNanos, long cpuNanos, long compilerNanos) {
  double operationsPerSecond() {
    return operations * 1e9 / wallNanos;
  }

  double latencyMicros(double quantile) {
    return latencyNanos[(int) Math.ceil(quantile * latencyNanos.length) - 1] / 1e3;
  }

  double cpuMicrosPerOperation() {
    return cpuNanos / 1e3 / operations;
  }

  double compilerShare() {
    return (double) compilerNanos / cpuNanos;
  }
}
