package grampus.harness;

import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.Platform;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** What a process has used, as 64-bit Linux counts it. */
public record Meter(long pid) {
  /** CPU time, and the part of it that JIT compilers took. */
  public record Usage(long cpuNanos, long compilerNanos) {
    /** Without the compilers', which a server that has run for hours no longer pays. */
    public long workNanos() {
      return cpuNanos - compilerNanos;
    }

    public double compilerShare() {
      return (double) compilerNanos / Math.max(1, cpuNanos);
    }
  }

  private interface Libc extends Library {
    int clock_getcpuclockid(int pid, int[] clock);

    int clock_gettime(int clock, long[] timespec);
  }

  private static final Libc LIBC = Native.load(Platform.C_LIBRARY_NAME, Libc.class);

  public Usage usage() throws IOException {
    return new Usage(cpuNanos(), compilerNanos());
  }

  public Usage since(Usage earlier) throws IOException {
    return new Usage(cpuNanos() - earlier.cpuNanos, compilerNanos() - earlier.compilerNanos);
  }

  /**
   * User and system time of all threads, living or not. /proc will not do: its total moves in steps of 10 ms, and its
   * finer figures for each thread vanish with the thread.
   */
  public long cpuNanos() throws IOException {
    int[] clock = new int[1];
    long[] timespec = new long[2];
    if (LIBC.clock_getcpuclockid((int) pid, clock) != 0 || LIBC.clock_gettime(clock[0], timespec) != 0) {
      throw new IOException("process " + pid + " has ended");
    }
    return timespec[0] * 1_000_000_000 + timespec[1];
  }

  /** On one core, HotSpot's compiler threads never exit. */
  private long compilerNanos() throws IOException {
    long nanos = 0;
    try (DirectoryStream<Path> threads = Files.newDirectoryStream(proc("task"))) {
      for (Path thread : threads) {
        try {
          if (Files.readString(thread.resolve("comm")).contains("Compiler")) {
            nanos += Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
          }
        } catch (IOException e) {
          if (Files.exists(thread)) {
            throw e;
          }
        }
      }
    }
    return nanos;
  }

  public double residentMegabytes() throws IOException {
    return megabytes("VmRSS:");
  }

  public double peakResidentMegabytes() throws IOException {
    return megabytes("VmHWM:");
  }

  /** All that it has sent towards a disk, even to files that it has since deleted. */
  public long bytesWritten() throws IOException {
    return field("io", "write_bytes:");
  }

  private double megabytes(String name) throws IOException {
    return field("status", name) * 1024 / 1e6;
  }

  private long field(String file, String name) throws IOException {
    return Long.parseLong(Files.readAllLines(proc(file)).stream().filter(line -> line.startsWith(name)).findFirst()
        .orElseThrow().replaceAll("\\D", ""));
  }

  private Path proc(String name) {
    return Path.of("/proc", Long.toString(pid), name);
  }
}
