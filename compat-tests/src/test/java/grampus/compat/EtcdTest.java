package grampus.compat;

import static grampus.compat.Fixture.schema;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import grampus.harness.Child;
import grampus.harness.Cluster;
import grampus.harness.Etcd;
import grampus.harness.Server;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** How a node reaches etcd. */
@Timeout(120)
class EtcdTest {
  @TempDir
  private Path folder;

  @Test
  void nodesUseTlsAndPassOverEndpointsThatAreDown() throws Exception {
    certify("ca", "-addext", "basicConstraints=critical,CA:TRUE");
    certify("stranger", "-addext", "basicConstraints=critical,CA:TRUE");
    for (String name : List.of("etcd", "node")) {
      certify(name, "-CA", file("ca.pem"), "-CAkey", file("ca.key"), "-addext", "subjectAltName=IP:127.0.0.1",
          "-addext", "basicConstraints=CA:FALSE");
    }
    Etcd etcd = new Etcd("--cert-file", file("etcd.pem"), "--key-file", file("etcd.key"), "--client-cert-auth",
        "--trusted-ca-file", file("ca.pem"));
    try (Cluster cluster = new Cluster(etcd); Etcd down = new Etcd()) {
      for (int i = 0; i < 2; i++) {
        cluster.add().arguments("--etcd", "127.0.0.1:" + down.port() + ", " + etcd.url(), "--etcd-ca", file("ca.pem"),
            "--etcd-cert", file("node.pem"), "--etcd-key", file("node.key")).start();
      }
      Server wary = cluster.add().arguments("--etcd-ca", file("stranger.pem")).launch();
      while (!wary.log().contains("invalid peer certificate")) {
        Thread.sleep(10);
      }
      assertFalse(wary.isReady());
      wary.kill();
      try (Fixture hbase = new Fixture(cluster)) {
        assertEquals(2, Cluster.spread(hbase.connection, hbase.create(schema("f"), "m").getName()).size());
      }
    }
  }

  private void certify(String name, String... options) throws IOException {
    List<String> command = new ArrayList<>(List.of("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt",
        "ec_paramgen_curve:P-256", "-subj", "/CN=" + name, "-out", file(name + ".pem"),
        "-keyout", file(name + ".key")));
    command.addAll(List.of(options));
    Child.run(new ProcessBuilder(command));
  }

  private String file(String name) {
    return folder.resolve(name).toString();
  }
}
