// Package ports hands out loopback TCP ports that stay reserved while their server is down.
package ports

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Loopback is the address that every server of the harness listens on.
const Loopback = "127.0.0.1"

// The range lies below those from which Linux, macOS and Windows give ports to outgoing connections.
const first, count = 20000, 10000

// Set is a set of reserved ports. Its zero value is empty.
//
// A reservation is a UDP socket with the same number. Other processes that use this
// package see it, a server can bind the TCP port beside it, and it ends with its owner.
type Set struct {
	mu    sync.Mutex
	holds []net.PacketConn
}

// Reserve reserves the given port, or any free one if that is 0.
func (s *Set) Reserve(port int) (int, error) {
	if port != 0 {
		if err := s.hold(port); err != nil {
			return 0, fmt.Errorf("port %d is not free; stop what uses it, or choose another: %w", port, err)
		}
		return port, nil
	}
	var err error
	for range 1000 {
		port = first + rand.IntN(count)
		if err = s.hold(port); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("no free port from %d to %d: %w", first, first+count-1, err)
}

func (s *Set) hold(port int) error {
	hold, err := net.ListenPacket("udp", Addr(Loopback, port))
	if err != nil {
		return err
	}
	probe, err := net.Listen("tcp", Addr(Loopback, port))
	if err != nil {
		return errors.Join(err, hold.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, hold)
	return probe.Close()
}

// Release gives up every port in the set.
func (s *Set) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, hold := range s.holds {
		_ = hold.Close()
	}
	s.holds = nil
}

// Addr returns host:port.
func Addr(host string, port int) string {
	return net.JoinHostPort(host, strconv.Itoa(port))
}
