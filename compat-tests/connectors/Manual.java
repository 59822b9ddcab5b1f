import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The examples of docs/connectors.md, so that the programs run what users read. */
final class Manual {
  private Manual() {}

  /** The first code block in a language after a heading. */
  static String block(String heading, String language) throws IOException {
    String page = String.join("\n", Files.readAllLines(Paths.get(System.getProperty("grampus.manual"))));
    Matcher found = Pattern.compile("# " + Pattern.quote(heading) + "\n.*?```" + language + "\n(.*?)```",
        Pattern.DOTALL).matcher(page);
    if (!found.find()) {
      throw new IOException("the manual has no " + language + " under " + heading);
    }
    return found.group(1);
  }

  static List<String> statements(String heading) throws IOException {
    return split(block(heading, "sql"), ";\n");
  }

  static List<String> commands(String heading) throws IOException {
    return split(block(heading, "sh").replace("\\\n", ""), "\n");
  }

  private static List<String> split(String text, String separator) {
    List<String> parts = new ArrayList<>();
    for (String part : text.split(separator)) {
      parts.add(part.trim());
    }
    return parts;
  }
}
