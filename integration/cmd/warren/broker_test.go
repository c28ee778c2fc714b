package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/testenv"
)

func TestBrokerServesUntilInterrupted(t *testing.T) {
	p := startWarren(t, "broker", "--port", "0", "--management-port", "0")
	testenv.Must(t, p.Await(testenv.Context(t), "its addresses", func() bool { return strings.Contains(printed(p), "Ctrl-C") }))
	url := regexp.MustCompile(`amqp://\S+`).FindString(printed(p))
	conn, err := direct.Dial(url)
	testenv.Must(t, err)
	conn.Close()
	mentions(t, printed(p), "RabbitMQ "+conn.Version())

	response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(printed(p)))
	testenv.Must(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	testenv.Must(t, err)
	mentions(t, string(page), "RabbitMQ Management")

	testenv.Must(t, p.Signal(os.Interrupt))
	exits(t, p, 0)
	if conn, err := direct.Dial(url); err == nil {
		conn.Close()
		t.Error("the broker outlived the command")
	}
}

func TestBrokerNamesAPortThatIsTaken(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	mentions(t, exits(t, startWarren(t, "broker", "--port", port, "--management-port", "0"), exitCouldNotRun), port)
}
