// Checks a history of requests with Porcupine, taking each object's name as a register.
//
// It reads operations as JSON lines, prints each name whose history is not linearizable or could not be
// decided, and exits with 1 if there is any.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/anishathalye/porcupine"
)

const absent = 0

type operation struct {
	Name    string
	Kind    string // put, create (If-None-Match: *), delete or get
	Value   int    // written, or read
	Outcome string // ok, refused (404 or 412) or unknown
	Call    int64
	Return  int64
}

func step(state, input, _ any) (bool, any) {
	held, op := state.(int), input.(operation)
	applies, next := true, op.Value
	switch op.Kind {
	case "get":
		return held == op.Value, held
	case "create":
		applies = held == absent
	case "delete":
		applies, next = held != absent, absent
	}
	if !applies {
		return op.Outcome != "ok", held
	}
	return op.Outcome != "refused", next
}

func main() {
	histories := map[string][]porcupine.Operation{}
	for decoder := json.NewDecoder(os.Stdin); ; {
		var op operation
		if err := decoder.Decode(&op); err == io.EOF {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		// It may take effect at any later time. After everything else is as good as never.
		if op.Outcome == "unknown" {
			op.Return = math.MaxInt64
		}
		histories[op.Name] = append(histories[op.Name], porcupine.Operation{Input: op, Call: op.Call, Return: op.Return})
	}
	model, status := porcupine.Model{Init: func() any { return absent }, Step: step}, 0
	for name, history := range histories {
		if result := porcupine.CheckOperationsTimeout(model, history, time.Minute); result != porcupine.Ok {
			fmt.Println(name, result)
			status = 1
		}
	}
	os.Exit(status)
}
