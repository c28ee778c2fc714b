package scheduling

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

func TestASoonerScheduleComesBeforeAnEarlierCommand(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.replica(nil)
		s.add(in("10m", "slow"))
		s.add(in("1s", "quick"))
		equal(t, "what fired", ids(s.take(inbox, 1)), []string{"quick"})
		equal(t, "what is pending", program.IDs(s.run(0, "list").Lines()), []string{"slow"})
	})
}

func TestBadDestinationsDelayNoOther(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.declare("full", amqp.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
		s.replica(program.Settings{"RETRY_DELAYS": "1h"})
		var inputs []program.Input
		for i := range 1500 {
			bad := in("0s", fmt.Sprint("bad", i))
			bad.Exchange, bad.To = []string{"missing", "", ""}[i%3], []string{"any", "missing", "full"}[i%3]
			inputs = append(inputs, bad)
		}
		s.add(append(inputs, in("0s", "good"))...)
		equal(t, "what fired", ids(s.take(inbox, 1)), []string{"good"})
		must(t, wait.For(s.ctx, "each bad one to await its retry", func() (bool, error) {
			failed := 0
			for _, line := range s.run(0, "list").Lines() {
				failed += strings.Count(line.Text, `"failures":1`)
			}
			return failed == len(inputs), nil
		}))
	})
}

func TestAMessageThatStaysUnroutableIsParkedAndCanBeReplayed(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		replica := s.replica(program.Settings{"RETRY_DELAYS": "10ms,10ms", "HTTP_ADDR": "127.0.0.1:0"})
		lost := in("0s", "stray")
		lost.To = "later"
		s.add(lost, in("1h", "pending"))
		kept := s.take(parked, 1)[0]
		if reason, _ := kept.Headers["parked-reason"].(string); kept.MessageId != "stray" || !strings.Contains(reason, "unroutable") {
			t.Errorf("parked %s with the reason %q", kept.MessageId, reason)
		}
		equal(t, "attempts", kept.Headers["attempt"], any(int32(3)))

		s.declare("later", nil)
		must(t, s.conn.Publish(s.ctx, "", commands, amqp.Publishing{MessageId: kept.MessageId, Headers: kept.Headers, Body: kept.Body}))
		equal(t, "what the replay fired", ids(s.take("later", 1)), []string{"stray"})

		for _, line := range []string{
			"scheduler_pending 1", "scheduler_overdue 0", "scheduler_fired_total 1", "scheduler_lateness_seconds_count 1",
			`scheduler_parked_total{reason="undeliverable"} 1`,
		} {
			must(t, wait.For(s.ctx, line, func() (bool, error) {
				page, err := scrape(replica)
				return strings.Contains(page, "\n"+line+"\n"), err
			}))
		}
	})
}

var httpAddr = regexp.MustCompile(`addr=(127\.0\.0\.1:\d+)`)

// scrape returns the metrics of a replica that has an HTTP_ADDR.
func scrape(replica *program.Process) (string, error) {
	response, err := http.Get("http://" + httpAddr.FindStringSubmatch(replica.Log())[1] + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
