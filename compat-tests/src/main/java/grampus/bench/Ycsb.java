package grampus.bench;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Table;
import site.ycsb.WorkloadException;
import site.ycsb.measurements.Measurements;
import site.ycsb.workloads.CoreWorkload;

/** YCSB's own CoreWorkload, which chooses the operations, keys and values, on our threads and clocks. */
final class Ycsb implements Job {
  /** The core workloads. YCSB's jar does not hold their files. */
  enum Mix {
    A(0.5, "updateproportion", "zipfian"),
    B(0.95, "updateproportion", "zipfian"),
    C(1, "updateproportion", "zipfian"),
    D(0.95, "insertproportion", "latest"),
    E(0.95, "insertproportion", "zipfian"),
    F(0.5, "readmodifywriteproportion", "zipfian");

    private final double reads;
    private final String rest;
    private final String distribution;

    Mix(double reads, String rest, String distribution) {
      this.reads = reads;
      this.rest = rest;
      this.distribution = distribution;
    }

    String title() {
      return "ycsb-" + name().toLowerCase(Locale.ROOT);
    }

    private Properties properties(int records) {
      Properties properties = new Properties();
      properties.setProperty("recordcount", "" + records);
      // It ends nothing, but YCSB makes room among the popular keys for the inserts that it implies.
      properties.setProperty("operationcount", "" + records);
      properties.setProperty("requestdistribution", distribution);
      properties.setProperty("maxscanlength", "100");
      properties.setProperty("readproportion", "0");
      properties.setProperty("updateproportion", "0");
      properties.setProperty(this == E ? "scanproportion" : "readproportion", "" + reads);
      properties.setProperty(rest, "" + (1 - reads));
      return properties;
    }
  }

  private static final int LOAD_BATCH = 1_000;

  private final YcsbRecords records = new YcsbRecords();
  private final CoreWorkload workload;

  /** Leaves the records flushed and cached. */
  Ycsb(Fixture fixture, Mix mix) throws IOException {
    Properties properties = mix.properties(fixture.rows());
    Measurements.setProperties(properties);
    workload = new CoreWorkload();
    try {
      workload.init(properties);
    } catch (WorkloadException e) {
      throw new IOException(e);
    }
    fixture.makeEmpty();
    try (Table table = fixture.table()) {
      List<Put> batch = new ArrayList<>();
      YcsbBinding loader = new YcsbBinding(table, records, put -> batch.add(put.setDurability(Durability.SKIP_WAL)));
      for (int left = fixture.rows() - 1; left >= 0; left--) {
        workload.doInsert(loader, null);
        if (left % LOAD_BATCH == 0) {
          table.put(batch);
          batch.clear();
        }
      }
      fixture.flush();
      verify(table);
    }
  }

  @Override
  public int call(Table table, int thread, SplittableRandom random) {
    workload.doTransaction(new YcsbBinding(table, records, table::put), null);
    return 1;
  }

  @Override
  public void verify(Table table) throws IOException {
    new YcsbBinding(table, records, table::put).scan("", Integer.MAX_VALUE, result -> {});
  }
}
