package learning

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/warren/integration/internal/markdown"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

// startingPoint is what a pattern's project should be like.
type startingPoint struct {
	pattern  string
	services []string // the last holds the handlers
	client   string
	samples  int      // how many lines a bare run of the client leads to
	without  []string // packages that it has no use for
}

// project is a folder that `make new` wrote.
type project struct {
	startingPoint
	dir string
}

// TestNewProjects does what a generated README says, and holds the result against what it shows.
func TestNewProjects(t *testing.T) {
	t.Parallel()
	for _, want := range []startingPoint{
		{"work-queue", []string{"simple-receive"}, "simple-send", 5, []string{"rpc", "schedule", "store"}},
		{"pubsub", []string{"pubsub-subscriber"}, "pubsub-publisher", 5, []string{"rpc", "schedule", "store"}},
		{"rpc", []string{"rpc-server"}, "rpc-client", 3, []string{"schedule", "store"}},
		{"scheduler", []string{"scheduler", "simple-receive"}, "remind", 1, []string{"extras"}},
	} {
		t.Run(want.pattern, func(t *testing.T) {
			t.Parallel()
			p := project{want, filepath.Join(t.TempDir(), "my shop")}
			run(t, "../..", "make", "new", "PATTERN="+p.pattern, "DIR="+p.dir, "MODULE=example.org/acme/shop")
			p.standsAlone(t)
			newType := p.addType(t)
			run(t, p.dir, "env", "GOWORK=off", "go", "build", "-ldflags=-w", "-o", "bin/", "./cmd/...")
			tests := run(t, p.dir, "env", "GOWORK=off", "go", "test", "-vet=off", "./cmd/...")
			if !regexp.MustCompile(`(?m)^ok\s+\S+/cmd/` + p.worker()).MatchString(tests) {
				t.Errorf("%s came without its test:\n%s", p.worker(), tests)
			}
			p.handlesMessages(t, newType)
		})
	}
}

// run runs a tool, which must succeed, and returns all that it printed.
func run(t *testing.T, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func (p project) worker() string { return p.services[len(p.services)-1] }

func (p project) bin(name string) string { return filepath.Join(p.dir, "bin", name) }

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	testenv.Must(t, err)
	return string(content)
}

func (p project) standsAlone(t *testing.T) {
	run(t, p.dir, "env", "GOWORK=off", "go", "mod", "tidy", "-diff")
	if mod := read(t, p.dir, "go.mod"); strings.Contains(mod, "warren") || strings.Contains(mod, "testcontainers") {
		t.Errorf("go.mod leans on the checkout:\n%s", mod)
	}
	for _, name := range p.without {
		if _, err := os.Stat(filepath.Join(p.dir, "internal", name)); err == nil {
			t.Errorf("it has internal/%s, and no use for it", name)
		}
	}
	var compose struct {
		Services map[string]struct{ Command, Entrypoint []string }
	}
	testenv.Must(t, yaml.Unmarshal([]byte(read(t, p.dir, "compose.yaml")), &compose))
	for _, name := range append([]string{p.client}, p.services...) {
		if s := compose.Services[name]; !slices.Equal(append(s.Entrypoint, s.Command...), []string{name}) {
			t.Errorf("compose.yaml runs %+v for %s", s, name)
		}
	}
}

// example is the README's message of a new type.
type example struct {
	sender      string
	args        []string
	input, want string
}

// addType makes the README's two edits.
func (p project) addType(t *testing.T) example {
	const heading = "Add a message type"
	readme, err := markdown.Read(filepath.Join(p.dir, "README.md"))
	testenv.Must(t, err)
	code := readme.Code(heading, "go")
	// The README says "add a handler above `LINE`".
	line := regexp.MustCompile("above `(.+)`").FindStringSubmatch(read(t, p.dir, "README.md"))[1]
	types, handlers := "internal/sample/sample.go", "cmd/"+p.worker()+"/main.go"
	for name, edited := range map[string]string{
		types:    read(t, p.dir, types) + "\n" + code[0],
		handlers: strings.Replace(read(t, p.dir, handlers), "\t"+line, code[1]+"\t"+line, 1),
	} {
		testenv.Must(t, os.WriteFile(filepath.Join(p.dir, name), []byte(edited), 0o666))
	}
	send := regexp.MustCompile(`echo '(.*)' \| go run \./cmd/(\S+) (.*)`).FindStringSubmatch(readme.Code(heading, "sh")[0])
	return example{send[2], strings.Fields(send[3]), send[1], strings.TrimSpace(readme.Code(heading, "json")[0])}
}

func (p project) handlesMessages(t *testing.T, newType example) {
	vhost, ctx := testenv.NewVhost(t), testenv.Context(t)
	var running []*program.Process
	for i, container := range p.deployed(t) {
		running = append(running, container.serve(t, vhost, p.bin(p.services[i])))
	}
	client := vhost.Start(t, p.bin(p.client), nil)
	testenv.Must(t, client.Wait(ctx, 0))
	sender := typeInto(t, vhost.Start(t, p.bin(newType.sender), nil, newType.args...), newType.input, 0)

	printed := running[len(running)-1].Lines
	if p.pattern == "rpc" {
		printed = func() []program.Line { return append(client.Lines(), sender.Lines()...) }
	}
	testenv.Must(t, wait.For(ctx, "the samples and the new type", func() (bool, error) { return len(printed()) > p.samples, nil }))
	if !slices.ContainsFunc(printed(), func(line program.Line) bool { return line.Text == newType.want }) {
		t.Errorf("printed %+v, and the README shows %s", printed(), newType.want)
	}
	for _, service := range running {
		testenv.Must(t, service.Stop(ctx))
	}
}
