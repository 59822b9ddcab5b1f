package example;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.hbase.client.Table;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class NotesTest {
  @RegisterExtension
  static final GrampusExtension HBASE = new GrampusExtension();

  @Test
  void findsOneAuthorsNotesInOrder() throws IOException {
    try (Table table = HBASE.createTable("notes", "f")) {
      Notes notes = new Notes(table);
      notes.add("ada", "b", "second");
      notes.add("adam", "a", "another's");
      notes.add("ada", "a", "first");
      assertEquals(List.of("first", "second"), notes.by("ada"));
    }
  }
}
