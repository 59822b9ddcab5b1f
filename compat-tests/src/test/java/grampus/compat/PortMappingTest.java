package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import grampus.harness.FaultyNetwork;
import grampus.harness.Server;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.api.Test;

/** As in Testcontainers: one port is published, and only after the start is it known as what. */
class PortMappingTest {
  @Test
  void oneForwardedPortIsEnough() throws Exception {
    try (Server server = Server.directory().data("memory:"); FaultyNetwork mapping = FaultyNetwork.to(server)) {
      Path file = server.scratch("address");
      server.arguments("--advertise", "unreachable.invalid", "--advertise-file", file.toString()).launch();
      Admins.await(true, server::isLive);
      assertFalse(server.isReady());
      Files.writeString(file, "localhost:" + mapping.port() + "\n");

      try (Fixture hbase = new Fixture(server, "hbase.zookeeper.quorum=localhost:" + mapping.port())) {
        Table table = hbase.create(schema("f"), "m");
        table.put(Cells.put("r", "f:q=v"));
        hbase.admin.flush(table.getName());
        assertEquals("f:q=v", Cells.read(table, "r"));
        assertEquals(mapping.port(), hbase.admin.getMaster().getPort());
      }
    }
  }
}
