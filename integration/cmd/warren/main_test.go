package main

import (
	"os"
	"strings"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

// warren is this command's name in the catalog, which builds it beside the programs.
const warren = "integration/cmd/warren"

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

// startWarren starts the command in an empty folder, with the caller's means of starting a broker.
func startWarren(t *testing.T, args ...string) *program.Process {
	t.Helper()
	settings := program.Settings{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		for _, prefix := range []string{"DOCKER_", "TESTCONTAINERS_", "BROKER_RUNTIME", "RABBITMQ_IMAGE", "RABBITMQ_VERSION", "XDG_", "CONDA", "MAMBA"} {
			if strings.HasPrefix(name, prefix) {
				settings[name] = value
			}
		}
	}
	p, err := testenv.Programs().Start(t.Context(), program.Command{Name: warren, Args: args, Settings: settings, Dir: t.TempDir()})
	testenv.Must(t, err)
	t.Cleanup(p.Kill)
	return p
}

// exits waits for the given exit status, and returns all that was printed.
func exits(t *testing.T, p *program.Process, status int) string {
	t.Helper()
	err := p.Wait(testenv.Context(t), status)
	if err != nil {
		t.Fatalf("%v\n%s", err, printed(p))
	}
	return printed(p)
}

func printed(p *program.Process) string {
	var text strings.Builder
	for _, line := range p.Lines() {
		text.WriteString(line.Text + "\n")
	}
	return text.String() + p.Log()
}

func mentions(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func TestUsage(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{nil, 0, "parked replay"},
		{[]string{"--version"}, 0, "warren dev"},
		{[]string{"parked", "list", "--help"}, 0, "AMQP_URL"},
		{[]string{"dmeo"}, exitUsage, `"demo"`},
		{[]string{"broker", "--port", "99999"}, exitUsage, "--port"},
		{[]string{"broker", "--version", "latest"}, exitUsage, "latest"},
		{[]string{"check"}, exitUsage, "--version V... or --url URL"},
		{[]string{"check", "--version", "4.2", "--url", "amqp://"}, exitUsage, "either"},
		{[]string{"check", "--version", "4.2", "four"}, exitUsage, "four"},
		{[]string{"check", "--version", "4.2", "--only", "nonsense"}, exitUsage, "nonsense"},
		{[]string{"check", "--version", "4.2", "--junit", "."}, exitUsage, "writing the report"},
	} {
		mentions(t, exits(t, startWarren(t, c.args...), c.status), c.says)
	}
}
