package grampus.harness;

import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;

/**
 * A request as it reached a {@link BucketProxy}. The key of a listing is the prefix that it asks for. The range is
 * that header's value, or empty.
 */
public record BucketRequest(Kind kind, String key, Map<String, String> query, String range, boolean conditional,
    long arrivalNanos) {
  public enum Kind { GET, LIST, PUT, POST, DELETE, HEAD }

  static BucketRequest of(HttpHead head) {
    String[] target = head.word(1).split("\\?", 2);
    Map<String, String> query = new HashMap<>();
    if (target.length == 2) {
      for (String parameter : target[1].split("&")) {
        String[] parts = parameter.split("=", 2);
        query.put(parts[0], parts.length == 2 ? URLDecoder.decode(parts[1], StandardCharsets.UTF_8) : "");
      }
    }
    String[] path = target[0].split("/", 3);
    String key = path.length == 3 ? path[2] : "";
    Kind kind = Kind.valueOf(head.word(0));
    if (kind == Kind.GET && key.isEmpty()) {
      kind = Kind.LIST;
      key = query.getOrDefault("prefix", "");
    }
    return new BucketRequest(kind, key, query, head.header("Range"), !head.header("If-None-Match").isEmpty(),
        System.nanoTime());
  }

  /** The top folder under a server's prefix, such as {@code data} or {@code wal}. Empty if there is none. */
  public String folder() {
    String[] parts = key.split("/", 3);
    return parts.length == 3 ? parts[1] : "";
  }

  public boolean readsData() {
    return kind == Kind.GET && folder().equals("data");
  }

  /** The same for two reads of the same bytes, as are a request and its hedge. */
  public String extent() {
    return key + " " + range;
  }
}
