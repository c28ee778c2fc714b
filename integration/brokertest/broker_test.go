package brokertest_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"example.com/warren/integration/brokertest"
)

func TestVersionIsTheAnnouncedOne(t *testing.T) {
	broker, vhost := oneNode(t)
	require.Equal(t, connect(t, broker.URL(vhost)).conn.Properties["version"], broker.Version())
}

func TestExtraConfigAndPluginsApply(t *testing.T) {
	broker, vhost := oneNode(t)
	require.EqualValues(t, 77, connect(t, broker.URL(vhost)).conn.Config.ChannelMax)

	type listener struct{ Protocol string }
	var overview struct{ Listeners []listener }
	require.NoError(t, broker.API(t.Context(), http.MethodGet, "/api/overview", nil, &overview))
	require.Contains(t, overview.Listeners, listener{Protocol: "stomp"})
}

func TestTransientSharedQueuesAreDeniedFrom43(t *testing.T) {
	broker, vhost := oneNode(t)
	_, err := connect(t, broker.URL(vhost)).QueueDeclare("transient", false, false, false, false, nil)
	require.Equal(t, broker.Version() >= "4.3", err != nil, "on %s: %v", broker.Version(), err)
}

func TestUsersHaveOnlyTheirPermissions(t *testing.T) {
	broker, vhost := oneNode(t)
	addr := broker.Node(0).Addr()
	user, err := broker.NewUser(t.Context(), vhost, brokertest.Permissions{Configure: "^mine$"})
	require.NoError(t, err)

	c := connect(t, user.URL(addr, vhost))
	require.NoError(t, c.declare("mine"))
	require.ErrorContains(t, c.declare("theirs"), "ACCESS_REFUSED")
	requireRefused(t, user.URL(addr, "/"))

	kept := connect(t, user.URL(addr, vhost))
	require.NoError(t, broker.DeleteUser(t.Context(), user))
	require.Equal(t, amqp.ConnectionForced, receive(t, kept.closed).Code)
}

func TestOddNamesSurviveURLsAndPaths(t *testing.T) {
	broker, _ := oneNode(t)
	ctx := t.Context()
	vhost, user := "a/b c?%", brokertest.User{Name: "me@here", Password: "p:/@#,"}
	require.NoError(t, broker.API(ctx, http.MethodPut, brokertest.APIPath("vhosts", vhost), struct{}{}, nil))
	require.NoError(t, broker.AddUser(ctx, user))
	require.NoError(t, broker.Grant(ctx, user, vhost, brokertest.FullAccess))
	require.NoError(t, connect(t, user.URL(broker.Node(0).Addr(), vhost)).declare("q/1"))

	var queue struct{ Name, Vhost string }
	require.NoError(t, broker.API(ctx, http.MethodGet, brokertest.APIPath("queues", vhost, "q/1"), nil, &queue))
	require.Equal(t, []string{"q/1", vhost}, []string{queue.Name, queue.Vhost})

	require.NoError(t, broker.DeleteVhost(ctx, vhost))
	var refusal *brokertest.APIError
	require.ErrorAs(t, broker.DeleteVhost(ctx, vhost), &refusal)
	require.Equal(t, http.StatusNotFound, refusal.Status)
}

func TestTLSRequiresTheCAAndAClientCertificate(t *testing.T) {
	broker, vhost := oneNode(t)
	files := broker.TLSFiles()
	query := url.Values{"cacertfile": {files.CA}, "certfile": {files.Cert}, "keyfile": {files.Key}}
	connect(t, broker.TLSURL(vhost)+"?"+query.Encode()).store(t, "over-tls")

	requireRefused(t, broker.TLSURL(vhost)+"?"+url.Values{"cacertfile": {files.CA}}.Encode())
	_, err := amqp.Dial(broker.TLSURL(vhost))
	require.ErrorAs(t, err, new(*tls.CertificateVerificationError))
}

func TestToolsReadPutFilesAndReportFailure(t *testing.T) {
	broker, _ := oneNode(t)
	node := broker.Node(0)
	content := strings.Repeat("x", 1<<20) // more than a pipe holds
	path, err := node.PutFile(t.Context(), "big.txt", []byte(content))
	require.NoError(t, err)
	output, err := node.Run(t.Context(), "rabbitmqctl", "eval", `{ok, B} = file:read_file("`+path+`"), io:put_chars(B).`)
	require.NoError(t, err)
	require.Equal(t, len(content), strings.Count(output, "x"))

	_, err = node.Run(t.Context(), "rabbitmqctl", "clear_password", "absent")
	require.ErrorContains(t, err, "absent")
	_, err = node.PutFile(t.Context(), "../escape", nil)
	require.ErrorContains(t, err, "not a relative name")
}

func TestRefusedConfigFailsWithItsReasonAndLeavesNothing(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	_, err := brokertest.Start(t.Context(), brokertest.Options{Config: "no_such_key = 1", TLS: true})
	require.ErrorAs(t, err, new(*brokertest.BootError))
	require.ErrorContains(t, err, "no_such_key")
	left, err := os.ReadDir(tmp)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestBadOptionsAreRefused(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port

	for want, opts := range map[string]brokertest.Options{
		`"latest" is not a RabbitMQ version`: {Version: "latest"},
		"at least one node":                  {Nodes: -1},
		"use docker or process":              {Runtime: "vm"},
		strconv.Itoa(port) + " is not free":  {AMQPPort: port},
	} {
		_, err := brokertest.Start(t.Context(), opts)
		require.ErrorContains(t, err, want)
	}
}

func TestWithNeitherRuntimeTheErrorNamesTheWays(t *testing.T) {
	t.Setenv("BROKER_RUNTIME", "")
	t.Setenv("PATH", t.TempDir())
	t.Setenv("DOCKER_HOST", "unix://"+t.TempDir()+"/absent.sock")
	_, err := brokertest.Start(t.Context(), brokertest.Options{})
	for _, way := range []string{"Docker engine", "micromamba", "rabbitmq-server on PATH"} {
		require.ErrorContains(t, err, way)
	}
}
