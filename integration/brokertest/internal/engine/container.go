package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/netip"
	"strconv"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"example.com/warren/integration/brokertest/internal/ports"
)

// Spec describes a container.
type Spec struct {
	Image    string
	Hostname string // by which the session's other containers reach it
	Env      map[string]string
	Cmd      []string    // default: the image's
	Ports    map[int]int // host port by container port
	DataDir  string      // if set, a folder that passes to the next container with this Hostname
}

// Container is a container that can be stopped and started again on the same host ports.
type Container struct {
	inner  testcontainers.Container
	id     string
	client client.APIClient
}

// Create makes a container without starting it. Calls must not overlap.
func (s *Session) Create(ctx context.Context, spec Spec) (*Container, error) {
	if err := s.ensureNetwork(ctx); err != nil {
		return nil, fmt.Errorf("create a Docker network: %w", err)
	}
	var mounts []mount.Mount
	if spec.DataDir != "" {
		mounts = []mount.Mount{{
			Type: mount.TypeVolume, Source: s.name + "-" + spec.Hostname, Target: spec.DataDir,
			VolumeOptions: &mount.VolumeOptions{Labels: s.labels()},
		}}
	}
	exposed, bindings := s.publish(spec.Ports)
	inner, err := s.provider.CreateContainer(ctx, testcontainers.ContainerRequest{
		Image:          spec.Image,
		Env:            spec.Env,
		Cmd:            spec.Cmd,
		Labels:         map[string]string{label: s.name},
		ExposedPorts:   exposed,
		Networks:       []string{s.name},
		NetworkAliases: map[string][]string{s.name: {spec.Hostname}},
		ConfigModifier: func(c *container.Config) { c.Hostname = spec.Hostname },
		HostConfigModifier: func(c *container.HostConfig) {
			c.PortBindings = bindings
			c.Mounts = mounts
		},
	})
	if err != nil {
		return nil, fmt.Errorf("create a container of %s: %w", spec.Image, err)
	}
	return &Container{inner: inner, id: inner.GetContainerID(), client: s.client}, nil
}

func (s *Session) ensureNetwork(ctx context.Context) error {
	if _, err := s.client.NetworkInspect(ctx, s.name, client.NetworkInspectOptions{}); err == nil {
		return nil
	}
	_, err := s.client.NetworkCreate(ctx, s.name, client.NetworkCreateOptions{Labels: s.labels()})
	return err
}

// publish binds ports to loopback, unless the user named an engine that is reached from outside.
func (s *Session) publish(hostPorts map[int]int) (exposed []string, bindings network.PortMap) {
	ip := netip.IPv4Unspecified()
	if s.Host == ports.Loopback {
		ip = netip.MustParseAddr(ports.Loopback)
	}
	bindings = network.PortMap{}
	for inside, outside := range hostPorts {
		port := strconv.Itoa(inside) + "/tcp"
		exposed = append(exposed, port)
		bindings[network.MustParsePort(port)] = []network.PortBinding{{HostIP: ip, HostPort: strconv.Itoa(outside)}}
	}
	return exposed, bindings
}

// Start starts the container, if it is not running.
func (c *Container) Start(ctx context.Context) error {
	_, err := c.client.ContainerStart(ctx, c.id, client.ContainerStartOptions{})
	return err
}

// Stop sends the image's stop signal and waits for the container to exit.
func (c *Container) Stop(ctx context.Context) error {
	_, err := c.client.ContainerStop(ctx, c.id, client.ContainerStopOptions{Timeout: new(-1)})
	return err
}

// Kill sends SIGKILL to a running container and waits for it to exit.
func (c *Container) Kill(ctx context.Context) error {
	if _, err := c.client.ContainerKill(ctx, c.id, client.ContainerKillOptions{}); err != nil {
		return err
	}
	wait := c.client.ContainerWait(ctx, c.id, client.ContainerWaitOptions{})
	select {
	case <-wait.Result:
		return nil
	case err := <-wait.Error:
		return err
	}
}

// SetPaused freezes or thaws the container.
func (c *Container) SetPaused(ctx context.Context, paused bool) (err error) {
	if paused {
		_, err = c.client.ContainerPause(ctx, c.id, client.ContainerPauseOptions{})
	} else {
		_, err = c.client.ContainerUnpause(ctx, c.id, client.ContainerUnpauseOptions{})
	}
	return err
}

// Running reports whether the container is running or paused.
func (c *Container) Running(ctx context.Context) (bool, error) {
	state, err := c.inner.State(ctx)
	return err == nil && state.Running, err
}

// Exec runs a command as user and returns its output. An exit status other than 0 is an error.
func (c *Container) Exec(ctx context.Context, user string, command []string) (stdout, stderr []byte, err error) {
	created, err := c.client.ExecCreate(ctx, c.id, client.ExecCreateOptions{User: user, Cmd: command, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return nil, nil, err
	}
	// Testcontainers' Exec reads nothing until the command exits, which one with much to print never does.
	stream, err := c.client.ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, stream.Close)()
	var out, errOut bytes.Buffer
	if _, err := stdcopy.StdCopy(&out, &errOut, stream.Reader); err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	result, err := c.client.ExecInspect(ctx, created.ID, client.ExecInspectOptions{})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit status %d", result.ExitCode)
	}
	return out.Bytes(), errOut.Bytes(), err
}

// WriteFile writes a file, owned by root, in a running or stopped container.
func (c *Container) WriteFile(ctx context.Context, path string, content []byte, mode fs.FileMode) error {
	return c.inner.CopyToContainer(ctx, content, path, int64(mode))
}

// Logs returns all that the container has printed.
func (c *Container) Logs(ctx context.Context) (string, error) {
	stream, err := c.client.ContainerLogs(ctx, c.id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true})
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var logs bytes.Buffer
	_, err = stdcopy.StdCopy(&logs, &logs, stream)
	return logs.String(), err
}

// Remove removes a stopped container and keeps its DataDir.
func (c *Container) Remove(ctx context.Context) error {
	_, err := c.client.ContainerRemove(ctx, c.id, client.ContainerRemoveOptions{})
	return err
}
