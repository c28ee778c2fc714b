package definitions_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/upgrade/definitions"
)

func parse(t *testing.T, text string) definitions.Set {
	t.Helper()
	set, err := definitions.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func subjects(set definitions.Set) string {
	var names []string
	for _, o := range set.Objects {
		names = append(names, o.ID().String())
	}
	return strings.Join(names, "; ")
}

func TestEveryFormOfExportIsRead(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"whole broker, sections in any order": {
			`{"queues":[{"vhost":"a","name":"q"}],"vhosts":[{"name":"a"}],"users":[{"name":"u","tags":"administrator"}]}`,
			"user u; vhost a; queue a/q"},
		"one vhost": {
			`{"rabbit_version":"4.1.3","metadata":{"tags":[]},"queues":[{"name":"q"}]}`,
			"vhost /; queue /q"},
		"one vhost that its policies name": {
			`{"policies":[{"vhost":"a","name":"p","pattern":"","definition":{"max-length":1}}],"queues":[{"name":"q"}]}`,
			"vhost a; policy a/p; queue a/q"},
		"old policy as a parameter": {
			`{"parameters":[{"vhost":"a","component":"policy","name":"p","value":{"pattern":"","definition":{"ha-mode":"all"}}}]}`,
			"vhost a; policy a/p"},
		"old empty arguments, and null": {
			`{"users":null,"queues":[{"vhost":"/","name":"q","arguments":[]},{"vhost":"/","name":"r","arguments":null}]}`,
			"vhost /; queue /q; queue /r"},
		"by hand, with a repeat and no vhost list": {
			`{"bindings":[{"vhost":"a","source":"x","destination":"q"},{"vhost":"a","source":"x","destination":"q","routing_key":""}]}`,
			`vhost a; binding a/x to queue q, key ""`},
	} {
		if got := subjects(parse(t, c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestABrokenFileIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "line 1: not valid JSON"},
		{"{\n\"queues\": [\n{\"name\": \"q\",}\n]}", "line 3: not valid JSON"},
		{"{\n\"queues\": [\n", "line 2: not valid JSON"},
		{"{\"queues\": []}\n{}", "line 2: not valid JSON"},
		{"{\"users\": [\n{\"name\": \"u\", \"password\": hunter2}]}", "line 2: not valid JSON"},
		{`[{"name": "q"}]`, "line 1: not a definitions file"},
		{"{\n\"error\": \"not_authorised\"\n}", "line 1: not a definitions file"},
		{"{\n\"queues\": {}}", `line 2: "queues" must be a list`},
		{"{\"queues\": [],\n\"queues\": []}", `line 2: "queues" appears twice`},
		{"{\"queues\": [\n{\"name\": \"q\"},\n\n\"r\"]}", "line 4: each entry"},
		{"{\"queues\": [\n{\"name\": \"q\"},\n{\"title\": \"r\"}]}", `line 3: in "queues": "name" is missing`},
		{"{\"queues\": [\n{\"name\": \"q\", \"durable\": \"yes\"}]}", `line 2: in "queues": "durable" must be a bool`},
		{"{\"queues\": [\n{\"name\": \"q\", \"arguments\": 1}]}", `line 2: in "queues": "arguments" must be an object`},
		{"{\"queues\": [\n{\"name\": \"" + strings.Repeat("q", 256) + "\"}]}", "line 2: in \"queues\": a name or key has 256 bytes"},
		{"{\"queues\": [\n{\"name\": \"q\"},\n{\"name\": \"q\", \"durable\": false}]}", "line 3: queue /q is defined differently on line 2"},
		{"{\"vhosts\": [{\"name\": \"a\"}, {\"name\": \"b\"}],\n\"queues\": [{\"name\": \"q\"}]}", `line 2: queue q needs a "vhost"`},
		{`{"queues": ` + strings.Repeat("[", 20_000), "line 1: not valid JSON"},
	} {
		_, err := definitions.Parse([]byte(c.text))
		if err == nil || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestWritingKeepsTheFormAndEveryField(t *testing.T) {
	written := string(parse(t, `{"rabbit_version":"4.1.3","queues":[{"name":"a<b","novel":1,"arguments":{"x-max-length":9007199254740993}}]}`).JSON())
	for _, want := range []string{`"rabbit_version": "4.1.3"`, `"a<b"`, `"novel": 1`, "9007199254740993"} {
		if !strings.Contains(written, want) {
			t.Errorf("%s is missing from %s", want, written)
		}
	}
	if strings.Contains(written, "vhost") {
		t.Errorf("an export of one vhost was given a vhost: %s", written)
	}
}

const risky = `{
	"users": [{"name": "hashed", "password_hash": "c2FsdDAxMjM0NTY3ODlhYmNkZWYwMTIzNDU2Nzg5YWJjZGVm"}, {"name": "templated", "password_hash": "{{ hash }}"}],
	"permissions": [{"vhost": "/", "user": "absent"}],
	"global_parameters": [{"name": "cluster_name", "value": "prod"}, {"name": "schema_sync", "value": {"endpoints": ["peer.invalid"], "password": "sync-secret"}}],
	"parameters": [
		{"vhost": "/", "component": "shovel", "name": "s", "value": {"src-uri": ["amqp://u:p%40ss-word@peer.invalid"]}},
		{"vhost": "/", "component": "federation-upstream", "name": "f", "value": {"uri": "amqp://peer.invalid"}},
		{"vhost": "/", "component": "unheard-of", "name": "n", "value": {"to": "peer.invalid"}},
		{"vhost": "/", "component": "vhost-limits", "name": "limits", "value": {"max-connections": 0}}],
	"policies": [{"vhost": "/", "name": "p", "pattern": "", "definition": {"federation-upstream-set": "all"}}],
	"exchanges": [
		{"vhost": "/", "name": "later", "type": "x-delayed-message", "arguments": {"x-delayed-type": "topic"}},
		{"vhost": "/", "name": "hash", "type": "x-consistent-hash"}],
	"queue": [{"name": "typo"}],
	"extra": {"host": "peer.invalid"}
}`

func TestSanitisedDefinitionsNameNoOtherHost(t *testing.T) {
	original := parse(t, risky)
	before := string(original.JSON())
	safe, findings := original.Sanitise()
	text := string(safe.JSON())
	for _, gone := range []string{"peer.invalid", "{{", `"max-connections": 0`, `"type": "x-delayed-message"`} {
		if strings.Contains(text, gone) {
			t.Errorf("%s got through: %s", gone, text)
		}
	}
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Subject))
	}
	want := []string{
		"note user absent", "warning section queue", "note user templated", "warning global parameter schema_sync", "warning shovel /s",
		"warning federation-upstream /f", "warning unheard-of /n", "note vhost-limits /limits", "warning exchange /later",
	}
	if !slices.Equal(got, want) {
		t.Errorf("findings: got %q, want %q", got, want)
	}
	if got, want := safe.Plugins(), []string{"rabbitmq_consistent_hash_exchange", "rabbitmq_federation"}; !slices.Equal(got, want) {
		t.Errorf("plugins: got %q, want %q", got, want)
	}
	if string(original.JSON()) != before {
		t.Error("sanitising changed the original")
	}
}

func TestSecretsAreFoundWhereverTheyAre(t *testing.T) {
	secrets := parse(t, risky).Secrets()
	for _, want := range []string{"c2FsdDAxMjM0NTY3ODlhYmNkZWYwMTIzNDU2Nzg5YWJjZGVm", "sync-secret", "p%40ss-word", "p@ss-word"} {
		if !slices.Contains(secrets, want) {
			t.Errorf("%s is not among %q", want, secrets)
		}
	}
}
