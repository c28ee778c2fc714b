package faults

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

func TestAQueueThatExistsWithOtherArgumentsEndsTheProgramAndIsLeftAlone(t *testing.T) {
	r := parallelRig(t)
	r.Send(t, program.SimpleSend, program.Settings{"QUEUE_TYPE": "classic"}, program.Order("old"))
	for _, name := range []string{program.SimpleSend, program.SimpleReceive} {
		r.fails(r.Start(t, name, nil), 1, `queue "orders"`, "x-queue-type", "QUEUE_TYPE")
	}
	if got := r.drain("orders"); !slices.Equal(got, []string{"old"}) {
		t.Errorf("the queue holds %v", got)
	}
}

func TestAnAwkwardPasswordWorksOrIsExplainedAndIsNeverPrinted(t *testing.T) {
	r := parallelRig(t)
	user := brokertest.User{Name: "user-" + r.Name, Password: "s3cr?et#pw"}
	r.must(r.Broker.AddUser(r.ctx, user))
	r.must(r.Broker.Grant(r.ctx, user, r.Name, brokertest.FullAccess))
	addr := r.Broker.Node(0).Addr()
	for name, try := range map[string]struct {
		settings program.Settings
		args     []string
		status   int
		says     string
	}{
		"on its own":  {program.Settings{"AMQP_USER": user.Name, "AMQP_PASSWORD": user.Password}, nil, 0, ""},
		"escaped":     {program.Settings{"AMQP_URL": user.URL(addr, r.Name)}, nil, 0, ""},
		"unescaped":   {program.Settings{"AMQP_URL": "amqp://" + user.Name + ":" + user.Password + "@" + addr + "/"}, nil, 2, "%3F"},
		"wrong":       {program.Settings{"AMQP_USER": user.Name, "AMQP_PASSWORD": user.Password + "!"}, nil, 1, "check the password"},
		"wrong vhost": {program.Settings{"AMQP_URL": user.URL(addr, "missing")}, nil, 1, `create vhost "missing"`},
		"as a file":   {nil, []string{user.URL(addr, r.Name)}, 2, "from the environment"},
		"in --help":   {program.Settings{"AMQP_URL": user.URL(addr, r.Name), "AMQP_PASSWORD": user.Password}, []string{"--help"}, 0, ""},
	} {
		sender := r.Start(t, program.SimpleSend, try.settings, try.args...)
		r.fails(sender, try.status, try.says)
		printed := sender.Log()
		for _, line := range sender.Lines() {
			printed += line.Text
		}
		if strings.Contains(printed, "s3cr") || strings.Contains(printed, "#pw") {
			t.Errorf("%s: the password was printed:\n%s", name, printed)
		}
	}
}

func TestAUserWhoMayNotConfigureRunsEveryPairWithDeclareFalse(t *testing.T) {
	r := parallelRig(t)
	user, err := r.Broker.NewUser(r.ctx, r.Name, brokertest.Permissions{Write: ".*", Read: ".*"})
	r.must(err)
	shape := program.Settings{"GROUP": "g", "RETRY_DELAYS": "10ms"}
	limited := shape.With(program.Settings{"AMQP_URL": user.URL(r.Broker.Node(0).Addr(), r.Name), "DECLARE": "false"})
	r.fails(r.Start(t, program.SimpleReceive, limited.With(program.Settings{"DECLARE": "true"})), 1, "DECLARE=false")
	r.fails(r.Start(t, program.SimpleReceive, limited), 1, "no queue 'orders")

	retried := program.Order("1")
	retried.Body.FailAttempts = 1
	for _, pair := range []struct {
		sender, receiver string
		input            program.Input
	}{
		{program.SimpleSend, program.SimpleReceive, retried},
		{program.Publisher, program.Subscriber, retried},
		{program.RPCClient, program.RPCServer, program.Quote("1", "tea", 1)},
	} {
		r.must(r.Serve(t, pair.receiver, shape).Stop(r.ctx)) // the administrator's run declares
		receiver := r.Serve(t, pair.receiver, limited)
		lines := r.Send(t, pair.sender, limited, pair.input)
		if pair.receiver != program.RPCServer {
			lines, err = receiver.AwaitLines(r.ctx, 1)
			r.must(err)
		}
		if lines[0].ID != "1" || lines[0].Attempt != 2 && lines[0].Type != "quote.offered" {
			t.Errorf("%s: got %s", pair.receiver, lines[0].Text)
		}
	}
}

func TestAUserWhoMayNotWriteEndsTheProgramAndLosesNothing(t *testing.T) {
	r := parallelRig(t)
	user, err := r.Broker.NewUser(r.ctx, r.Name, brokertest.Permissions{Read: ".*"})
	r.must(err)
	limited := program.Settings{"AMQP_URL": user.URL(r.Broker.Node(0).Addr(), r.Name), "DECLARE": "false"}
	for name, queue := range map[string]string{program.SimpleReceive: "orders", program.RPCServer: "rpc_queue"} {
		r.must(r.Serve(t, name, nil).Stop(r.ctx)) // the administrator's run declares
		unknown := message.Message{ID: "kept", Type: "unknown", ReplyTo: "nobody"}
		r.must(r.client.Publisher(rabbit.Route{Key: queue}).Publish(r.ctx, unknown))
		r.fails(r.Start(t, name, limited), 1, "write permission")
		r.must(r.Dial(t).AwaitDepth(r.ctx, queue, 1))
	}
	r.fails(r.Start(t, program.SimpleSend, limited), 1, "write permission")
}

func TestTLSIsVerifiedBothWays(t *testing.T) {
	r := parallelRig(t)
	files := r.Broker.TLSFiles()
	changed := func(change func(url.Values)) program.Settings {
		query := url.Values{"cacertfile": {files.CA}, "certfile": {files.Cert}, "keyfile": {files.Key}}
		change(query)
		return program.Settings{"AMQP_URL": r.Broker.TLSURL(r.Name) + "?" + query.Encode()}
	}
	whole := changed(func(url.Values) {})
	receiver := r.Serve(t, program.SimpleReceive, whole)
	r.Send(t, program.SimpleSend, whole, program.Order("1"))
	_, err := receiver.AwaitLines(r.ctx, 1)
	r.must(err)

	for says, change := range map[string]func(url.Values){
		"unknown authority":    func(q url.Values) { q.Del("cacertfile") },
		"not other.example":    func(q url.Values) { q.Set("server_name_indication", "other.example") },
		"certificate required": func(q url.Values) { q.Del("certfile"); q.Del("keyfile") },
		"no such file":         func(q url.Values) { q.Set("cacertfile", "missing.pem") },
	} {
		r.fails(r.Start(t, program.SimpleReceive, changed(change)), 1, says, "cacertfile")
	}
}

func TestAClientThatOnlySendsOpensOneConnectionAndCannotBeUsedAfterClose(t *testing.T) {
	r := parallelRig(t)
	r.publish("1")
	type connection struct{ Name string }
	var connections []connection
	r.await("the broker to list a connection", func() bool {
		r.must(r.Broker.API(r.ctx, "GET", brokertest.APIPath("vhosts", r.Name, "connections"), nil, &connections))
		return len(connections) > 0
	})
	if len(connections) != 1 {
		t.Errorf("it opened %v", connections)
	}

	r.must(r.client.Close())
	wantError(t, r.client.Connect(r.ctx), message.ErrClosed)
	wantError(t, r.client.Ready(), message.ErrClosed)
	wantError(t, r.client.Publisher(rabbit.ToQueue(orders)).Publish(r.ctx, message.Message{}), message.ErrClosed)
	_, err := r.client.Subscribe(orders, 1).Next(r.ctx)
	wantError(t, err, message.ErrClosed)
	_, err = r.client.Caller(rabbit.ToQueue(orders)).Call(r.ctx, message.Message{})
	wantError(t, err, message.ErrClosed)
}
