package scenario

import (
	"fmt"
	"slices"

	"example.com/warren/integration/internal/program"
)

// orders returns n messages of both types, with the ids batch-0, batch-1 and so on.
func orders(batch string, n int) []program.Input {
	inputs := make([]program.Input, n)
	for i := range inputs {
		id := fmt.Sprintf("%s-%d", batch, i)
		if inputs[i] = program.Order(id); i%3 == 2 {
			inputs[i] = program.Cancellation(id)
		}
	}
	return inputs
}

// taking returns the inputs, each changed to take its handler so many milliseconds.
func taking(ms int, inputs ...program.Input) []program.Input {
	slow := slices.Clone(inputs)
	for i := range slow {
		slow[i].Body.WorkMS = ms
	}
	return slow
}

// forever is a handler's time, in milliseconds, that no scenario outlasts.
const forever = 3_600_000

// failing returns an order whose handler fails so many times first.
func failing(id string, times int) program.Input {
	input := program.Order(id)
	input.Body.FailAttempts = times
	return input
}

func ids(inputs []program.Input) []string {
	all := make([]string, len(inputs))
	for i, input := range inputs {
		all[i] = input.ID
	}
	return all
}

// find returns the first line with the given id, or a zero line.
func find(lines []program.Line, id string) program.Line {
	if i := slices.IndexFunc(lines, func(line program.Line) bool { return line.ID == id }); i >= 0 {
		return lines[i]
	}
	return program.Line{}
}

func hasType(lines []program.Line, name string) bool {
	return slices.ContainsFunc(lines, func(line program.Line) bool { return line.Type == name })
}
