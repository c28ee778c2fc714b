package brokertest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAVersionSatisfiesItselfAndItsSeries(t *testing.T) {
	require.True(t, satisfies("4.2.5", "4.2.5"))
	require.True(t, satisfies("4.2.5", "4.2"))
	require.True(t, satisfies("4.2.5+2.gabc", "4.2.5"))
	require.False(t, satisfies("4.2.50", "4.2.5"))
	require.False(t, satisfies("4.20.1", "4.2"))
	require.False(t, satisfies("4.1.3", "4.2"))
}

func TestGettingAnotherVersionIsAnError(t *testing.T) {
	t.Parallel()
	b, err := Start(t.Context(), Options{})
	require.NoError(t, err)
	defer b.Close()
	node := b.Node(0)
	node.wanted, node.anyVersion = "3.12", false
	require.ErrorContains(t, node.Start(t.Context()), "asked for RabbitMQ 3.12, but the "+string(b.Runtime())+" runtime gave "+b.Version())

	require.NoError(t, b.Close())
	require.ErrorContains(t, node.Start(t.Context()), "the broker is closed")
}
