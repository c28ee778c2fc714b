package local

import (
	"errors"
	"os/exec"
	"syscall"
)

// Windows has no process groups to signal, so servers there run in containers only.

// SetPaused is not supported.
func (*Process) SetPaused(bool) error { return errors.ErrUnsupported }

// RunAs does nothing.
func RunAs(*exec.Cmd, uint32, uint32) {}

func (*Process) signal(syscall.Signal) error { return errors.ErrUnsupported }

func detach(*exec.Cmd) {}
