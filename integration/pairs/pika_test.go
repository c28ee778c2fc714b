package pairs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

// python is the interpreter for which Debian's python3-pika is installed.
const python = "/usr/bin/python3"

var findPika = sync.OnceValue(func() error { return exec.Command(python, "-c", "import pika").Run() })

// side is a program and its arguments.
type side []string

func pika(t *testing.T, role string) side {
	t.Helper()
	if err := findPika(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs python3-pika for %s: %v", python, err)
		}
		t.Skipf("python3-pika is absent for %s, so no foreign client is tested", python)
	}
	script, err := filepath.Abs("testdata/peer.py")
	testenv.Must(t, err)
	return side{python, script, role}
}

func (s side) serve(t *testing.T, vhost *testenv.Vhost) *program.Process {
	t.Helper()
	return vhost.Serve(t, s[0], nil, s[1:]...)
}

// send returns the sender's output by id.
func (s side) send(t *testing.T, vhost *testenv.Vhost, status int, inputs []program.Input) map[string]program.Line {
	t.Helper()
	sender := vhost.Start(t, s[0], nil, s[1:]...)
	testenv.Must(t, sender.Send(inputs...))
	sender.CloseInput()
	testenv.Must(t, sender.Wait(testenv.Context(t), status))
	return byID(sender.Lines())
}

func byID(lines []program.Line) map[string]program.Line {
	found := map[string]program.Line{}
	for _, line := range lines {
		found[line.ID] = line
	}
	return found
}

func TestPikaTakesEachSideOfOneWayPatterns(t *testing.T) {
	t.Parallel()
	for name, pair := range map[string]struct {
		sender, receiver side
		scheduled        bool
	}{
		"pika sends":      {sender: pika(t, "send"), receiver: side{program.SimpleReceive}},
		"pika receives":   {sender: side{program.SimpleSend, "-"}, receiver: pika(t, "receive")},
		"pika publishes":  {sender: pika(t, "publish"), receiver: side{program.Subscriber}},
		"pika subscribes": {sender: side{program.Publisher, "-"}, receiver: pika(t, "subscribe")},
		"pika schedules":  {sender: pika(t, "schedule"), receiver: pika(t, "receive"), scheduled: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			vhost := testenv.NewVhost(t)
			if pair.scheduled {
				vhost.Serve(t, program.Scheduler, nil)
			}
			receiver := pair.receiver.serve(t, vhost)
			inputs := []program.Input{program.Order("placed"), program.Cancellation("cancelled"), program.Order("größe-茶")}
			confirmed := pair.sender.send(t, vhost, 0, inputs)
			lines, err := receiver.AwaitLines(testenv.Context(t), len(inputs))
			testenv.Must(t, err)
			for _, want := range inputs {
				if got := byID(lines)[want.ID]; confirmed[want.ID].Type != want.Type || got.Type != want.Type || got.Body != want.Body {
					t.Errorf("%+v was confirmed as %q and arrived as %q", want, confirmed[want.ID].Text, got.Text)
				}
			}
		})
	}
}

func TestPikaTakesEachSideOfRPC(t *testing.T) {
	t.Parallel()
	for name, pair := range map[string]struct {
		client, server side
		status         int
	}{
		"pika calls":  {client: pika(t, "call"), server: side{program.RPCServer}},
		"pika serves": {client: side{program.RPCClient, "-"}, server: pika(t, "serve"), status: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			vhost := testenv.NewVhost(t)
			pair.server.serve(t, vhost)
			var requests []program.Input
			for quantity := range 10 {
				requests = append(requests, program.Quote(strconv.Itoa(quantity), "tea", quantity))
			}
			answers := pair.client.send(t, vhost, pair.status, requests)
			if failure := answers["0"].Error; failure.Code == "" || failure.Code == "timeout" || failure.Message == "" {
				t.Errorf("a quantity of 0 was answered %q, want the server's error", answers["0"].Text)
			}
			price := answers["1"].Body.TotalCents
			for _, request := range requests[1:] {
				if got := answers[request.ID]; got.Type != "quote.offered" || price == 0 || got.Body.TotalCents != price*request.Body.Quantity {
					t.Errorf("a quantity of %s at %d cents was answered %q", request.ID, price, got.Text)
				}
			}
		})
	}
}
