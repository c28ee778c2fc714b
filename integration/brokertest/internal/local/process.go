package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Process is a server in a process group of its own, where the terminal's Ctrl-C does not reach it.
type Process struct {
	pid    int
	exited chan struct{}
}

// Spawn starts cmd with its output appended to logFile. If this program ends first, the server gets orphanSignal.
func Spawn(cmd *exec.Cmd, logFile string, orphanSignal syscall.Signal) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}

	p := &Process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	dismiss, err := Janitor(`kill -"$1" -"$2"`, strconv.Itoa(int(orphanSignal)), strconv.Itoa(p.pid))
	if err != nil {
		return nil, errors.Join(err, p.signal(syscall.SIGKILL), cmd.Wait())
	}
	go func() {
		_ = cmd.Wait() // Servers here are killed on purpose; the log says why one failed.
		dismiss()
		close(p.exited)
	}()
	return p, nil
}

// Running reports whether the process has yet to exit. A nil Process is not running.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// End sends the signal to the process's group, if it is running, and waits for it to exit.
func (p *Process) End(ctx context.Context, signal syscall.Signal) error {
	if !p.Running() {
		return nil
	}
	if err := p.signal(signal); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for process %d to exit: %w", p.pid, ctx.Err())
	}
}
