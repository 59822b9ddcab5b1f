package grampus.differential;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import grampus.harness.Checkout;
import grampus.harness.Server;
import grampus.harness.Server.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Replays the kept scripts. {@code make test-hbase} checks that the agreed answers are real HBase's. */
final class ScriptsTest {
  private static Side side;

  @BeforeAll
  static void connect() throws IOException {
    side = "hbase".equals(System.getProperty("grampus.servers"))
        ? new Side(Side.Role.REFERENCE, Server.shared(Kind.HBASE).configuration())
        : new Side(Side.Role.SUBJECT, Server.shared(Kind.DIRECTORY).configuration());
  }

  @AfterAll
  static void disconnect() throws IOException {
    side.close();
  }

  @Tag("same-as-hbase")
  @ParameterizedTest
  @MethodSource
  void agreed(Script.Case kept) throws IOException {
    replay(kept);
  }

  static Stream<Named<Script.Case>> agreed() throws IOException {
    return read("agreed.txt");
  }

  @ParameterizedTest
  @MethodSource
  void hbaseBugs(Script.Case kept) throws IOException {
    replay(kept);
    assertFalse(Hazards.admit(kept.script()), "random histories would meet this bug");
  }

  static Stream<Named<Script.Case>> hbaseBugs() throws IOException {
    return read("hbase-bugs.txt");
  }

  private static void replay(Script.Case kept) throws IOException {
    assertEquals(kept.script().print(kept.answers()), Arena.playAlone(List.of(side), kept.script()).toString());
  }

  private static Stream<Named<Script.Case>> read(String file) throws IOException {
    String text = Files.readString(Checkout.path("compat-tests/src/test/resources/differential").resolve(file));
    return Script.parse(text).stream().map(kept -> Named.of(kept.name(), kept));
  }
}
