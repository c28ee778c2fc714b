package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"example.com/warren/integration/brokertest/internal/engine"
)

// The official image's user, and its home. The entrypoint gives that user all that is in there.
const (
	imageUser = "rabbitmq"
	imageHome = "/var/lib/rabbitmq"
)

type dockerBackend struct {
	session    *engine.Session
	repository string
	progress   io.Writer
}

func openDocker(ctx context.Context, progress io.Writer) (*dockerBackend, error) {
	session, err := engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &dockerBackend{session: session, repository: cmp.Or(os.Getenv("RABBITMQ_IMAGE"), "rabbitmq"), progress: progress}, nil
}

func (d *dockerBackend) host() string { return d.session.Host }
func (d *dockerBackend) close() error { return d.session.Close() }

func (d *dockerBackend) image(version string) string { return d.repository + ":" + version }

func (d *dockerBackend) fetch(ctx context.Context, version string) error {
	err := d.session.Pull(ctx, d.image(version), func() { fmt.Fprintf(d.progress, "Pulling %s\n", d.image(version)) })
	if err != nil {
		return fmt.Errorf("%w; check the version, name another repository in RABBITMQ_IMAGE, or set BROKER_RUNTIME=process", err)
	}
	return nil
}

func (d *dockerBackend) newMachine(number int, public listeners) (machine, error) {
	return &dockerMachine{backend: d, hostname: fmt.Sprintf("node%d", number), public: public}, nil
}

// dockerMachine is a volume, with a new container for each version that runs on it.
type dockerMachine struct {
	backend  *dockerBackend
	hostname string
	public   listeners

	mu          sync.Mutex // lets exec and logs run beside install
	container   *engine.Container
	earlierLogs string // of the containers that this one replaced
}

func (m *dockerMachine) layout() layout {
	return layout{
		node:  "rabbit@" + m.hostname,
		home:  imageHome,
		ip:    "0.0.0.0",
		ports: listeners{amqp: 5672, amqps: 5671, management: 15672},
	}
}

func (m *dockerMachine) install(ctx context.Context, version string, env map[string]string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	inside := m.layout().ports
	container, err := m.backend.session.Create(ctx, engine.Spec{
		Image:    m.backend.image(version),
		Hostname: m.hostname,
		Env:      env,
		Ports:    map[int]int{inside.amqp: m.public.amqp, inside.amqps: m.public.amqps, inside.management: m.public.management},
		DataDir:  imageHome,
	})
	if err != nil {
		return err
	}
	old := m.container
	m.container = container
	if old == nil {
		return nil
	}
	logs, err := old.Logs(ctx)
	m.earlierLogs += logs
	return errors.Join(err, old.Remove(ctx))
}

func (m *dockerMachine) writeFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error {
	return m.container.WriteFile(ctx, path.Join(imageHome, name), content, mode)
}

func (m *dockerMachine) start(ctx context.Context) error { return m.container.Start(ctx) }
func (m *dockerMachine) stop(ctx context.Context) error  { return m.container.Stop(ctx) }
func (m *dockerMachine) kill(ctx context.Context) error  { return m.container.Kill(ctx) }

func (m *dockerMachine) setPaused(ctx context.Context, paused bool) error {
	return m.container.SetPaused(ctx, paused)
}

func (m *dockerMachine) running(ctx context.Context) (bool, error) { return m.container.Running(ctx) }

func (m *dockerMachine) exec(ctx context.Context, command []string) (stdout, stderr []byte, err error) {
	m.mu.Lock()
	container := m.container
	m.mu.Unlock()
	return container.Exec(ctx, imageUser, command)
}

func (m *dockerMachine) logs(ctx context.Context) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	logs, err := m.container.Logs(ctx)
	return m.earlierLogs + logs, err
}
