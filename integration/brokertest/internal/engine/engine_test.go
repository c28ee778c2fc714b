package engine

import (
	"testing"

	"github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/require"
)

func TestOnlyLoopbackOrANamedHostIsAccepted(t *testing.T) {
	const socket = "unix:///docker.sock"
	for _, c := range []struct{ host, daemon, override, want string }{
		{"localhost", socket, "", "127.0.0.1"},
		{"127.0.0.1", socket, "127.0.0.1", "127.0.0.1"},
		{"192.0.2.1", socket, "192.0.2.1", "192.0.2.1"},
		{"engine.test", "tcp://engine.test:2375", "", "engine.test"},
	} {
		host, err := vetHost(c.host, c.daemon, c.override)
		require.NoError(t, err)
		require.Equal(t, c.want, host)
	}
	_, err := vetHost("192.0.2.1", socket, "")
	require.ErrorContains(t, err, "set TESTCONTAINERS_HOST_OVERRIDE")
}

func TestALocalEnginePublishesOnLoopbackOnly(t *testing.T) {
	_, bindings := (&Session{Host: "127.0.0.1"}).publish(map[int]int{5672: 20001})
	bound := bindings[network.MustParsePort("5672/tcp")]
	require.Len(t, bound, 1)
	require.True(t, bound[0].HostIP.IsLoopback())
}
