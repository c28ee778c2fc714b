package extras_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	pgserver "example.com/warren/integration/brokertest/postgres"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/shared/message"
)

const tracked = "simple-receive/tracked"

func TestTenThousandSentTwiceToReceiversThatAreKilledLeaveTenThousandRows(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		const total, kills = 10_000, 10
		s, random := newShop(t), rand.New(rand.NewPCG(1, 2))
		var twice []message.Message // side by side, so that the two receivers often get an id together
		for i := range total {
			twice = append(twice, order(fmt.Sprint(i)), order(fmt.Sprint(i)))
		}
		settings := program.Settings{"REGISTRY_URL": address}
		receivers := []*program.Process{s.Serve(t, tracked, settings), s.Serve(t, tracked, settings)}
		store := openSQL(t, address)
		awaitRows := func(n int) {
			s.await(fmt.Sprint(n, " rows"), func() bool {
				for _, p := range receivers {
					if p.Exited() {
						t.Fatal(p.Explain(errors.New("it ended by itself")))
					}
				}
				return count(t, store, "count(*) FROM tracked_orders") >= n
			})
		}

		// Each kill has a share of the messages to itself, so that all of them land under load.
		const share = total / kills
		for kill := range kills {
			s.publish(twice[2*share*kill : 2*share*(kill+1)]...)
			awaitRows(share*kill + random.IntN(share/2))
			victim := random.IntN(2)
			receivers[victim].Kill()
			receivers[victim] = s.Start(t, tracked, settings)
		}
		awaitRows(total)
		must(t, s.bare.AwaitDepth(s.ctx, "orders", 0))
		for _, p := range receivers {
			must(t, p.AwaitReady(s.ctx))
			must(t, p.Stop(s.ctx))
		}

		for _, what := range []string{
			"count(*) FROM tracked_orders", "count(DISTINCT message_id) FROM tracked_orders",
			"count(*) FROM warren_registry WHERE state = 'completed'",
		} {
			if n := count(t, store, what); n != total {
				t.Errorf("%s is %d", what, n)
			}
		}
		s.expectIn("orders.parked")
	})
}

func TestTrackedSaysWhatBecameOfAMessage(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		s := newShop(t)
		settings := program.Settings{"REGISTRY_URL": address}
		receiver := s.Serve(t, tracked, settings.With(program.Settings{"RETRY_DELAYS": "1ms", "POLL_INTERVAL": "5ms", "POLL_BATCH": "2"}))
		nameless := amqp.Publishing{Type: "order.cancelled", Body: []byte(`{"order":"A-1"}`)}
		must(t, s.bare.Publish(s.ctx, "", "orders", nameless, nameless))
		s.publish(order("good"), order("good"),
			message.Message{ID: "bad", Type: "order.placed", Body: []byte(`{"quantity":0}`)}, message.Message{ID: "odd", Type: "order.lost"})
		must(t, s.bare.AwaitDepth(s.ctx, "orders.parked", 2))
		s.awaitConsumers(0) // it polls
		must(t, receiver.Stop(s.ctx))
		if lines, rows := receiver.Lines(), count(t, openSQL(t, address), "count(*) FROM tracked_orders"); len(lines) != 3 || rows != 3 {
			t.Errorf("%d rows and the lines %+v, want three of each", rows, lines)
		}

		for id, state := range map[string]string{"good": "completed", "bad": "error", "odd": "unable-to-dispatch"} {
			status := s.Start(t, tracked, settings, "status", id)
			must(t, status.Wait(s.ctx, 0))
			if got, want := status.Lines()[0].Text, fmt.Sprintf(`{"id":%q,"state":%q}`, id, state); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		must(t, s.Start(t, tracked, settings, "status", "never sent").Wait(s.ctx, 1))
		must(t, s.Start(t, tracked, settings, "status").Wait(s.ctx, 2))
	})
}

func TestTrackedSitsOutADatabaseOutage(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	testenv.Postgres(t) // skips on a machine that has none
	server, err := pgserver.Start(s.ctx)
	must(t, err)
	defer server.Close()
	address, err := server.NewDatabase(s.ctx)
	must(t, err)
	receiver := s.Serve(t, tracked, program.Settings{"REGISTRY_URL": address, "HTTP_ADDR": "127.0.0.1:0"})
	site := "http://" + regexp.MustCompile(`addr=(\S+)`).FindStringSubmatch(receiver.Log())[1]
	awaitAnswer := func(path string, status int, text string) {
		s.await(fmt.Sprint(path, " to answer ", status), func() bool {
			response, err := http.Get(site + path)
			must(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			return err == nil && response.StatusCode == status && strings.Contains(string(body), text)
		})
	}
	awaitAnswer("/readyz", http.StatusOK, "ok")

	must(t, server.Stop(s.ctx))
	ids := s.stock(20)
	awaitAnswer("/readyz", http.StatusServiceUnavailable, "the health check fails")
	awaitAnswer("/healthz", http.StatusOK, "ok")
	s.awaitConsumers(0)
	must(t, s.bare.AwaitDepth(s.ctx, "orders", len(ids)))

	must(t, server.Start(s.ctx))
	awaitAnswer("/readyz", http.StatusOK, "ok")
	lines, err := receiver.AwaitLines(s.ctx, len(ids))
	must(t, err)
	for _, line := range lines {
		if line.Attempt != 1 {
			t.Errorf("the outage cost an attempt: %s", line.Text)
		}
	}
}

func TestNoPasswordInREGISTRYURLIsShown(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	for url, status := range map[string]int{
		"postgres://nobody:hunter2@HOST/db":              1,
		"postgres://nobody@HOST/db?password=hunter2":     1,
		"postgres://nobody:hunter2@HOST/db?sslmode=oops": 2,
		"postgres://nobody:a%hunter2@HOST/db":            2,
		"postgres://nobody:a@hunter2@HOST/db":            2,
		"postgres://nobody:1/hunter2@HOST/db":            2,
		"postgres://nobody:1?hunter2@HOST/db":            2,
		"postgres:/nobody:hunter2@HOST/db":               2,
		"mysql://nobody:hunter2@HOST/db":                 2,
		"nobody:hunter2@HOST/db":                         2,
		"user=nobody password=hunter2":                   2,
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			settings := program.Settings{"REGISTRY_URL": strings.Replace(url, "HOST", server.Addr(), 1)}
			command := program.Command{Name: tracked, Args: []string{"status", "a"}, Settings: settings, Dir: t.TempDir()}
			p, err := testenv.Programs().Run(testenv.Context(t), command, "")
			must(t, err)
			if log := p.Log(); p.ExitStatus() != status || strings.Contains(log, "hunter2") || !strings.Contains(log, "REGISTRY_URL") {
				t.Errorf("%s: exit status %d, want %d, after: %s", url, p.ExitStatus(), status, log)
			}
		})
	}
}
