package bare

import (
	"net"
	"runtime"
	"sync"
)

// coalescing turns the library's write for each frame into one for all the frames that came during the last.
type coalescing struct {
	net.Conn
	wake   chan struct{}
	closed chan struct{}
	once   sync.Once

	mu      sync.Mutex
	waiting []byte
}

func coalesce(conn net.Conn) net.Conn {
	c := &coalescing{Conn: conn, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	go c.run()
	return c
}

// Write never fails. A failed write closes the socket, which the library learns from its next read.
func (c *coalescing) Write(p []byte) (int, error) {
	c.mu.Lock()
	first := len(c.waiting) == 0
	c.waiting = append(c.waiting, p...)
	c.mu.Unlock()
	if first {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	return len(p), nil
}

func (c *coalescing) run() {
	defer c.Close()
	var writing []byte
	for {
		select {
		case <-c.wake:
		case <-c.closed:
			return
		}
		runtime.Gosched()
		c.mu.Lock()
		writing, c.waiting = c.waiting, writing[:0]
		c.mu.Unlock()
		if _, err := c.Conn.Write(writing); err != nil {
			return
		}
	}
}

func (c *coalescing) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
