// Package local runs processes and makes folders that do not outlive this program, however it ends.
package local

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
)

// Janitor starts a shell that runs script if this program ends before calling dismiss.
// The shell waits on a pipe, which the system closes even after kill -9.
// On Windows it does nothing.
func Janitor(script string, args ...string) (dismiss func(), err error) {
	if runtime.GOOS == "windows" {
		return func() {}, nil
	}
	script = `trap '' HUP INT TERM; read -r dismissed && exit; ` + script
	cmd := exec.Command("/bin/sh", append([]string{"-c", script, "brokertest-janitor"}, args...)...)
	detach(cmd)
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the clean-up shell: %w", err)
	}
	return func() {
		// These fail only if the shell has gone already.
		_, _ = fmt.Fprintln(pipe)
		_ = cmd.Wait()
	}, nil
}

// Dir is a temporary folder.
type Dir struct {
	Path    string
	dismiss func()
}

// NewDir makes a temporary folder that only its owner can read.
func NewDir() (*Dir, error) {
	path, err := os.MkdirTemp("", "brokertest-")
	if err != nil {
		return nil, err
	}
	// The pause lets other janitors end the processes that write here.
	dismiss, err := Janitor(`sleep 1; rm -rf "$1"`, path)
	if err != nil {
		_ = os.Remove(path)
		return nil, err
	}
	return &Dir{Path: path, dismiss: dismiss}, nil
}

// Remove deletes the folder and all in it.
func (d *Dir) Remove() error {
	defer d.dismiss()
	return os.RemoveAll(d.Path)
}
