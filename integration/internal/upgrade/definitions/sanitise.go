package definitions

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/warren/integration/internal/upgrade/report"
)

// Parameters pass an allow-list: a shovel or an upstream starts as soon as it is imported,
// and would drain a real queue. What a plugin's own parameters would do cannot be known.
var (
	localParameters       = []string{"operator_policy", "vhost-limits"}
	localGlobalParameters = []string{"cluster_name", "cluster_tags"}
)

var builtInExchangeTypes = []string{"direct", "fanout", "topic", "headers"}

// exchangePlugins names the plugin behind each other exchange type that ships with RabbitMQ.
var exchangePlugins = map[string]string{
	"x-consistent-hash": "rabbitmq_consistent_hash_exchange",
	"x-jms-topic":       "rabbitmq_jms_topic_exchange",
	"x-modulus-hash":    "rabbitmq_sharding",
	"x-random":          "rabbitmq_random_exchange",
	"x-recent-history":  "rabbitmq_recent_history_exchange",
	"x-local-random":    "",
}

// LongestRehearsal is the least lifetime that a message or queue needs to be sure of outliving a rehearsal.
const LongestRehearsal = time.Hour

// DelayedExchange is the exchange type of the archived delayed-message plugin.
const DelayedExchange = "x-delayed-message"

var (
	withheld = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: it can reach another host, so it was never started",
		Fix:      "Try it on a staging cluster of the target version, against a peer that is not production.",
	}
	missingExchangePlugin = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the exchange's type comes from a plugin that is not installed",
		Fix:      "Check that the plugin has a release for every version on the path, and install it on each node.",
	}
	replaced = report.Finding{
		Severity: report.Note,
		Summary:  "Replaced for the rehearsal only",
		Fix:      "Nothing to do: the corrected definitions keep what you wrote.",
	}
	ignoredSection = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: RabbitMQ ignores this list in a definitions file",
		Fix:      "Check its spelling.",
	}
)

// Sanitise returns a whole-broker set that names no other host and needs no plugin
// beyond Plugins, with a finding for everything that it left out or replaced.
func (s Set) Sanitise() (Set, []report.Finding) {
	safe := Set{header: Table{}, Objects: s.absentUsers()}
	if version := s.header.Text("rabbit_version"); version != "" {
		safe.header["rabbit_version"] = version // decides how old password hashes are read
	}
	var findings []report.Finding
	for _, user := range safe.Objects {
		findings = append(findings, replaced.About(user.ID().String(), "has permissions but is not in the file; created with a random password"))
	}
	for _, key := range s.header.Keys() {
		if list, _ := s.header[key].([]any); len(list) > 0 && key != "limits" && key != "tags" {
			findings = append(findings, ignoredSection.About("section "+key, "not one of the sections of an export"))
		}
	}
	for _, o := range s.Objects {
		switch {
		case o.Kind == GlobalParameter && o.Name() == "internal_cluster_id":
		case o.Kind == GlobalParameter && !slices.Contains(localGlobalParameters, o.Name()),
			o.Kind == Parameter && !slices.Contains(localParameters, o.Text("component")):
			findings = append(findings, withheld.About(o.ID().String(), "left out of every import; the corrected definitions keep it unchanged"))
		case o.Kind == Binding && o.Text("source") == "amq.rabbitmq.log":
			findings = append(findings, replaced.About(o.ID().String(), "left out: logging is the harness's own, so the exchange is not there"))
		default:
			local, found := standIn(o)
			safe.Objects, findings = append(safe.Objects, local), append(findings, found...)
		}
	}
	return safe, findings
}

// standIn returns what takes an object's place in a rehearsal, which is usually the object.
func standIn(o Object) (Object, []report.Finding) {
	because := func(kind report.Finding, evidence string) []report.Finding {
		return []report.Finding{kind.About(o.ID().String(), evidence)}
	}
	expires, expiring := o.Settings().Number("expires")
	switch value := o.Table.Table("value"); {
	case o.IsPolicy() && expiring && expires > 0 && expires < LongestRehearsal.Milliseconds():
		// A queue that has expired shows no policy, so nothing would explain its absence.
		lasting := o.Settings().With("expires", LongestRehearsal.Milliseconds())
		return o.WithSettings(lasting), because(replaced, "expires was raised to an hour, so that its queues outlive the rehearsal")
	case o.Kind == User && !hasCredentials(o):
		o.Table = o.Without("password_hash", "hashing_algorithm")
		return o.With("password", rand.Text()), because(replaced, "its password is missing or a placeholder; given a random one")
	case o.Kind == Parameter && value.Has("max-connections"):
		return o.With("value", value.With("max-connections", -1)), because(replaced, "max-connections was lifted, to let the rehearsal in")
	case o.Kind == Exchange && !shipped(o.Text("type")):
		kind := cmp.Or(o.Settings().Text("x-delayed-type"), "fanout")
		return o.With("type", kind), because(missingExchangePlugin, fmt.Sprintf("not observed: a %s exchange stood in for %s", kind, o.Text("type")))
	}
	return o, nil
}

func hasCredentials(user Object) bool {
	if !user.Has("password_hash") {
		return user.Text("password") != ""
	}
	const shortestHash = 4 + 16 // salt and MD5
	hash, isText := user.Table["password_hash"].(string)
	decoded, err := base64.StdEncoding.DecodeString(hash)
	return isText && (hash == "" || err == nil && len(decoded) >= shortestHash) // "" is a user who logs in by certificate
}

func shipped(exchangeType string) bool {
	_, plugin := exchangePlugins[exchangeType]
	return plugin || RoutesByBindings(exchangeType)
}

// RoutesByBindings reports whether an exchange type sends equal messages to the same queues on any broker.
func RoutesByBindings(exchangeType string) bool {
	return slices.Contains(builtInExchangeTypes, exchangeType)
}

// absentUsers makes up the users that an export without users still gives permissions to.
func (s Set) absentUsers() []Object {
	known := map[string]bool{}
	for _, user := range s.Of(User) {
		known[user.Name()] = true
	}
	var users []Object
	for _, permission := range append(s.Of(Permission), s.Of(TopicPermission)...) {
		if name := permission.Text("user"); !known[name] {
			known[name] = true
			users = append(users, Object{User, Table{"name": name, "password": rand.Text(), "tags": ""}})
		}
	}
	return users
}

// Plugins lists the plugins without which the set's exchanges, bindings and policies cannot be imported.
// Federation links nothing without an upstream, and Sanitise lets none through.
func (s Set) Plugins() []string {
	var plugins []string
	for _, exchange := range s.Of(Exchange) {
		if plugin := exchangePlugins[exchange.Text("type")]; plugin != "" {
			plugins = append(plugins, plugin)
		}
	}
	for _, binding := range s.Of(Binding) {
		if binding.Text("source") == "amq.rabbitmq.event" {
			plugins = append(plugins, "rabbitmq_event_exchange")
		}
	}
	for _, policy := range s.Of(Policy) {
		for key := range policy.Settings() {
			if strings.HasPrefix(key, "federation-upstream") {
				plugins = append(plugins, "rabbitmq_federation")
			} else if key == "shards-per-node" {
				plugins = append(plugins, "rabbitmq_sharding")
			}
		}
	}
	slices.Sort(plugins)
	return slices.Compact(plugins)
}

// Secrets returns the passwords and hashes in the set, so that text from elsewhere can be cleaned of them.
// A password that is also an object's name is left out: hiding the name would give it away.
func (s Set) Secrets() []string {
	var secrets []string
	names := map[string]bool{}
	for _, o := range s.Objects {
		names[o.Name()] = true
		if o.Kind == User || o.Kind == Parameter || o.Kind == GlobalParameter {
			secrets = appendSecrets(secrets, "", map[string]any(o.Table))
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return names[secret] })
}

func appendSecrets(secrets []string, key string, value any) []string {
	switch value := value.(type) {
	case string:
		return append(secrets, report.SecretsIn(key, value)...)
	case []any:
		for _, item := range value {
			secrets = appendSecrets(secrets, key, item)
		}
	case map[string]any:
		for key, item := range value {
			secrets = appendSecrets(secrets, key, item)
		}
	}
	return secrets
}
