package brokertest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// configure writes the settings with which the node next starts. RabbitMQ reads
// the three config files in this order, and the last value of a key wins.
func (n *Node) configure(ctx context.Context) error {
	plugins := append([]string{"rabbitmq_management"}, n.plugins...)
	return n.writeFiles(ctx, 0o644, map[string]string{
		"rabbitmq.conf":         n.defaultConfig(),
		"conf.d/1-extra.conf":   n.config + "\n",
		"conf.d/2-harness.conf": n.harnessConfig(),
		"enabled_plugins":       "[" + strings.Join(plugins, ",") + "].\n",
	})
}

// writeSecrets writes what the node keeps for life: the cluster's cookie and the server's certificate.
func (n *Node) writeSecrets(ctx context.Context) error {
	files := map[string]string{".erlang.cookie": n.broker.cookie}
	if n.broker.pki != nil {
		maps.Copy(files, n.broker.pki.serverFiles)
	}
	return n.writeFiles(ctx, 0o600, files)
}

func (n *Node) writeFiles(ctx context.Context, mode fs.FileMode, files map[string]string) error {
	for name, content := range files {
		if err := n.machine.writeFile(ctx, name, []byte(content), mode); err != nil {
			return fmt.Errorf("write %s: %w", name, err)
		}
	}
	return nil
}

// defaultConfig is what Options.Config may override.
func (n *Node) defaultConfig() string {
	config := "log.console = true\nlog.console.use_colors = off\nlog.file = false\n"
	if !before(n.wanted, 4, 3) {
		// Upstream's default, which some packagers change.
		return config + "deprecated_features.permit.transient_nonexcl_queues = false\n"
	}
	if n.broker.opts.Nodes > 1 {
		// Otherwise a Mnesia cluster stays split after Rejoin.
		config += "cluster_partition_handling = autoheal\n"
	}
	return config
}

// harnessConfig is what the harness needs to reach the node.
func (n *Node) harnessConfig() string {
	at := n.machine.layout()
	lines := []string{
		"default_user = " + Guest.Name,
		"default_pass = " + Guest.Password,
		"default_user_tags.administrator = true",
		"loopback_users.guest = false",
		fmt.Sprintf("listeners.tcp.default = %s:%d", at.ip, at.ports.amqp),
		"management.tcp.ip = " + at.ip,
		fmt.Sprintf("management.tcp.port = %d", at.ports.management),
	}
	if n.broker.pki != nil {
		lines = append(lines,
			fmt.Sprintf("listeners.ssl.default = %s:%d", at.ip, at.ports.amqps),
			"ssl_options.cacertfile = "+path.Join(at.home, caFile),
			"ssl_options.certfile = "+path.Join(at.home, serverCertFile),
			"ssl_options.keyfile = "+path.Join(at.home, serverKeyFile),
			"ssl_options.verify = verify_peer",
			"ssl_options.fail_if_no_peer_cert = true",
		)
	}
	// Nodes first start one after another, and each joins those before it.
	if place := slices.Index(n.broker.nodes, n); place > 0 {
		lines = append(lines, "cluster_formation.peer_discovery_backend = classic_config")
		for i, peer := range n.broker.nodes[:place+1] {
			lines = append(lines, fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s", i+1, peer.Name()))
		}
	}
	return strings.Join(lines, "\n") + "\n" + at.config
}

// environment points the node at the files above, and away from those of its image or installation.
func (n *Node) environment(featureFlags []string) map[string]string {
	const noBusyWait = "+sbwt none +sbwtdcpu none +sbwtdio none"
	at := n.machine.layout()
	env := map[string]string{
		"RABBITMQ_NODENAME":                   at.node,
		"RABBITMQ_CONFIG_FILE":                path.Join(at.home, "rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES":               path.Join(at.home, "conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE":       path.Join(at.home, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE":       path.Join(at.home, "enabled_plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": noBusyWait,
		"RABBITMQ_CTL_ERL_ARGS":               noBusyWait,
		"ERL_CRASH_DUMP_SECONDS":              "0",
	}
	if len(featureFlags) > 0 {
		env["RABBITMQ_FEATURE_FLAGS"] = strings.Join(featureFlags, ",")
	}
	return env
}
