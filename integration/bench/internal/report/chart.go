package report

import (
	_ "embed"
	"html/template"
	"math"
	"slices"
	"strings"

	"example.com/warren/integration/bench/internal/measure"
)

//go:embed chart.svg.tmpl
var chartText string

var chartTemplate = template.Must(template.New("chart").Parse(chartText))

// The chart's layout, in pixels.
const (
	top, margin          = 84, 20
	panelWidth, barWidth = 470, 260
	panelHeading, line   = 58, 21
	factLine             = 16
)

// These can be told apart with any kind of colour vision.
var colours = map[measure.Role]string{measure.Warren: "#0072b2", measure.Peer: "#e69f00", measure.Bare: "#a6adb5"}

type chart struct {
	Height  int
	Colours map[measure.Role]string
	Panels  []panel
	Facts   []placedFact
}

type placedFact struct {
	Fact
	Y int
}

type panel struct {
	X, Y        int
	Title, Unit string
	Bars        []bar
}

type bar struct {
	Y                   int
	Name, Label, Colour string
	Median, Min, Max    float64
}

// Chart returns an SVG with a panel of bars for each table, in two columns. It needs no other file, and has its own
// background so that it reads on a dark page.
func (r Report) Chart() (string, error) {
	c := chart{Height: top, Colours: colours}
	for _, table := range r.Tables {
		if p := newPanel(table); len(p.Bars) > 0 {
			c.Panels = append(c.Panels, p)
		}
	}
	for pair := range slices.Chunk(c.Panels, 2) {
		bars := 0
		for i := range pair {
			pair[i].X, pair[i].Y = margin+i*panelWidth, c.Height
			bars = max(bars, len(pair[i].Bars))
		}
		c.Height += panelHeading + bars*line
	}
	for _, fact := range r.Facts {
		c.Facts = append(c.Facts, placedFact{fact, c.Height})
		c.Height += factLine
	}
	var svg strings.Builder
	err := chartTemplate.Execute(&svg, c)
	return svg.String(), err
}

func newPanel(table measure.Table) panel {
	metrics := table.Row.Charted
	if len(metrics) == 0 {
		metrics = []measure.Metric{measure.Rate}
	}
	p := panel{Title: title(table), Unit: metrics[0].Unit + "; shorter is better"}
	if metrics[0].HigherIsBetter {
		p.Unit = metrics[0].Unit + "; longer is better"
	}
	var longest float64
	for _, metric := range metrics {
		for _, result := range table.Results {
			if len(result.Samples) == 0 {
				continue
			}
			s := metric.Over(result.Samples)
			b := bar{len(p.Bars) * line, result.Name, figure(s.Median), colours[result.Role], s.Median, s.Min, s.Max}
			if len(metrics) > 1 {
				b.Name += " " + metric.Name
			}
			p.Bars, longest = append(p.Bars, b), max(longest, s.Max)
		}
	}
	for i := range p.Bars {
		for _, length := range []*float64{&p.Bars[i].Median, &p.Bars[i].Min, &p.Bars[i].Max} {
			*length = math.Round(*length/longest*barWidth*10) / 10
		}
	}
	return p
}
