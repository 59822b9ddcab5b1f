// Creates, uses and drops a table through gohbase. Takes ZOOKEEPER_PORT MASTER_PORT TABLE.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"
)

const rows = 30

var ctx = context.Background()

func main() {
	quorum, table := "127.0.0.1:"+os.Args[1], []byte(os.Args[3])
	admin := gohbase.NewAdminClient(quorum)
	tables := func() int {
		return len(must(admin.ListTableNames(must(hrpc.NewListTableNames(ctx, hrpc.ListRegex(string(table)))))))
	}

	families := map[string]map[string]string{"a": nil, "b": nil}
	splits := hrpc.SplitKeys([][]byte{key(10), key(20)})
	check("create", nil, admin.CreateTable(hrpc.NewCreateTable(ctx, table, families, splits)))
	check("tables after create", 1, tables())

	client := gohbase.NewClient(quorum)
	exercise(client, table)
	client.Close()

	check("disable", nil, admin.DisableTable(hrpc.NewDisableTable(ctx, table)))
	check("drop", nil, admin.DeleteTable(hrpc.NewDeleteTable(ctx, table)))
	check("tables after drop", 0, tables())
}

func exercise(client gohbase.Client, table []byte) {
	get := func(row int) []string {
		return describe(must(client.Get(must(hrpc.NewGet(ctx, table, key(row))))))
	}
	scan := func(start, stop []byte, options ...func(hrpc.Call) error) []string {
		return drain(client.Scan(must(hrpc.NewScanRange(ctx, table, start, stop, options...))))
	}

	for row := range rows {
		values := map[string]map[string][]byte{
			"a": {"q": fmt.Appendf(nil, "a%d", row)},
			"b": {"q": fmt.Appendf(nil, "b%d", row)},
		}
		must(client.Put(must(hrpc.NewPut(ctx, table, key(row), values))))
	}
	check("get", cells(0, 1), get(0))
	check("get of a missing row", []string(nil), get(99))

	check("full scan", cells(0, rows), scan(nil, nil, hrpc.NumberOfRows(4)))
	check("range scan", cells(8, 22), scan(key(8), key(22)))
	check("reversed scan", cells(21, 17), scan(key(21), key(17), hrpc.Reversed()))
	check("filtered scan", cells(10, 20), scan(nil, nil, hrpc.Filters(filter.NewPrefixFilter([]byte("row-1")))))

	must(client.Delete(must(hrpc.NewDel(ctx, table, key(0), nil))))
	check("get after delete", []string(nil), get(0))
	for _, total := range []int64{5, 10} {
		increment := must(hrpc.NewIncSingle(ctx, table, []byte("counter"), "a", "q", 5))
		check("increment", total, must(client.Increment(increment)))
	}
}

func key(row int) []byte {
	return fmt.Appendf(nil, "row-%02d", row)
}

// cells describes the rows as first written, from start towards stop, in either direction.
func cells(start, stop int) (described []string) {
	step := 1
	if stop < start {
		step = -1
	}
	for row := start; row != stop; row += step {
		for _, family := range []string{"a", "b"} {
			described = append(described, fmt.Sprintf("%s/%s:q=%[2]s%d", key(row), family, row))
		}
	}
	return described
}

func describe(result *hrpc.Result) (described []string) {
	for _, cell := range result.Cells {
		described = append(described, fmt.Sprintf("%s/%s:%s=%s", cell.Row, cell.Family, cell.Qualifier, cell.Value))
	}
	return described
}

func drain(scanner hrpc.Scanner) (described []string) {
	for {
		result, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return described
		}
		described = append(described, describe(must(result, err))...)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func check(what string, expected, actual any) {
	if !reflect.DeepEqual(expected, actual) {
		log.Panicf("%s: expected %v but got %v", what, expected, actual)
	}
}
