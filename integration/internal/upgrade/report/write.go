package report

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	htmltemplate "html/template"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	"example.com/warren/integration/internal/junit"
)

//go:embed templates
var templateFiles embed.FS

var (
	functions = template.FuncMap{
		"text": Printable, "md": markdownText, "seconds": seconds, "count": Count, "list": List,
		"inc": func(i int) int { return i + 1 },
	}
	texts = template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.txt", "templates/*.md"))
	page  = htmltemplate.Must(htmltemplate.New("report.html").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))
)

// Print writes the verdict and the findings for a terminal.
func (r *Report) Print(w io.Writer) error { return texts.ExecuteTemplate(w, "report.txt", r.view()) }

const jsonFile, markdownFile, pageFile, junitFile = "report.json", "report.md", "report.html", "junit.xml"

// Files lists the names of the reports.
func Files() []string { return []string{jsonFile, markdownFile, pageFile, junitFile} }

// Save writes the Files into dir.
// With strict, a warning is a failure in junit.xml, as it is in the exit status.
func (r *Report) Save(dir string, strict bool) error {
	view := r.view()
	for name, write := range map[string]func(io.Writer) error{
		jsonFile:     r.writeJSON,
		markdownFile: func(w io.Writer) error { return texts.ExecuteTemplate(w, "report.md", view) },
		pageFile:     func(w io.Writer) error { return page.Execute(w, view) },
		junitFile:    func(w io.Writer) error { return junit.Write(w, r.suite(view.Route, strict)) },
	} {
		var content bytes.Buffer
		err := write(&content)
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o644)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", name, err)
		}
	}
	return nil
}

func (r *Report) writeJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// suite has a case for each finding, and a passing one for each pattern that lost nothing.
func (r *Report) suite(route string, strict bool) junit.Suite {
	suite := junit.Suite{Name: "RabbitMQ " + route}
	for _, name := range slices.Sorted(maps.Keys(r.Traffic)) {
		if traffic := r.Traffic[name]; traffic.Lost == 0 {
			suite.Cases = append(suite.Cases, junit.Case{
				Name:   "traffic " + name + ": nothing is lost",
				Output: fmt.Sprintf("%d confirmed, %d repeated, longest stall %s", traffic.Confirmed, traffic.Duplicates, seconds(traffic.LongestGapMS)),
			})
		}
	}
	for _, f := range r.Findings {
		c := junit.Case{Name: Printable(f.Subject + ": " + f.Summary)}
		detail := fmt.Sprintf("%s: %s\nFix: %s", f.Severity, Printable(f.Evidence), Printable(f.Fix))
		if f.Severity == Blocker || f.Severity == Warning && strict {
			c.Failure = detail
		} else {
			c.Output = detail
		}
		suite.Cases = append(suite.Cases, c)
	}
	return suite
}
