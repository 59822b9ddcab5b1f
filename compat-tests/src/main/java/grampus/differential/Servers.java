package grampus.differential;

import grampus.harness.Server;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;

/** Real HBase, set up to spend little on anything but requests, and the server that is compared with it. */
final class Servers implements AutoCloseable {
  private final Server hbase = Server.hbase(
      "hbase.procedure.remote.dispatcher.delay.msec=1",
      "hbase.regionserver.handler.count=3",
      "hbase.regionserver.hlog.enabled=false",
      "hbase.netty.worker.count=1",
      "hbase.regionserver.enable.table.latencies=false",
      "hbase.regionserver.enable.table.query.meter=false",
      "hbase.hregion.memstore.mslab.chunksize=65536",
      "hbase.hregion.memstore.mslab.max.allocation=16384",
      // Only a script may flush.
      "hbase.regionserver.optionalcacheflushinterval=0",
      "hbase.hstore.blockingStoreFiles=10000");
  private final Server grampus = Server.directory();
  private final PrintStream stderr = System.err;
  private final List<Side> sides;

  /**
   * Real HBase as the subject proves the test itself: a disagreement then is luck that {@link Hazards} missed.
   * In a brief run the JVM's optimising compiler costs more than it saves.
   */
  Servers(Server.Kind subject, boolean brief) throws IOException {
    hbase.environment("STOCK_LOG", "FATAL")
        .environment("JAVA_OPTS", "-Xmx2g -Xmn128m -XX:+UseSerialGC" + (brief ? " -XX:TieredStopAtLevel=1" : ""));
    Side reference = new Side(Side.Role.REFERENCE, hbase.start().configuration());
    sides = List.of(reference, subject == Server.Kind.HBASE
        ? new Side(Side.Role.REFERENCE, hbase.configuration())
        : new Side(Side.Role.SUBJECT, grampus.start().configuration()));
    // The client prints the stack trace of every failed scan there, whatever its log level.
    System.setErr(new PrintStream(OutputStream.nullOutputStream()));
  }

  /** The reference, then the subject. */
  List<Side> sides() {
    return sides;
  }

  @Override
  public void close() throws IOException {
    System.setErr(stderr);
    for (Side side : sides) {
      side.close();
    }
    grampus.close();
    hbase.close();
  }
}
