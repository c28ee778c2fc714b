package brokerconf

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Flags says, for each feature flag in a listing, whether it is enabled.
type Flags map[string]bool

var (
	flagName   = regexp.MustCompile(`^[a-z][\w.]*$`)
	flagStates = []string{"enabled", "disabled", "unavailable", "state_changing"}

	// terminalDrawing matches the borders and colours of --formatter pretty_table.
	terminalDrawing = regexp.MustCompile(`\x1b(\(0[a-z]*|\(B|\[[0-9;]*m)`)
)

const howToList = "make the listing with rabbitmqctl list_feature_flags"

// ParseFlags reads the output of rabbitmqctl list_feature_flags (plain, CSV, drawn or JSON)
// or the answer of GET /api/feature-flags.
func ParseFlags(text []byte) (Flags, error) {
	parse := flagsFromTable
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		parse = flagsFromJSON
	}
	flags, err := parse(text)
	if err == nil && len(flags) == 0 {
		return nil, errors.New("line 1: no feature flag is listed: " + howToList)
	}
	return flags, err
}

func flagsFromTable(text []byte) (Flags, error) {
	flags := Flags{}
	for i, line := range strings.Split(terminalDrawing.ReplaceAllString(string(text), " "), "\n") {
		cells := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '.' })
		if len(cells) == 0 || cells[0] == "Listing" || strings.EqualFold(cells[0], "name") {
			continue
		}
		state := slices.IndexFunc(cells, func(cell string) bool { return slices.Contains(flagStates, cell) })
		if state < 1 || !flagName.MatchString(cells[0]) {
			return nil, fmt.Errorf("line %d: expected a flag's name, then enabled or disabled: %s", i+1, howToList)
		}
		flags[cells[0]] = cells[state] == "enabled"
	}
	return flags, nil
}

func flagsFromJSON(text []byte) (Flags, error) {
	var rows []struct{ Name, State string }
	if err := json.Unmarshal(text, &rows); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return nil, fmt.Errorf("line %d: not a JSON list of names and states: %s", line, howToList)
	}
	flags := Flags{}
	for i, row := range rows {
		if !flagName.MatchString(row.Name) || !slices.Contains(flagStates, row.State) {
			return nil, fmt.Errorf(`entry %d: expected a "name", and a "state" of enabled or disabled: %s`, i+1, howToList)
		}
		flags[row.Name] = row.State == "enabled"
	}
	return flags, nil
}
