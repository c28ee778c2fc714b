package rabbit

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestConfigGivesEachNodeItsLogin(t *testing.T) {
	for _, test := range []struct {
		config Config
		want   string
	}{
		{Config{}, "guest guest localhost:5672 /;"},
		{Config{URL: " amqp://a:p,w@one/v , amqps://two/%2F,"}, "a p,w one:5672 v;guest guest two:5671 /;"},
		{Config{URL: "amqp://a:b@one/v", Host: "::1", Port: 1, User: "u", Password: "a?b#c d", Vhost: "x/y"}, "u a?b#c d [::1]:1 x/y;"},
	} {
		nodes, err := test.config.nodes()
		got := ""
		for _, n := range nodes {
			got += fmt.Sprintf("%s %s %s %s;", n.uri.Username, n.uri.Password, n, n.uri.Vhost)
		}
		if got != test.want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
}

func TestABadURLIsExplained(t *testing.T) {
	for url, says := range map[string]string{
		"localhost:5672":            "amqp://",
		"amqp://u:123?b#c@host/":    "AMQP_PASSWORD",
		"amqp://u:p@ss/word@host/":  "AMQP_PASSWORD",
		"amqp://one,two":            "whole URL",
		"amqp://host:99999":         "port",
		"amqp://host?cacertfile=ca": "amqps://",
	} {
		if err := (Config{URL: url}).Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

// However a password is written into a URL, it is never shown; escaped, it always works.
func FuzzPasswordInURL(f *testing.F) {
	for _, seed := range []string{"", "a?b#c", "1/", "@", "@x/", "%zz", " ", ",", ",amqp://", "\n", "[", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		password := "SECRET" + middle + "SECRET"
		raw := Config{URL: "amqp://user:" + password + "@host/"}
		if shown := fmt.Sprint(raw, raw.Validate()); strings.Contains(shown, "SECRET") {
			t.Errorf("shown: %s", shown)
		}
		nodes, err := Config{URL: "amqp://" + url.UserPassword("user", password).String() + "@host/"}.nodes()
		if err != nil || len(nodes) != 1 || nodes[0].uri.Password != password {
			t.Errorf("got %v, %v", nodes, err)
		}
	})
}

func TestRetryQueuesAreNamedForTheirDelay(t *testing.T) {
	for _, delay := range []string{"200ms", "1.5s", "10s", "1m", "1m30s", "10m", "1h", "1h10m", "1h0m5s"} {
		d, _ := time.ParseDuration(delay)
		want := "q.retry." + strings.Replace(delay, "h0m", "h", 1)
		if got := (Queue{Name: "q"}).retry(d).Name; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
