package grampus.bench;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.hadoop.hbase.client.AsyncTable;
import org.apache.hadoop.hbase.client.Get;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.Table;

/** The calls that are measured through both of the stock clients. */
interface Client {
  CompletableFuture<Result> get(Get get) throws IOException;

  CompletableFuture<Void> put(Put put) throws IOException;

  CompletableFuture<List<Result>> scan(Scan scan) throws IOException;

  /** Its futures are complete when they are returned. */
  record Blocking(Table table) implements Client {
    @Override
    public CompletableFuture<Result> get(Get get) throws IOException {
      return CompletableFuture.completedFuture(table.get(get));
    }

    @Override
    public CompletableFuture<Void> put(Put put) throws IOException {
      table.put(put);
      return CompletableFuture.completedFuture(null);
    }

    @Override
    public CompletableFuture<List<Result>> scan(Scan scan) throws IOException {
      try (ResultScanner scanner = table.getScanner(scan)) {
        List<Result> results = new ArrayList<>();
        scanner.forEach(results::add);
        return CompletableFuture.completedFuture(results);
      }
    }
  }

  record Async(AsyncTable<?> table) implements Client {
    @Override
    public CompletableFuture<Result> get(Get get) {
      return table.get(get);
    }

    @Override
    public CompletableFuture<Void> put(Put put) {
      return table.put(put);
    }

    @Override
    public CompletableFuture<List<Result>> scan(Scan scan) {
      return table.scanAll(scan);
    }
  }
}
