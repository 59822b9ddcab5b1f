package grampus.differential;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.fail;

import grampus.harness.Server;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The first histories of {@code make test-differential}. */
final class DifferentialTest {
  private static final int HISTORIES = 160;

  @Test
  void randomHistoriesGetTheAnswersOfRealHBase() throws IOException {
    try (Servers servers = new Servers(Server.Kind.DIRECTORY, true)) {
      Campaign campaign = new Campaign(servers.sides());
      campaign.play(HISTORIES, 1, 1, System.out::println);
      if (!campaign.failures().isEmpty()) {
        fail(campaign + ". The first, shrunk:\n" + Shrinker.shrink(servers.sides(), campaign.failures().get(0)));
      }
      assertEquals(List.of(), campaign.gaps(), "never met");
    }
  }
}
