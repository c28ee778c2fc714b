package ports

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPortStaysReservedWhileItsServerIsDown(t *testing.T) {
	var mine, theirs Set
	defer theirs.Release()
	port, err := mine.Reserve(0)
	require.NoError(t, err)
	server, err := net.Listen("tcp", Addr(Loopback, port))
	require.NoError(t, err)
	require.NoError(t, server.Close())

	_, err = theirs.Reserve(port)
	require.ErrorContains(t, err, "is not free")
	mine.Release()
	_, err = theirs.Reserve(port)
	require.NoError(t, err)
}
