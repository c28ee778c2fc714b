package docs

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the settings in docs/reference.md from each program's --help")

const (
	tablesBegin = "<!-- From --help, by `go test ./integration/docs -run Settings -update`. -->\n"
	tablesEnd   = "\n<!-- The end of what comes from --help. -->"
	tableHead   = "| Setting | Default | Meaning |\n|---|---|---|\n"
)

var helpRow = regexp.MustCompile(`(?m)^  ([A-Z][A-Z0-9_]*)  +(.*?)(?: \(default (.*)\))?$`)

func TestSettingsReferenceMatchesHelp(t *testing.T) {
	reference := filepath.Join(checkout, "docs", "reference.md")
	page, err := os.ReadFile(reference)
	testenv.Must(t, err)
	before, rest, _ := strings.Cut(string(page), tablesBegin)
	got, after, marked := strings.Cut(rest, tablesEnd)
	if !marked {
		t.Fatalf("%s lacks the lines\n%s%s", reference, tablesBegin, tablesEnd)
	}
	switch want := settingsTables(t); {
	case *update:
		testenv.Must(t, os.WriteFile(reference, []byte(before+tablesBegin+want+tablesEnd+after), 0o666))
	case got != want:
		t.Error("docs/reference.md differs from --help: run `go test ./integration/docs -run Settings -update`")
	}
}

// settingsTables has one table of the settings that all programs share, and one of each program's others.
func settingsTables(t *testing.T) string {
	folders := services(t)
	common := settingRows(t, folders[0])
	for _, folder := range folders {
		own := settingRows(t, folder)
		common = slices.DeleteFunc(common, func(row string) bool { return !slices.Contains(own, row) })
	}
	tables := "\n### Every program\n\n" + tableHead + strings.Join(common, "")
	for _, folder := range folders {
		own := slices.DeleteFunc(settingRows(t, folder), func(row string) bool { return slices.Contains(common, row) })
		if len(own) > 0 {
			tables += "\n### " + folder + "\n\n" + tableHead + strings.Join(own, "")
		}
	}
	return tables
}

func settingRows(t *testing.T, folder string) []string {
	var rows []string
	for _, setting := range helpRow.FindAllStringSubmatch(help(t, folder), -1) {
		name, meaning, standard := setting[1], strings.NewReplacer("|", `\|`, "<", `\<`).Replace(setting[2]), setting[3]
		if standard != "" {
			standard = "`" + standard + "`"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s |\n", name, standard, meaning))
	}
	if len(rows) == 0 {
		t.Fatalf("%s --help lists no settings", folder)
	}
	return rows
}
