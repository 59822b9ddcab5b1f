package grampus.bench;

import grampus.harness.Rows;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.Vector;
import java.util.function.Consumer;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;
import site.ycsb.ByteArrayByteIterator;
import site.ycsb.ByteIterator;
import site.ycsb.DB;
import site.ycsb.Status;

/** YCSB's calls on the stock client. It throws at a wrong answer or an error, as CoreWorkload ignores a status. */
final class YcsbBinding extends DB {
  interface Writer {
    void write(Put put) throws IOException;
  }

  private final Table table;
  private final YcsbRecords records;
  private final Writer writer;

  YcsbBinding(Table table, YcsbRecords records, Writer writer) {
    this.table = table;
    this.records = records;
    this.writer = writer;
  }

  @Override
  public Status read(String name, String key, Set<String> fields, Map<String, ByteIterator> values) {
    requireAll(fields);
    long start = System.nanoTime();
    try {
      Result result = table.get(new Get(Bytes.toBytes(key)).addFamily(Rows.FAMILY));
      records.verify(key, result, start);
      values.putAll(values(result));
      return Status.OK;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public Status scan(String name, String first, int count, Set<String> fields,
      Vector<HashMap<String, ByteIterator>> rows) {
    requireAll(fields);
    try {
      scan(first, count, result -> rows.add(values(result)));
      return Status.OK;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  void scan(String first, int count, Consumer<Result> each) throws IOException {
    long start = System.nanoTime();
    try (ResultScanner scanner = table.getScanner(new Scan().withStartRow(Bytes.toBytes(first)).addFamily(Rows.FAMILY)
        .setLimit(count).setReadType(Scan.ReadType.PREAD))) {
      records.verifyScan(first, count, scanner, start, each);
    }
  }

  @Override
  public Status update(String name, String key, Map<String, ByteIterator> values) {
    Put put = new Put(Bytes.toBytes(key));
    values.forEach((field, value) -> put.addColumn(Rows.FAMILY, Bytes.toBytes(field), value.toArray()));
    try {
      records.write(key, put, writer);
      return Status.OK;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public Status insert(String name, String key, Map<String, ByteIterator> values) {
    return update(name, key, values);
  }

  @Override
  public Status delete(String name, String key) {
    throw new UnsupportedOperationException("delete, which no core workload calls");
  }

  private static void requireAll(Set<String> fields) {
    if (fields != null) {
      throw new UnsupportedOperationException("a read of some fields, which no core workload makes");
    }
  }

  private static HashMap<String, ByteIterator> values(Result result) {
    HashMap<String, ByteIterator> values = new HashMap<>();
    for (Cell cell : result.rawCells()) {
      values.put(Bytes.toString(CellUtil.cloneQualifier(cell)), new ByteArrayByteIterator(CellUtil.cloneValue(cell)));
    }
    return values;
  }
}
