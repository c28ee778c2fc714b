package rabbit

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// socketBuffer is how much may wait to be written before Write blocks.
const socketBuffer = 256 << 10

// socket gathers amqp091-go's writes, one for each publish and each ack, into few system calls.
// Nothing waits for a timer: a batch is whatever came while the last one was being written.
//
// It also watches for a silent broker. The library would, but stops renewing its read deadline
// while a write is blocked, and so takes a long resource alarm for a dead connection.
type socket struct {
	net.Conn
	silence atomic.Int64 // how long a read may wait, as a time.Duration; zero for ever

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	err     error
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	s.changed.L = &s.mu
	go s.flush()
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) >= socketBuffer && s.err == nil {
		s.changed.Wait()
	}
	if s.err != nil {
		return 0, s.err
	}
	s.pending = append(s.pending, p...)
	s.changed.Broadcast()
	return len(p), nil
}

func (s *socket) flush() {
	var batch []byte
	for {
		s.mu.Lock()
		for len(s.pending) == 0 && s.err == nil {
			s.changed.Wait()
		}
		s.mu.Unlock()
		runtime.Gosched() // lets writers that are ready to run join this batch

		s.mu.Lock()
		batch, s.pending = s.pending, batch[:0]
		err := s.err
		s.changed.Broadcast()
		s.mu.Unlock()
		if err == nil {
			_, err = s.Conn.Write(batch)
		}
		if err != nil {
			// The socket stays open for Read, which may yet bring the broker's reason.
			s.fail(err)
			return
		}
	}
}

func (s *socket) Read(p []byte) (int, error) {
	if silence := s.silence.Load(); silence > 0 {
		s.expectWithin(time.Duration(silence))
	}
	n, err := s.Conn.Read(p)
	if err != nil {
		s.fail(err) // frees a blocked writer, which holds locks that the library's shutdown needs
	}
	return n, err
}

// expectWithin makes any read fail that waits longer than silence.
func (s *socket) expectWithin(silence time.Duration) {
	s.silence.Store(int64(silence))
	_ = s.Conn.SetReadDeadline(time.Now().Add(silence)) // fails only when closed, as the read then will
}

// SetReadDeadline ignores the library's deadline, in favour of expectWithin's.
func (s *socket) SetReadDeadline(time.Time) error { return nil }

func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	return s.Conn.Close()
}

func (s *socket) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
	}
	s.changed.Broadcast()
}
