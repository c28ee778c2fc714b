package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"example.com/warren/integration/brokertest/internal/local"
	"example.com/warren/integration/brokertest/internal/ports"
)

// PostgreSQL's own meanings for signals.
const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

// findBinaries returns the folder of the server's programs, which packagers often leave off PATH.
func findBinaries() (dir string, found bool) {
	if runtime.GOOS == "windows" {
		return "", false
	}
	if path, err := exec.LookPath("postgres"); err == nil {
		return filepath.Dir(path), true
	}
	for _, pattern := range []string{"/usr/lib/postgresql/*", "/usr/pgsql-*", "/opt/homebrew/opt/postgresql@*", "/usr/local/opt/postgresql@*"} {
		if paths, _ := filepath.Glob(pattern + "/bin/postgres"); len(paths) > 0 {
			return filepath.Dir(slices.Max(paths)), true
		}
	}
	return "", false
}

type process struct {
	bin    string
	port   int
	flags  []string
	dir    *local.Dir
	runAs  func(*exec.Cmd)
	server *local.Process
}

func newProcess(ctx context.Context, bin string, port int, password string, flags []string) (*process, error) {
	dir, err := local.NewDir()
	if err != nil {
		return nil, err
	}
	p := &process{bin: bin, port: port, flags: flags, dir: dir, runAs: func(*exec.Cmd) {}}
	if err := p.initialise(ctx, password); err != nil {
		return nil, errors.Join(fmt.Errorf("create a PostgreSQL data folder: %w", err), dir.Remove())
	}
	return p, nil
}

func (p *process) initialise(ctx context.Context, password string) error {
	passwordFile := filepath.Join(p.dir.Path, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := p.dropRoot(p.dir.Path, passwordFile); err != nil {
			return fmt.Errorf("find a user other than root, which PostgreSQL refuses: %w", err)
		}
	}
	initdb := p.command(ctx, "initdb", "--username", superuser, "--pwfile", passwordFile,
		"--auth", "scram-sha-256", "--encoding", "UTF8", "--no-locale", "--no-sync")
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

// dropRoot makes commands run as the user nobody, who is given the paths.
func (p *process) dropRoot(paths ...string) error {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	for _, path := range paths {
		if err := os.Chown(path, uid, gid); err != nil {
			return err
		}
	}
	p.runAs = func(cmd *exec.Cmd) { local.RunAs(cmd, uint32(uid), uint32(gid)) }
	return nil
}

// command inherits none of the caller's PG* settings, which may describe a real server.
func (p *process) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(p.bin, name), args...)
	cmd.Dir = p.dir.Path
	cmd.Env = []string{"PGDATA=" + filepath.Join(p.dir.Path, "data"), "LC_ALL=C", "TZ=UTC"}
	p.runAs(cmd)
	return cmd
}

func (*process) host() string { return ports.Loopback }

func (p *process) start(ctx context.Context) (err error) {
	if p.server.Running() {
		return nil
	}
	args := append([]string{"-h", ports.Loopback, "-p", strconv.Itoa(p.port), "-c", "unix_socket_directories="}, p.flags...)
	p.server, err = local.Spawn(p.command(context.WithoutCancel(ctx), "postgres", args...), p.logFile(), immediateShutdown)
	return err
}

func (p *process) stop(ctx context.Context) error { return p.server.End(ctx, fastShutdown) }

func (p *process) running(context.Context) (bool, error) { return p.server.Running(), nil }

func (p *process) logs(context.Context) (string, error) {
	logs, err := os.ReadFile(p.logFile())
	return string(logs), err
}

func (p *process) logFile() string { return filepath.Join(p.dir.Path, "log") }

func (p *process) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return errors.Join(p.server.End(ctx, immediateShutdown), p.dir.Remove())
}
