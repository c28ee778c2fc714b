package brokertest_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/warren/integration/brokertest"
)

// ownerVariable makes the test binary run ownBroker and no tests.
const ownerVariable = "BROKERTEST_OWNER"

// ownBroker starts a broker, prints its address, and never closes it.
func ownBroker() {
	broker, err := brokertest.Start(context.Background(), brokertest.Options{TLS: true})
	if err != nil {
		panic(err)
	}
	fmt.Println(broker.Node(0).Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows only Testcontainers' reaper cleans up, once all tests have ended")
	}
	t.Parallel()
	tmp := t.TempDir()
	owner := exec.CommandContext(t.Context(), os.Args[0])
	owner.Env = append(os.Environ(), ownerVariable+"=1", "TMPDIR="+tmp)
	owner.Stderr = os.Stderr
	_, err := owner.StdinPipe()
	require.NoError(t, err)
	stdout, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	var addr string
	_, err = fmt.Fscanln(stdout, &addr)
	require.NoError(t, err)

	require.NoError(t, owner.Process.Kill())
	require.Error(t, owner.Wait())

	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err != nil
	}, patience, 100*time.Millisecond, "the node still listens")
	require.Eventually(t, func() bool {
		left, err := os.ReadDir(tmp)
		return err == nil && len(left) == 0
	}, patience, 100*time.Millisecond, "files were left behind")
}
