package brokertest

import (
	"fmt"
	"strings"
	"sync"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"example.com/warren/integration/brokertest/internal/ports"
)

// Proxy is a network that can fail, between clients and one TCP address.
// It harms only the clients that use it, so tests that share a broker can each have their own.
type Proxy struct {
	addr     string
	upstream string
	ports    ports.Set

	mu     sync.Mutex
	inner  *toxiproxy.Proxy
	silent bool
}

// NewProxy starts a proxy on loopback in front of upstream, a host:port such as Node.Addr.
func NewProxy(upstream string) (*Proxy, error) {
	p := &Proxy{upstream: upstream}
	port, err := p.ports.Reserve(0)
	if err != nil {
		return nil, err
	}
	p.addr = ports.Addr(ports.Loopback, port)
	if err := p.listen(); err != nil {
		p.ports.Release()
		return nil, err
	}
	return p, nil
}

func (p *Proxy) listen() error {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p.inner, p.silent = toxiproxy.NewProxy(server, "brokertest", p.addr, p.upstream), false
	if err := p.inner.Start(); err != nil {
		return fmt.Errorf("start a proxy to %s: %w", p.upstream, err)
	}
	return nil
}

// Addr returns the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.addr }

// URL returns the AMQP URL of a vhost through the proxy, as Guest.
func (p *Proxy) URL(vhost string) string { return Guest.URL(p.addr, vhost) }

// Silence drops all that is sent, either way, on present and new connections, and closes none of them.
// A close by either end still reaches the other.
func (p *Proxy) Silence() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silent {
		return nil
	}
	for _, stream := range []string{"downstream", "upstream"} {
		toxic := fmt.Sprintf(`{"type": "timeout", "stream": %q, "attributes": {"timeout": 0}}`, stream)
		if _, err := p.inner.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
			return fmt.Errorf("silence the proxy to %s: %w", p.upstream, err)
		}
	}
	p.silent = true
	return nil
}

// Cut closes every connection and refuses new ones.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inner.Stop()
}

// Heal undoes Silence and Cut. Connections that were silenced have lost bytes, so it closes them.
func (p *Proxy) Heal() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inner.Enabled && !p.silent {
		return nil
	}
	p.inner.Stop()
	return p.listen()
}

// Close closes every connection and frees the port.
func (p *Proxy) Close() {
	p.Cut()
	p.ports.Release()
}
