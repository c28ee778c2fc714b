package rabbit

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestASocketHoldsABoundedAmountAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		s := newSocket(near)
		defer s.Close()
		var sent []byte
		go func() {
			for i := range 2000 {
				chunk := bytes.Repeat([]byte{byte(i)}, 1024)
				_, _ = s.Write(chunk)
				sent = append(sent, chunk...)
			}
		}()
		synctest.Wait()
		if len(sent) > 2*socketBuffer {
			t.Errorf("it took %d bytes that nobody was reading", len(sent))
		}
		got := make([]byte, 2000*1024)
		_, err := io.ReadFull(far, got)
		synctest.Wait()
		if err != nil || !bytes.Equal(got, sent) {
			t.Errorf("the bytes differ; the error is %v", err)
		}
	})
}

func TestHeartbeatsKeepABlockedSocketOpenAndSilenceEndsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		s := newSocket(near)
		defer s.Close()
		s.expectWithin(20 * time.Second)
		ended := make(chan error, 1)
		go func() { _, _ = io.Copy(io.Discard, s) }()
		go func() {
			var err error
			for err == nil {
				_, err = s.Write(make([]byte, 1024))
			}
			ended <- err
		}()
		for range 100 {
			time.Sleep(5 * time.Second)
			if len(ended) > 0 {
				t.Fatalf("it ended with %v", <-ended)
			}
			_, _ = far.Write([]byte{8})
		}
		if err := <-ended; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the blocked write ended with %v", err)
		}
	})
}
