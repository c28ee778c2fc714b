//go:build unix

package local

import (
	"errors"
	"os/exec"
	"syscall"
)

// SetPaused freezes or thaws a running process.
func (p *Process) SetPaused(paused bool) error {
	if !paused {
		return p.signal(syscall.SIGCONT)
	}
	if err := p.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	// Threads run on for a moment after the signal is sent. This returns once all have stopped.
	for {
		if _, err := syscall.Wait4(p.pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// RunAs makes cmd run as another user.
func RunAs(cmd *exec.Cmd, uid, gid uint32) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: gid}}
}

func (p *Process) signal(signal syscall.Signal) error {
	return syscall.Kill(-p.pid, signal)
}

func detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Setsid = true
}
