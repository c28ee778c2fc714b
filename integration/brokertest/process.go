package brokertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/warren/integration/brokertest/internal/local"
	"example.com/warren/integration/brokertest/internal/poll"
	"example.com/warren/integration/brokertest/internal/ports"
)

// pluginListeners moves the listeners of bundled plugins, which default to fixed ports on every interface.
var pluginListeners = []string{
	"mqtt.listeners.tcp.default = %s:%d\n",
	"stomp.listeners.tcp.default = %s:%d\n",
	"stream.listeners.tcp.default = %s:%d\n",
	"prometheus.tcp.ip = %s\nprometheus.tcp.port = %d\n",
	"web_mqtt.tcp.ip = %s\nweb_mqtt.tcp.port = %d\n",
	"web_stomp.tcp.ip = %s\nweb_stomp.tcp.port = %d\n",
}

// processBackend runs nodes in one temporary folder. They find each other
// through an epmd of their own, and so cannot meet any other node on this machine.
type processBackend struct {
	installer installer
	dir       *local.Dir
	ports     ports.Set
	epmdPort  int
	machines  []*processMachine

	mu       sync.Mutex
	versions map[string]installation
	epmd     *local.Process
}

func openProcess(progress io.Writer) (*processBackend, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("it needs Linux or macOS")
	}
	installer, err := findInstaller(progress)
	if err != nil {
		return nil, err
	}
	p := &processBackend{installer: installer, versions: map[string]installation{}}
	if p.epmdPort, err = p.ports.Reserve(0); err != nil {
		return nil, err
	}
	if p.dir, err = local.NewDir(); err != nil {
		p.ports.Release()
		return nil, err
	}
	return p, nil
}

func (*processBackend) host() string { return ports.Loopback }

func (p *processBackend) fetch(ctx context.Context, version string) error {
	_, err := p.installation(ctx, version)
	return err
}

func (p *processBackend) installation(ctx context.Context, version string) (in installation, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.versions[version] == nil {
		p.versions[version], err = p.installer.get(ctx, version)
	}
	return p.versions[version], err
}

// ensureEPMD starts epmd in the foreground. Left to Erlang, it would be a daemon that outlives the nodes.
func (p *processBackend) ensureEPMD(ctx context.Context, in installation) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.epmd.Running() {
		return nil
	}
	cmd := exec.Command(in.command("epmd"), "-address", ports.Loopback, "-port", strconv.Itoa(p.epmdPort))
	if p.epmd, err = local.Spawn(cmd, filepath.Join(p.dir.Path, "epmd.log"), syscall.SIGKILL); err != nil {
		return fmt.Errorf("start Erlang's epmd: %w", err)
	}
	return poll.Until(ctx, func(ctx context.Context) error {
		if !p.epmd.Running() {
			return fmt.Errorf("start Erlang's epmd: %w", poll.ErrExited)
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", ports.Addr(ports.Loopback, p.epmdPort))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p *processBackend) newMachine(number int, public listeners) (machine, error) {
	name := fmt.Sprintf("rabbit%d", number)
	place := layout{node: name + "@localhost", home: filepath.Join(p.dir.Path, name), ip: ports.Loopback, ports: public}
	for _, lines := range pluginListeners {
		port, err := p.ports.Reserve(0)
		if err != nil {
			return nil, err
		}
		place.config += fmt.Sprintf(lines, ports.Loopback, port)
	}
	distPort, err := p.ports.Reserve(0)
	if err != nil {
		return nil, err
	}
	m := &processMachine{backend: p, place: place, distPort: distPort}
	p.machines = append(p.machines, m)
	return m, nil
}

func (p *processBackend) close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	defer p.ports.Release()
	var errs []error
	for _, m := range p.machines {
		errs = append(errs, m.kill(ctx))
	}
	return errors.Join(append(errs, p.epmd.End(ctx, syscall.SIGKILL), p.dir.Remove())...)
}

type processMachine struct {
	backend  *processBackend
	place    layout
	distPort int

	mu        sync.Mutex // lets exec run beside install
	installed installation
	env       []string
	server    *local.Process
}

func (m *processMachine) layout() layout { return m.place }

// install builds the environment from nothing: the caller's RABBITMQ_* and ERL_* may describe a real broker.
func (m *processMachine) install(ctx context.Context, version string, env map[string]string) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.installed, err = m.backend.installation(ctx, version); err != nil {
		return err
	}
	home := m.place.home
	m.env = []string{
		"PATH=" + strings.Join(append(slices.Clone(m.installed), os.Getenv("PATH")), ":"),
		"HOME=" + home,
		"TMPDIR=" + home,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=" + ports.Loopback,
		"ERL_EPMD_PORT=" + strconv.Itoa(m.backend.epmdPort),
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}", // reaches the CLI tools too
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(m.distPort),
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(home, "rabbitmq-env.conf"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(home, "mnesia"),
		"RABBITMQ_LOG_BASE=" + filepath.Join(home, "log"),
		"RUNNING_UNDER_SYSTEMD=true", // makes the start script become the node, and not its parent
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		m.env = append(m.env, name+"="+env[name])
	}
	return nil
}

func (m *processMachine) writeFile(_ context.Context, name string, content []byte, mode fs.FileMode) error {
	path := filepath.Join(m.place.home, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}

func (m *processMachine) start(ctx context.Context) (err error) {
	if err := m.backend.ensureEPMD(ctx, m.installed); err != nil {
		return err
	}
	cmd := exec.Command(m.installed.command("rabbitmq-server"))
	cmd.Env, cmd.Dir = m.env, m.place.home
	m.server, err = local.Spawn(cmd, m.logFile(), syscall.SIGKILL)
	return err
}

func (m *processMachine) stop(ctx context.Context) error { return m.server.End(ctx, syscall.SIGTERM) }
func (m *processMachine) kill(ctx context.Context) error { return m.server.End(ctx, syscall.SIGKILL) }

func (m *processMachine) setPaused(_ context.Context, paused bool) error {
	return m.server.SetPaused(paused)
}

func (m *processMachine) running(context.Context) (bool, error) { return m.server.Running(), nil }

func (m *processMachine) exec(ctx context.Context, command []string) (stdout, stderr []byte, err error) {
	var errOut bytes.Buffer
	m.mu.Lock()
	cmd := exec.CommandContext(ctx, m.installed.command(command[0]), command[1:]...)
	cmd.Env, cmd.Dir, cmd.Stderr = m.env, m.place.home, &errOut
	m.mu.Unlock()
	cmd.WaitDelay = 5 * time.Second
	stdout, err = cmd.Output()
	return stdout, errOut.Bytes(), err
}

func (m *processMachine) logs(context.Context) (string, error) {
	logs, err := os.ReadFile(m.logFile())
	return string(logs), err
}

func (m *processMachine) logFile() string { return filepath.Join(m.place.home, "console.log") }
