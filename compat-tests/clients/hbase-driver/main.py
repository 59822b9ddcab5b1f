"""Creates, uses and drops a table through hbase-driver. Takes ZOOKEEPER_PORT MASTER_PORT TABLE."""

import sys
from collections.abc import Iterable

from hbasedriver import Client, Delete, Get, Increment, Put, Row, Scan, Table, TableName
from hbasedriver.operations.column_family_builder import ColumnFamilyDescriptorBuilder

ROWS = 30
FAMILIES = (b"a", b"b")

Columns = dict[bytes, dict[bytes, bytes]]


def key(row: int) -> bytes:
    return b"row-%02d" % row


def value(family: bytes, row: int) -> bytes:
    # The driver misstates the length of a request of over 127 bytes.
    return b"%s%d" % (family, row) * (1 + row % 50)


def written(start: int, stop: int) -> list[tuple[bytes, Columns]]:
    return [(key(row), {family: {b"q": value(family, row)} for family in FAMILIES}) for row in range(start, stop)]


def read(rows: Iterable[Row]) -> list[tuple[bytes, Columns]]:
    return [(row.rowkey, dict(row.kv)) for row in rows]


def check(what: str, expected: object, actual: object) -> None:
    if expected != actual:
        raise AssertionError(f"{what}: expected {expected} but got {actual}")


def exercise(table: Table) -> None:
    for row in range(ROWS):
        put = Put(key(row))
        for family in FAMILIES:
            put.add_column(family, b"q", value(family, row))
        check("put", True, table.put(put))
    check("get", written(0, 1), read([table.get(Get(key(0)))]))
    check("get of a missing row", None, table.get(Get(key(99))))

    # With no start row this client finds no region, in HBase's meta too.
    check("full scan", written(0, ROWS), read(table.scan(Scan().with_start_row(b"row"))))
    check("range scan", written(8, 22), read(table.scan(Scan().with_start_row(key(8)).with_end_row(key(22), False))))

    table.delete(Delete(key(0)))
    check("get after delete", None, table.get(Get(key(0))))
    for total in (5, 10):
        check("increment", total, table.increment(Increment(b"counter").add_column(b"a", b"q", 5)))


def main(zookeeper_port: str, _master_port: str, table: str) -> None:
    name = TableName.value_of(b"default", table.encode())
    with Client({"hbase.zookeeper.quorum": f"127.0.0.1:{zookeeper_port}"}) as client:
        admin = client.get_admin()
        # One region: this client's scanner does not go on to the next.
        admin.create_table(name, [ColumnFamilyDescriptorBuilder(family).build() for family in FAMILIES])
        check("existence after create", True, admin.table_exists(name))
        exercise(client.get_table(name.ns, name.tb))
        admin.disable_table(name)
        admin.delete_table(name)
        check("existence after drop", False, admin.table_exists(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
