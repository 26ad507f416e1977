// Survey is an ordinary Go program, with a subcommand for each thing that a command must be able to do.
package main

import (
	"io"
	"os"
	"strconv"
	"time"
)

func check[T any](value T, err error) T {
	if err != nil {
		println("survey:", err.Error())
		os.Exit(1)
	}
	return value
}

func say(text string) {
	check(os.Stdout.WriteString(text + "\n"))
}

func main() {
	switch arguments := os.Args[2:]; os.Args[1] {
	case "count":
		say(strconv.Itoa(len(check(io.ReadAll(os.Stdin)))))
	case "copy":
		check(0, os.WriteFile(arguments[1], check(os.ReadFile(arguments[0])), 0o644))
	case "list":
		for _, entry := range check(os.ReadDir(".")) {
			say(entry.Name())
		}
	case "exit":
		os.Exit(check(strconv.Atoi(arguments[0])))
	case "sleep":
		start := time.Now()
		time.Sleep(50 * time.Millisecond)
		say(strconv.FormatBool(time.Since(start) >= 50*time.Millisecond))
	case "yes":
		for {
			say("y")
		}
	case "grow":
		var kept [][]byte
		for len(kept) < 512 {
			block := make([]byte, 32<<10)
			for at := range block {
				block[at] = 0xff
			}
			kept = append(kept, block)
		}
		say(strconv.Itoa(len(kept)))
	}
}
