// Package engine runs containers through Testcontainers, and removes them with or without its reaper.
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"

	"example.com/warren/integration/brokertest/internal/local"
	"example.com/warren/integration/brokertest/internal/ports"
)

// Testcontainers has one logger for the whole program, which by default writes a banner to stderr.
func init() { log.SetDefault(log.NewNoopLogger()) }

// label marks what a Session made; its value is the session's name.
const label = "brokertest"

// sweep removes a session's objects with the docker command, should this program die.
const sweep = `export DOCKER_HOST="$1"; sleep 1
docker rm --force --volumes $(docker ps --all --quiet --filter "label=$2")
docker volume rm $(docker volume ls --quiet --filter "label=$2")
docker network rm $(docker network ls --quiet --filter "label=$2")`

// Session owns some containers, their volumes and the network between them.
type Session struct {
	// Host is where published ports are reached.
	Host string

	name     string
	provider *testcontainers.DockerProvider
	client   client.APIClient
	dismiss  func()
}

// Connect finds the Docker engine, or says why there is none that may be used.
func Connect(ctx context.Context) (*Session, error) {
	provider, err := findProvider(ctx)
	if err != nil {
		return nil, err
	}
	s := &Session{name: "brokertest-" + strings.ToLower(rand.Text()[:10]), provider: provider, client: provider.Client()}
	endpoint, err := provider.DaemonHost(ctx)
	if err == nil {
		s.Host, err = vetHost(endpoint, s.client.DaemonHost(), os.Getenv("TESTCONTAINERS_HOST_OVERRIDE"))
	}
	if err == nil {
		s.dismiss, err = local.Janitor(sweep, s.client.DaemonHost(), label+"="+s.name)
	}
	if err != nil {
		return nil, errors.Join(err, provider.Close())
	}
	return s, nil
}

func findProvider(ctx context.Context) (provider *testcontainers.DockerProvider, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// Testcontainers would move on from a dead DOCKER_HOST to some other engine.
	if os.Getenv("DOCKER_HOST") != "" {
		named, err := client.New(client.FromEnv)
		if err != nil {
			return nil, fmt.Errorf("DOCKER_HOST: %w", err)
		}
		defer named.Close()
		if _, err := named.Ping(ctx, client.PingOptions{}); err != nil {
			return nil, fmt.Errorf("DOCKER_HOST: %w", err)
		}
	}
	// Some of its ways of finding no engine are panics.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("no Docker engine found: %v", cause)
		}
	}()
	if provider, err = testcontainers.NewDockerProvider(); err != nil {
		return nil, fmt.Errorf("no Docker engine found: %w", err)
	}
	return provider, provider.Health(ctx)
}

// vetHost accepts the host that Testcontainers would dial only if it is this machine or the user named it.
// Inside a container the library guesses the default gateway, which may be somebody else's machine.
func vetHost(host, daemonURL, override string) (string, error) {
	if ip, err := netip.ParseAddr(host); host == "localhost" || err == nil && ip.IsLoopback() {
		return ports.Loopback, nil
	}
	if host == override || strings.HasPrefix(daemonURL, "tcp://") || strings.HasPrefix(daemonURL, "ssh://") {
		return host, nil
	}
	return "", fmt.Errorf("containers would be reached at %s, which is a guess and not loopback; "+
		"set TESTCONTAINERS_HOST_OVERRIDE to the engine's address (127.0.0.1 if it runs here)", host)
}

// Pull fetches an image unless the engine has it, and calls starting before it does.
func (s *Session) Pull(ctx context.Context, image string, starting func()) error {
	if _, err := s.client.ImageInspect(ctx, image); err == nil {
		return nil
	}
	starting()
	if err := s.provider.PullImage(ctx, image); err != nil {
		return fmt.Errorf("pull %s: %w", image, err)
	}
	return nil
}

// labels also holds Testcontainers' own, by which its reaper finds what to remove.
func (s *Session) labels() map[string]string {
	labels := testcontainers.GenericLabels()
	labels[label] = s.name
	return labels
}

// Close removes all that the session made. It goes by label, to find what a cancelled call left half made.
func (s *Session) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	ours := make(client.Filters).Add("label", label+"="+s.name)

	containers, err := s.client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: ours})
	errs := []error{err}
	for _, c := range containers.Items {
		_, err := s.client.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		errs = append(errs, err)
	}
	volumes, err := s.client.VolumeList(ctx, client.VolumeListOptions{Filters: ours})
	errs = append(errs, err)
	for _, v := range volumes.Items {
		_, err := s.client.VolumeRemove(ctx, v.Name, client.VolumeRemoveOptions{Force: true})
		errs = append(errs, err)
	}
	networks, err := s.client.NetworkList(ctx, client.NetworkListOptions{Filters: ours})
	errs = append(errs, err)
	for _, n := range networks.Items {
		_, err := s.client.NetworkRemove(ctx, n.ID, client.NetworkRemoveOptions{})
		errs = append(errs, err)
	}
	if err = errors.Join(errs...); err == nil {
		s.dismiss() // else the janitor tries again when this program ends
	}
	return errors.Join(err, s.provider.Close())
}
