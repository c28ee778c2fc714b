package brokertest_test

import (
	"context"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"example.com/warren/integration/brokertest"
)

func TestStopSaysGoodbyeAndKillDoesNot(t *testing.T) {
	broker, vhost := oneNode(t)
	node, url := broker.Node(0), broker.URL(vhost)

	c := connect(t, url)
	c.store(t, "kept")
	require.NoError(t, node.Stop(t.Context()))
	require.Equal(t, amqp.ConnectionForced, receive(t, c.closed).Code)
	requireRefused(t, url)
	require.NoError(t, node.Start(t.Context()))

	c = connect(t, url)
	require.NoError(t, node.Pause(t.Context())) // Even a frozen node can be killed.
	require.NoError(t, node.Kill(t.Context()))
	require.False(t, receive(t, c.closed).Server, "a killed node closed the connection in good order")
	requireRefused(t, url)
	require.NoError(t, node.Kill(t.Context()))
	require.NoError(t, node.Start(t.Context()))

	connect(t, url).requireStored(t, "kept")
}

func TestPausedNodeAnswersOnlyAfterResume(t *testing.T) {
	broker, vhost := oneNode(t)
	c := connect(t, broker.URL(vhost))
	require.NoError(t, broker.Node(0).Pause(t.Context()))
	defer func() { require.NoError(t, broker.Node(0).Resume(t.Context())) }()
	confirmed := c.publish(t, "nowhere")
	requireQuiet(t, confirmed)
	require.NoError(t, broker.Node(0).Resume(t.Context()))
	receive(t, confirmed)
	require.False(t, c.conn.IsClosed())
}

func TestAlarmsBlockPublishersUntilCleared(t *testing.T) {
	for resource, set := range map[string]func(*brokertest.Node, context.Context, bool) error{
		"memory": (*brokertest.Node).SetMemoryAlarm,
		"disk":   (*brokertest.Node).SetDiskAlarm,
	} {
		t.Run(resource, func(t *testing.T) {
			broker, vhost := oneNode(t)
			require.NoError(t, set(broker.Node(0), t.Context(), true))
			c := connect(t, broker.URL(vhost))
			blocked := c.conn.NotifyBlocked(make(chan amqp.Blocking, 2))
			c.publish(t, "nowhere") // The broker blocks a connection once it has published.
			require.Contains(t, receive(t, blocked).Reason, resource)
			confirmed := c.publish(t, "nowhere")
			requireQuiet(t, confirmed)

			require.NoError(t, set(broker.Node(0), t.Context(), false))
			require.False(t, receive(t, blocked).Active)
			receive(t, confirmed)
		})
	}
}

func TestConnectionsAreClosedByVhostOrByNode(t *testing.T) {
	broker, vhost := oneNode(t)
	inside, outside := connect(t, broker.URL(vhost)), connect(t, broker.URL("/"))

	require.NoError(t, broker.CloseConnections(t.Context(), vhost))
	require.Equal(t, amqp.ConnectionForced, receive(t, inside.closed).Code)
	requireQuiet(t, outside.closed)

	require.NoError(t, broker.Node(0).CloseConnections(t.Context()))
	require.Equal(t, amqp.ConnectionForced, receive(t, outside.closed).Code)
}

func TestProxyGoesSilentCutsAndHeals(t *testing.T) {
	broker, vhost := oneNode(t)
	proxy, err := brokertest.NewProxy(broker.Node(0).Addr())
	require.NoError(t, err)
	defer proxy.Close()

	c := connect(t, proxy.URL(vhost))
	require.NoError(t, c.declare("silenced"))
	require.NoError(t, proxy.Silence())
	requireQuiet(t, c.publish(t, "silenced"))
	require.False(t, c.conn.IsClosed())
	require.NoError(t, proxy.Heal())
	require.False(t, receive(t, c.closed).Server)

	c = connect(t, proxy.URL(vhost))
	_, arrived, err := c.Get("silenced", true)
	require.NoError(t, err)
	require.False(t, arrived, "a message crossed the silent proxy")

	proxy.Cut()
	require.False(t, receive(t, c.closed).Server)
	requireRefused(t, proxy.URL(vhost))
	require.NoError(t, proxy.Heal())
	connect(t, proxy.URL(vhost)).store(t, "healed")
}

func TestIsolatedNodeLeavesItsClusterUntilRejoin(t *testing.T) {
	t.Parallel()
	broker := start(t, brokertest.Options{Nodes: 3})
	first, last := broker.Node(0), broker.Node(2)
	sees := func(node, other *brokertest.Node) bool {
		pong, err := node.Run(t.Context(), "rabbitmqctl", "eval", "net_adm:ping('"+other.Name()+"').")
		require.NoError(t, err)
		return strings.TrimSpace(pong) == "pong"
	}
	connect(t, first.URL("/")).store(t, "shared")

	require.NoError(t, last.Isolate(t.Context()))
	require.False(t, sees(first, last))
	require.False(t, sees(last, first))
	require.True(t, sees(first, broker.Node(1)))

	require.NoError(t, last.Rejoin(t.Context()))
	connect(t, last.URL("/")).requireStored(t, "shared")
}

func TestUpgradeKeepsNamePortsAndData(t *testing.T) {
	t.Parallel()
	broker := start(t, brokertest.Options{Version: "4.1", FeatureFlags: []string{"quorum_queue"}})
	node, url := broker.Node(0), broker.URL("/")
	connect(t, url).store(t, "kept")

	flags, err := node.Run(t.Context(), "rabbitmqctl", "list_feature_flags")
	require.NoError(t, err)
	require.Regexp(t, `rabbitmq_4\.1\.0\s+disabled`, flags)
	_, err = node.Run(t.Context(), "rabbitmqctl", "enable_feature_flag", "all")
	require.NoError(t, err)

	require.NoError(t, node.Reconfigure(t.Context(), "channel_max = 55", nil))
	require.NoError(t, node.Upgrade(t.Context(), "4.2"))
	require.Regexp(t, `^4\.2\.`, broker.Version())
	c := connect(t, url)
	c.requireStored(t, "kept")
	require.EqualValues(t, 55, c.conn.Config.ChannelMax)
	logs, err := node.Logs(t.Context())
	require.NoError(t, err)
	require.Regexp(t, `(?s)RabbitMQ 4\.1\..*RabbitMQ 4\.2\.`, logs)
}
