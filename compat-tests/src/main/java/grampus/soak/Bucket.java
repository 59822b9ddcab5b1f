package grampus.soak;

import grampus.harness.BucketProxy;
import grampus.harness.CommandLine;
import grampus.harness.Server;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.DoubleStream;

/** Speed and cost on a bucket that answers as late as a real one. This is what its parts share. */
record Bucket(Soak.Options options, Verdict verdict, BucketProxy proxy, double roundTripMillis) {
  interface Body {
    void run(Bucket bucket) throws IOException, InterruptedException;
  }

  record Part(String name, Body body) {}

  static final List<Part> PARTS = List.of(new Part("puts", BucketWrites::puts),
      new Part("batches", BucketWrites::batches), new Part("idle", BucketWrites::idle),
      new Part("cached", CachedReads::run), new Part("cold", ColdReads::run), new Part("start", ColdStart::run));
  private static final Duration DELAY = Duration.ofMillis(30);
  private static final int ROUND_TRIPS = 41;

  static void run(Soak.Options options, Verdict verdict) throws IOException, InterruptedException {
    try (BucketProxy proxy = new BucketProxy(DELAY)) {
      Bucket bucket = new Bucket(options, verdict, proxy, measureRoundTrip(proxy));
      Verdict.note("a round trip, which is a small GET with %d ms added: %.1f ms", DELAY.toMillis(),
          bucket.roundTripMillis);
      for (Part part : options.bucketParts()) {
        Verdict.note("## %s", part.name);
        long start = System.nanoTime();
        try {
          part.body.run(bucket);
        } catch (IOException | RuntimeException e) {
          verdict.fail(e);
        }
        Verdict.note("this part took %.0f s", secondsSince(start));
      }
    }
  }

  /** A new server behind the proxy. */
  Subject subject() throws IOException {
    return new Subject(Server.bucket().through(proxy));
  }

  static double secondsSince(long nanos) {
    return (System.nanoTime() - nanos) / 1e9;
  }

  static double median(double[] figures) {
    return DoubleStream.of(figures).sorted().toArray()[figures.length / 2];
  }

  private static double measureRoundTrip(BucketProxy proxy) throws IOException {
    try (Server server = Server.bucket().start()) {
      return median(CommandLine.timeGets(proxy, server.data() + "/GRAMPUS", ROUND_TRIPS));
    }
  }
}
