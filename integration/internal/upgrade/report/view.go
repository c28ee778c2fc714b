package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// shownCases is how many subjects of a group are shown before the rest are folded away.
const shownCases = 5

// view is a concluded report as the templates want it.
type view struct {
	*Report
	Route    string
	Setting  string
	Tally    string
	Groups   []group
	Timeline timeline
}

// group is a run of findings that differ only in their subject and evidence.
type group struct {
	Finding
	Shown, Folded []Finding
}

func (r *Report) view() view {
	took := (time.Duration(r.DurationMS) * time.Millisecond).Round(time.Second)
	return view{
		Report:  r,
		Route:   strings.Join(r.Path, " → "),
		Setting: fmt.Sprintf("%s, rehearsed in %s on %s", Count(r.Nodes, "node"), took, r.Started.Format(time.DateOnly)),
		Tally: fmt.Sprintf("%s, %s, %s",
			Count(r.count(Blocker), "blocker"), Count(r.count(Warning), "warning"), Count(r.count(Note), "note")),
		Groups:   r.groups(),
		Timeline: r.timeline(),
	}
}

func (r *Report) groups() []group {
	var groups []group
	for _, f := range r.Findings {
		if kind := f.About("", ""); len(groups) == 0 || groups[len(groups)-1].Finding != kind {
			groups = append(groups, group{Finding: kind})
		}
		if g := &groups[len(groups)-1]; len(g.Shown) < shownCases {
			g.Shown = append(g.Shown, f)
		} else {
			g.Folded = append(g.Folded, f)
		}
	}
	return groups
}

// Count writes a number with its noun: "1 queue", "2 queues".
func Count(n int, noun string) string {
	if stem, y := strings.CutSuffix(noun, "y"); n != 1 && y {
		noun = stem + "ies"
	} else if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List joins the first few names and counts the rest.
func List(names []string) string {
	if len(names) <= shownCases {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shownCases], ", "), len(names)-shownCases)
}

// Printable spells out line breaks, terminal escapes and other invisible characters,
// with which a name could otherwise forge a line of the report.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

var markdownEscapes = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", `\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`,
	"[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`, "://", `\://`, "www.", `www\.`)

func markdownText(text string) string { return markdownEscapes.Replace(Printable(text)) }

func seconds(ms int64) string { return fmt.Sprintf("%.1f s", float64(ms)/1000) }
