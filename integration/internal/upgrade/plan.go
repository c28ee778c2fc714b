// Package upgrade rehearses a RabbitMQ upgrade on the user's own definitions and settings.
//
// Prepare reads and sanitises the user's files, and starts nothing. Rehearse then studies the old
// version and a fresh target, and upgrades the old cluster in place under traffic.
package upgrade

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/warren/integration/internal/upgrade/brokerconf"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/hops"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
)

// largestFile is some 200,000 queues, far more than one machine can rehearse.
const largestFile = 64_000_000

// Request says what to rehearse. The last four fields are paths, and may be empty.
type Request struct {
	From, To string
	Nodes    int

	Definitions, Config, Plugins, FeatureFlags string
}

// Plan is a request whose path is supported and whose files are readable.
type Plan struct {
	request  Request
	path     []string
	original definitions.Set // only ever corrected and written back; no broker sees it
	set      definitions.Set
	plugins  brokerconf.Plugins // all that the user named
	flags    brokerconf.Flags
	setup    site.Setup
	findings []report.Finding // about what was left out or replaced
	redact   func(string) string
}

// Prepare checks a request. Any error is the user's to mend, and names the file and line.
func Prepare(request Request) (*Plan, error) {
	p := &Plan{request: request}
	var err error
	if request.Nodes != 1 && request.Nodes != 3 {
		return nil, fmt.Errorf("a rehearsal has 1 node or 3, not %d", request.Nodes)
	}
	if p.path, err = hops.Plan(request.From, request.To); err != nil {
		return nil, err
	}
	if p.original, err = read(request.Definitions, definitions.Parse); err != nil {
		return nil, err
	}
	conf, err := read(request.Config, brokerconf.ParseConf)
	if err != nil {
		return nil, err
	}
	if p.plugins, err = read(request.Plugins, brokerconf.ParsePlugins); err != nil {
		return nil, err
	}
	if p.flags, err = read(request.FeatureFlags, brokerconf.ParseFlags); err != nil {
		return nil, err
	}
	if err := hops.CheckFlags(p.path, p.flags); err != nil {
		return nil, err
	}
	p.sanitise(conf)
	return p, nil
}

// sanitise is the only way by which anything from the user's files gets to a broker.
func (p *Plan) sanitise(conf brokerconf.Conf) {
	var ofSet, ofConf, ofPlugins []report.Finding
	p.set, ofSet = p.original.Sanitise()
	p.setup.Conf, ofConf = conf.Sanitise()
	plugins := slices.Compact(slices.Sorted(slices.Values(append(p.set.Plugins(), p.plugins...))))
	p.setup.Plugins, p.setup.Quiet, ofPlugins = brokerconf.Plugins(plugins).Sanitise()
	p.findings = slices.Concat(ofSet, ofConf, ofPlugins, p.delayedMessages())
	p.redact = report.Redactor(append(p.original.Secrets(), conf.Secrets()...))
}

var lineEnd = regexp.MustCompile(`\r\n?`)

// read parses a file, or returns nothing if there is no path.
func read[T any](path string, parse func([]byte) (T, error)) (parsed T, err error) {
	if path == "" {
		return parsed, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return parsed, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), largestFile+1))
	if err == nil {
		err = checkText(text)
	}
	if err == nil {
		parsed, err = parse(lineEnd.ReplaceAll(text, []byte("\n")))
	}
	if err != nil {
		return parsed, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

func checkText(text []byte) error {
	if len(text) > largestFile {
		return fmt.Errorf("larger than %d MB: rehearse one vhost at a time", largestFile/1_000_000)
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return fmt.Errorf("line %d: not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return nil
}

// unknowns lists what the rehearsal was not told, and what no rehearsal can see.
func (p *Plan) unknowns(hasCommand bool) []string {
	var unknowns []string
	for _, u := range []struct {
		applies bool
		text    string
	}{
		{p.request.Definitions == "", "Your queues, exchanges and policies: no --definitions were given."},
		{p.request.FeatureFlags == "", "Your feature flags: no --feature-flags were given, so every stable one was enabled from the start."},
		{p.request.Config == "", "Your settings: no --config was given, so the defaults were used."},
		{p.request.Plugins == "", "Your plugins: no --plugins were given, so only those that the definitions need were enabled."},
		{p.request.Nodes == 1, "How a cluster of mixed versions behaves: there was one node. Use --nodes 3."},
		{!hasCommand, "Whether your own applications work: no command was given after --."},
		{true, "Whether your clients nack or reject, how large their messages are, and what they declare that is not in the export."},
		{true, "Which paths are supported: that is taken from RabbitMQ's release notes, and cannot be observed."},
	} {
		if u.applies {
			unknowns = append(unknowns, u.text)
		}
	}
	return unknowns
}
