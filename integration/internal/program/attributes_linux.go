package program

import "syscall"

// attributes has the kernel kill the child if this process dies without cleaning up, as a test that times out does.
func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
