package brokerconf_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/upgrade/brokerconf"
	"example.com/warren/integration/internal/upgrade/report"
)

func TestOnlySettingsThatStayOnTheNodeGetThrough(t *testing.T) {
	const kept = report.Severity("")
	for line, want := range map[string]report.Severity{
		"consumer_timeout = 60000":                                kept,
		"deprecated_features.permit.global_qos = true":            kept,
		"listeners.tcp = none":                                    report.Note,
		"mqtt.listeners.ssl.default = 8883":                       report.Note,
		"ssl_options.keyfile = /etc/private/key.pem":              report.Note,
		"default_pass = private":                                  report.Note,
		"raft.data_dir = /private":                                report.Note,
		"load_definitions = /private.json":                        report.Note,
		"definitions.https.url = https://private.invalid":         report.Note,
		"log.syslog.host = private.invalid":                       report.Note,
		"management.oauth_provider_url = https://private.invalid": report.Warning,
		"auth_ldap.servers.1 = private.invalid":                   report.Warning,
		"cluster_formation.classic_config.nodes.1 = a@private":    report.Warning,
		"cluster_partition_handling = pause_if_all_down":          report.Warning,
		"heartbeat = $(private)":                                  report.Warning,
		"quorum_queue.anything = /private":                        report.Warning,
		"unheard.of = private":                                    report.Warning,
		"include /etc/private/*.conf":                             report.Warning,
	} {
		conf, err := brokerconf.ParseConf([]byte(line))
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		switch safe, findings := conf.Sanitise(); {
		case want == kept && safe.String() == line+"\n" && len(findings) == 0:
		case len(safe) == 0 && len(findings) == 1 && findings[0].Severity == want && !strings.Contains(fmt.Sprint(findings), "private"):
		default:
			t.Errorf("%s: got %q and %v, want %q", line, safe, findings, want)
		}
	}
}

func TestConfIsReadAsRabbitMQReadsIt(t *testing.T) {
	conf, err := brokerconf.ParseConf([]byte("# note\r\n\r\n  heartbeat=10 # short\r\ndefault_pass = 'a#b'\r\nheartbeat\t=\t20"))
	if want := "heartbeat = 20\ndefault_pass = a#b\n"; err != nil || conf.String() != want {
		t.Errorf("got %q, %v; want %q", conf, err, want)
	}
	if got := conf.Secrets(); !slices.Equal(got, []string{"a#b"}) {
		t.Errorf("secrets: got %q", got)
	}
}

func TestABrokenFileIsRefusedWithItsLineAndNotQuoted(t *testing.T) {
	conf := func(text string) error { _, err := brokerconf.ParseConf([]byte(text)); return err }
	plugins := func(text string) error { _, err := brokerconf.ParsePlugins([]byte(text)); return err }
	flags := func(text string) error { _, err := brokerconf.ParseFlags([]byte(text)); return err }
	for want, err := range map[string]error{
		"line 2: expected key = value":        conf("a = 1\ndefault_pass hunter2"),
		"line 1: this looks like Erlang":      conf("[{rabbit, [{default_pass, <<\"hunter2\">>}]}]."),
		"line 2: expected a list":             plugins("[rabbitmq_shovel,\n\"hunter2\"]."),
		"line 1: the list's brackets":         plugins("[rabbitmq_shovel\n"),
		"line 2: expected a flag's name":      flags("name\tstate\nquorum_queue\thunter2"),
		"line 1: no feature flag is listed":   flags(""),
		"line 2: not a JSON list":             flags("[\n{\"name\": hunter2}]"),
		`entry 1: expected a "name", and a "`: flags(`[{"name": "quorum_queue"}]`),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPluginsThatReachOutAreLeftOutAndListenersAreSilenced(t *testing.T) {
	for _, text := range []string{
		"[rabbitmq_management,rabbitmq_shovel,rabbitmq_mqtt,rabbitmq_peer_discovery_aws].",
		"% ours\r\n[\r\n  rabbitmq_shovel, 'rabbitmq_mqtt', % devices\r\n  rabbitmq_peer_discovery_aws\r\n].\r\n",
		"Listing plugins with pattern \".*\" ...\nrabbitmq_shovel\nrabbitmq_mqtt\nrabbitmq_peer_discovery_aws\n",
	} {
		plugins, err := brokerconf.ParsePlugins([]byte(text))
		safe, quiet, findings := plugins.Sanitise()
		if err != nil || !slices.Equal(safe, []string{"rabbitmq_shovel", "rabbitmq_mqtt"}) || quiet.String() != "mqtt.listeners.tcp = none\n" ||
			len(findings) != 2 || findings[1].Subject != "plugin rabbitmq_peer_discovery_aws" || findings[1].Severity != report.Warning {
			t.Errorf("%q: got %q, %q, %v, %v", text, safe, quiet, findings, err)
		}
	}
}

func TestEveryListingOfFeatureFlagsIsRead(t *testing.T) {
	want := brokerconf.Flags{"khepri_db": false, "rabbitmq_4.0.0": true}
	const bar = "\x1b(0x\x1b(B"
	for _, text := range []string{
		"Listing feature flags ...\nname\tstate\nkhepri_db\tdisabled\nrabbitmq_4.0.0\tenabled\n",
		"\"name\",\"state\"\r\n\"khepri_db\",\"disabled\"\r\n\"rabbitmq_4.0.0\",\"enabled\"\r\n",
		"┌──────┐\n│ name │ stability │ state │\n│ khepri_db │ experimental │ disabled │\n│ rabbitmq_4.0.0 │ stable │ enabled │\n└──────┘\n",
		"\x1b(0lqqwqqk\x1b(B\n" + bar + " \x1b[1mname\x1b[0m " + bar + "\n" + bar + " khepri_db " + bar + " disabled\n" + bar + " rabbitmq_4.0.0 " + bar + " enabled\n",
		`[{"name":"khepri_db","state":"disabled","desc":"enabled"},{"name":"rabbitmq_4.0.0","state":"enabled"}]`,
	} {
		if got, err := brokerconf.ParseFlags([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
