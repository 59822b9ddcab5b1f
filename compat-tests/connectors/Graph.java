import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.HConstants;
import org.apache.tinkerpop.gremlin.process.traversal.P;
import org.apache.tinkerpop.gremlin.process.traversal.dsl.graph.GraphTraversalSource;
import org.apache.tinkerpop.gremlin.structure.Vertex;
import org.janusgraph.core.JanusGraph;
import org.janusgraph.core.JanusGraphFactory;
import org.janusgraph.core.PropertyKey;
import org.janusgraph.core.schema.JanusGraphManagement;

/** JanusGraph, which creates its table and adds its families one by one. */
public final class Graph {
  private static final int PEOPLE = 50;

  public static void main(String[] arguments) {
    Program.run(() -> {
      String port = HBaseConfiguration.create().get(HConstants.ZOOKEEPER_CLIENT_PORT);
      // JanusGraph gives up a lock or an id block whose write takes longer than these, as on a busy machine.
      String settings = Manual.block("JanusGraph", "properties").replace("2181", port)
          + "storage.lock.wait-time=2000\nids.authority.wait-time=1000\n";
      String properties = Files.writeString(Path.of("graph.properties"), settings).toAbsolutePath().toString();
      try (JanusGraph graph = JanusGraphFactory.open(properties)) {
        write(graph);
      }
      JanusGraph graph = JanusGraphFactory.open(properties);
      GraphTraversalSource g = graph.traversal();
      Program.check("vertices and edges", List.of(PEOPLE - 1L, PEOPLE - 3L),
          List.of(g.V().count().next(), g.E().count().next()));
      Program.check("two hops", List.of("p9"), g.V().has("name", "p7").out().out().values("name").toList());
      Program.check("a dropped vertex", List.of(), g.V().has("name", "p19").out().toList());
      Program.check("edges by value", List.of("p48", "p49"),
          g.E().has("since", P.gte(48)).inV().values("name").order().toList());
      JanusGraphFactory.drop(graph);
      Program.check("tables after a drop", List.of(),
          new Tables().admin.listTableDescriptors(Pattern.compile("graph")));
    });
  }

  /** A chain of people, with one taken out. */
  private static void write(JanusGraph graph) {
    JanusGraphManagement schema = graph.openManagement();
    PropertyKey name = schema.makePropertyKey("name").dataType(String.class).make();
    schema.buildIndex("byName", Vertex.class).addKey(name).unique().buildCompositeIndex();
    schema.commit();
    Vertex last = graph.addVertex("name", "p0");
    for (int person = 1; person < PEOPLE; person++) {
      Vertex next = graph.addVertex("name", "p" + person);
      last.addEdge("knows", next, "since", person);
      last = next;
    }
    graph.tx().commit();
    graph.traversal().V().has("name", "p20").drop().iterate();
    graph.tx().commit();
  }
}
