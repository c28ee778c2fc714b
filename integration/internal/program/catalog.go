// Package program finds or builds Warren's programs and runs them as processes, as a user would.
package program

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// The programs, by their folder in the repository. A catalog made by Source also builds any other folder.
const (
	SimpleSend    = "simple-send"
	SimpleReceive = "simple-receive"
	Publisher     = "pubsub-publisher"
	Subscriber    = "pubsub-subscriber"
	RPCClient     = "rpc-client"
	RPCServer     = "rpc-server"
	Scheduler     = "scheduler"
)

// Catalog knows where the programs are. It is safe for concurrent use.
type Catalog struct {
	dir    string
	source string   // the repository, or "" if the programs are installed
	builds sync.Map // name to func() error, each run once
}

// Installed returns the programs that are in the same folder as the running executable.
func Installed() (*Catalog, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the folder of this executable: %w", err)
	}
	c := &Catalog{dir: filepath.Dir(self)}
	return c, c.Prepare()
}

// Source returns programs that are built into dir on first use, from the checkout that holds the working directory.
// They have the race detector if the running executable has.
func Source(dir string) (*Catalog, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the checkout: %w", err)
	}
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.work")); err == nil {
			return &Catalog{dir: dir, source: root}, nil
		}
	}
	return nil, errors.New("finding the checkout: there is no go.work in or above the working directory")
}

// Prepare makes sure that all seven programs are there.
func (c *Catalog) Prepare() error {
	for _, name := range []string{SimpleSend, SimpleReceive, Publisher, Subscriber, RPCClient, RPCServer, Scheduler} {
		if _, err := c.Path(name); err != nil {
			return err
		}
	}
	return nil
}

// Path returns the executable of the named program. An absolute path stands for itself.
func (c *Catalog) Path(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	path := filepath.Join(c.dir, strings.ReplaceAll(name, "/", "-"))
	if c.source != "" {
		once, _ := c.builds.LoadOrStore(name, sync.OnceValue(func() error { return c.build(name, path) }))
		return path, once.(func() error)()
	}
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("%s is not in %s: warren runs the programs beside it, where `make build` and `make install` put them", name, c.dir)
	}
	return path, nil
}

func (c *Catalog) build(name, path string) error {
	// Stamping the revision would run git, and debug information doubles the time to link.
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", args...)
	cmd.Dir = filepath.Join(c.source, name)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return nil
}
