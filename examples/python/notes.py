"""Writes a note and reads it back, through hbase-driver. Its argument is the quorum, by default localhost:2181."""

import sys

from hbasedriver import Client, Get, Put, TableName
from hbasedriver.operations.column_family_builder import ColumnFamilyDescriptorBuilder


def main(quorum: str = "localhost:2181") -> None:
    name = TableName.value_of(b"default", b"notes")
    with Client({"hbase.zookeeper.quorum": quorum}) as client:
        admin = client.get_admin()
        if not admin.table_exists(name):
            admin.create_table(name, [ColumnFamilyDescriptorBuilder(b"f").build()])
        table = client.get_table(name.ns, name.tb)
        table.put(Put(b"grace/moth").add_column(b"f", b"text", b"It was in relay 70, and is now taped in the log"))
        print(table.get(Get(b"grace/moth")).kv[b"f"][b"text"].decode())


if __name__ == "__main__":
    main(*sys.argv[1:])
