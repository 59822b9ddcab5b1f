import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.TableDescriptor;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/** The table's descriptor, apart from {@link Stock} because hbase-client 1.4 lacks these builders. */
final class Schema {
  private Schema() {}

  static TableDescriptor of(TableName table) {
    return TableDescriptorBuilder.newBuilder(table)
        .setColumnFamily(ColumnFamilyDescriptorBuilder.of(Expected.FAMILY_A))
        .setColumnFamily(ColumnFamilyDescriptorBuilder.of(Expected.FAMILY_B))
        .build();
  }
}
