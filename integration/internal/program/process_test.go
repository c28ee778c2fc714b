package program_test

import (
	"runtime"
	"strings"
	"testing"

	"example.com/warren/integration/internal/program"
)

func shell(t *testing.T, script string, settings program.Settings) *program.Process {
	t.Helper()
	p, err := new(program.Catalog).Start(t.Context(), program.Command{Name: "/bin/sh", Args: []string{"-c", script}, Settings: settings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func TestAProgramInheritsNoneOfTheCallersSettings(t *testing.T) {
	for _, name := range []string{"AMQP_URL", "RABBITMQ_NODENAME", "QUEUE", "STORE_URL"} {
		t.Setenv(name, "production")
	}
	lines, err := shell(t, `echo "$AMQP_URL$RABBITMQ_NODENAME$QUEUE$STORE_URL$GROUP"`, program.Settings{"GROUP": "mine"}).AwaitLines(t.Context(), 1)
	if err != nil || lines[0].Text != "mine" {
		t.Fatalf("got %v, %v; want only the setting that was given", lines, err)
	}
}

func TestLongLinesComeBackWholeAndAnUnfinishedOneIsDropped(t *testing.T) {
	p := shell(t, `echo level=INFO msg=ready >&2; cat; printf '{"id":"cut"}'`, nil)
	if err := p.AwaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	if runtime.GOOS == "linux" {
		if peak, err := p.PeakMemory(); err != nil || peak < 10<<10 || peak > 100<<20 {
			t.Errorf("peak memory of a shell = %d, %v", peak, err)
		}
	}
	order := program.Order("long")
	order.Body.Item = strings.Repeat("tea", 100_000)
	if err := p.Send(order); err != nil {
		t.Fatal(err)
	}
	p.CloseInput()
	if err := p.Wait(t.Context(), 0); err != nil {
		t.Fatal(err)
	}
	if lines := p.Lines(); len(lines) != 1 || lines[0].Body != order.Body {
		t.Errorf("got %v, want the long line alone and intact", program.IDs(lines))
	}
}

func TestWaitingOnAProgramThatEndedFailsWithItsLog(t *testing.T) {
	p := shell(t, `echo wrong password >&2; exit 3`, nil)
	for _, err := range []error{p.AwaitReady(t.Context()), p.Wait(t.Context(), 0)} {
		if err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "wrong password") {
			t.Errorf("got %v, want the exit status and the log", err)
		}
	}
}

func TestMissingProgramsAreNamedWithTheRemedy(t *testing.T) {
	_, err := program.Installed()
	if err == nil || !strings.Contains(err.Error(), "simple-send") || !strings.Contains(err.Error(), "make build") {
		t.Errorf("got %v", err)
	}
}
