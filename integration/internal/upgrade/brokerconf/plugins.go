package brokerconf

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/report"
)

// inertPlugins ship with RabbitMQ, and neither listen nor connect unless a parameter or setting tells them to.
var inertPlugins = keys(`
	rabbitmq_amqp1_0 rabbitmq_consistent_hash_exchange rabbitmq_event_exchange rabbitmq_federation
	rabbitmq_federation_management rabbitmq_jms_topic_exchange rabbitmq_random_exchange
	rabbitmq_recent_history_exchange rabbitmq_sharding rabbitmq_shovel rabbitmq_shovel_management rabbitmq_top`)

// harnessPlugins are enabled in every rehearsal.
var harnessPlugins = keys(`rabbitmq_management rabbitmq_management_agent rabbitmq_web_dispatch`)

// quietListeners gives, for each plugin that would listen on every interface at a fixed port, the settings that stop it.
var quietListeners = map[string]Conf{
	"rabbitmq_mqtt":              {noMQTT},
	"rabbitmq_stomp":             {noSTOMP},
	"rabbitmq_stream":            {noStream},
	"rabbitmq_stream_management": {noStream},
	"rabbitmq_prometheus":        anyLoopbackPort("prometheus"),
	"rabbitmq_web_mqtt":          append(anyLoopbackPort("web_mqtt"), noMQTT),
	"rabbitmq_web_stomp":         append(anyLoopbackPort("web_stomp"), noSTOMP),
}

var (
	noMQTT   = Setting{Key: "mqtt.listeners.tcp", Value: "none"}
	noSTOMP  = Setting{Key: "stomp.listeners.tcp", Value: "none"}
	noStream = Setting{Key: "stream.listeners.tcp", Value: "none"}
)

func anyLoopbackPort(plugin string) Conf {
	return Conf{{Key: plugin + ".tcp.ip", Value: "127.0.0.1"}, {Key: plugin + ".tcp.port", Value: "0"}}
}

var (
	withheldPlugin = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the plugin is not installed with RabbitMQ, or can reach another host",
		Fix:      "Check that it has a release for every version on the path, and try it on a staging cluster.",
	}
	quietPlugin = report.Finding{
		Severity: report.Note,
		Summary:  "The plugin was enabled and upgraded, but no client used it",
		Fix:      "Try its clients against a staging cluster of the target version.",
	}
)

// Plugins are the names of enabled plugins.
type Plugins []string

var (
	erlangComment = regexp.MustCompile(`%.*`)
	pluginName    = regexp.MustCompile(`^[a-z][a-zA-Z0-9_]*$`)
)

// ParsePlugins reads enabled_plugins, or the output of rabbitmq-plugins list --enabled --minimal.
func ParsePlugins(text []byte) (Plugins, error) {
	var plugins Plugins
	lines := strings.Split(strings.TrimRight(erlangComment.ReplaceAllString(string(text), ""), " \t\r\n"), "\n")
	open := 0
	for i, line := range lines {
		if strings.HasPrefix(line, "Listing plugins") {
			continue
		}
		open += strings.Count(line, "[") - strings.Count(line, "]")
		names := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune("[],.'", r) })
		for _, name := range names {
			if name = strings.TrimSpace(name); pluginName.MatchString(name) {
				plugins = append(plugins, name)
			} else if name != "" {
				return nil, fmt.Errorf("line %d: expected a list such as [rabbitmq_management,rabbitmq_shovel]., or one plugin on each line", i+1)
			}
		}
	}
	if open != 0 {
		return nil, fmt.Errorf("line %d: the list's brackets do not match", len(lines))
	}
	return plugins, nil
}

// Sanitise returns the plugins that a rehearsal may enable, the settings that keep
// them from listening, and a finding for each one that is left out or kept quiet.
func (p Plugins) Sanitise() (safe Plugins, quiet Conf, findings []report.Finding) {
	for _, name := range p {
		switch listeners, listens := quietListeners[name]; {
		case harnessPlugins.MatchString(name):
		case inertPlugins.MatchString(name):
			safe = append(safe, name)
		case listens:
			safe, quiet = append(safe, name), append(quiet, listeners.Without(quiet)...)
			findings = append(findings, quietPlugin.About("plugin "+name, "its listener was closed, or moved to a free port on loopback"))
		default:
			findings = append(findings, withheldPlugin.About("plugin "+name, "not observed: it was never enabled"))
		}
	}
	return safe, quiet, findings
}

// AnyWithheld reports whether Sanitise leaves a plugin out.
func (p Plugins) AnyWithheld() bool {
	_, _, findings := p.Sanitise()
	return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Summary == withheldPlugin.Summary })
}
