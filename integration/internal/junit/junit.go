// Package junit writes results in the XML form that CI servers display.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"
)

// Suite is a named group of cases.
type Suite struct {
	Name  string
	Cases []Case
}

// Case is one result. It passed unless one of Failure, Error and Skipped is set.
type Case struct {
	Name    string
	Time    time.Duration
	Failure string // what was wrong; the first line is the summary
	Error   string // why it could not run
	Skipped string // why it was left out
	Output  string // anything else worth reading
}

type counts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

func (n *counts) add(c xmlCase) {
	n.Tests++
	switch {
	case c.Failure != nil:
		n.Failures++
	case c.Error != nil:
		n.Errors++
	case c.Skipped != nil:
		n.Skipped++
	}
}

type xmlSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	counts
	Suites []xmlSuite `xml:"testsuite"`
}

type xmlSuite struct {
	Name string `xml:"name,attr"`
	counts
	Cases []xmlCase `xml:"testcase"`
}

type xmlCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *xmlNote `xml:"failure"`
	Error   *xmlNote `xml:"error"`
	Skipped *xmlNote `xml:"skipped"`
	Output  string   `xml:"system-out,omitempty"`
}

type xmlNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func note(text string) *xmlNote {
	if text == "" {
		return nil
	}
	summary, _, _ := strings.Cut(text, "\n")
	return &xmlNote{Message: summary, Text: text}
}

// Write writes one document. All text is escaped, and characters that XML forbids become U+FFFD.
func Write(w io.Writer, suites ...Suite) error {
	var document xmlSuites
	for _, suite := range suites {
		out := xmlSuite{Name: suite.Name}
		for _, c := range suite.Cases {
			result := xmlCase{
				Name: c.Name, Class: suite.Name, Time: fmt.Sprintf("%.3f", c.Time.Seconds()),
				Failure: note(c.Failure), Error: note(c.Error), Skipped: note(c.Skipped), Output: c.Output,
			}
			out.Cases = append(out.Cases, result)
			out.add(result)
			document.add(result)
		}
		document.Suites = append(document.Suites, out)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	if err != nil {
		return fmt.Errorf("writing JUnit XML: %w", err)
	}
	return nil
}
