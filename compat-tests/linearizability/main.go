// Checks with Porcupine that a history of calls on counters is linearizable.
//
// Each line of the file is one call: key, kind, argument, new value, result, start and end. A call whose outcome is
// unknown has the end -1. A get and an add answer with the counter, and a swap with 1 if it found its argument.
package main

import (
	"bufio"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

type call struct {
	kind            string
	argument, value int64
	isUnknown       bool
}

// A call that never took effect can be put last, where nothing sees it.
var counter = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		before, c := state.(int64), input.(call)
		after, result := before, before
		switch {
		case c.kind == "add":
			after, result = before+c.argument, before+c.argument
		case c.kind == "swap" && before == c.argument:
			after, result = c.value, 1
		case c.kind == "swap":
			result = 0
		}
		return c.isUnknown || output.(int64) == result, after
	},
}

func main() {
	file, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	histories, calls, unknown := map[string][]porcupine.Operation{}, 0, 0
	for lines := bufio.NewScanner(file); lines.Scan(); calls++ {
		var key string
		var c call
		var result, start, end int64
		if _, err := fmt.Sscan(lines.Text(), &key, &c.kind, &c.argument, &c.value, &result, &start, &end); err != nil {
			log.Fatal(err)
		}
		if end < 0 {
			c.isUnknown, end = true, math.MaxInt64
			unknown++
		}
		histories[key] = append(histories[key], porcupine.Operation{Input: c, Output: result, Call: start, Return: end})
	}
	for key, history := range histories {
		if verdict := porcupine.CheckOperationsTimeout(counter, history, time.Minute); verdict != porcupine.Ok {
			log.Fatalf("the history of %s is %s: %v", key, verdict, history)
		}
	}
	fmt.Printf("%d calls on %d rows are linearizable; the outcome of %d is unknown\n", calls, len(histories), unknown)
}
