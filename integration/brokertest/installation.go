package brokertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// An installation is a RabbitMQ on this machine: the folders that hold its scripts (first) and Erlang.
type installation []string

// command finds one of the installation's programs, or else leaves it to PATH.
func (in installation) command(name string) string {
	for _, dir := range in {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	return name
}

// installer gets installations from conda-forge, or else from PATH.
type installer struct {
	conda    string // micromamba or the like, if there is one
	onPath   installation
	progress io.Writer
}

func findInstaller(progress io.Writer) (installer, error) {
	i := installer{progress: progress}
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			i.conda = path
			break
		}
	}
	if server, err := exec.LookPath("rabbitmq-server"); err == nil {
		i.onPath = installation{filepath.Dir(server)}
		// What Linux packages put on PATH are wrappers that switch to the system's rabbitmq user.
		if dir := filepath.Dir(server); dir == "/usr/sbin" || dir == "/sbin" || dir == "/usr/bin" {
			i.onPath = installation{"/usr/lib/rabbitmq/bin", dir}
		}
	}
	if i.conda == "" && i.onPath == nil {
		return i, errors.New("none of micromamba, mamba, conda and rabbitmq-server is on PATH")
	}
	return i, nil
}

// get returns an installation of version. One from PATH may prove to be another version once it runs.
func (i installer) get(ctx context.Context, version string) (installation, error) {
	if i.conda == "" {
		return i.onPath, nil
	}
	prefix, err := i.cached(ctx, version)
	switch {
	case err == nil:
		return installation{filepath.Join(prefix, "lib", "rabbitmq", "sbin"), filepath.Join(prefix, "bin")}, nil
	case i.onPath != nil && ctx.Err() == nil:
		fmt.Fprintf(i.progress, "conda-forge did not supply RabbitMQ %s; trying the one on PATH\n", version)
		return i.onPath, nil
	default:
		return nil, fmt.Errorf("install RabbitMQ %s from conda-forge (the docker runtime has more versions): %w", version, err)
	}
}

// cached returns a conda prefix in the user's cache, filling it first if no earlier call finished doing so.
func (i installer) cached(ctx context.Context, version string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "brokertest")
	prefix := filepath.Join(cache, "rabbitmq-"+version)
	complete := filepath.Join(prefix, ".complete")
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	// go test runs packages side by side, and each may want the same version.
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(complete); err == nil {
		return prefix, nil
	}

	fmt.Fprintf(i.progress, "Installing RabbitMQ %s into %s (only this once)\n", version, prefix)
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	create := exec.CommandContext(ctx, i.conda, "create", "--quiet", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "rabbitmq-server="+version)
	if output, err := create.CombinedOutput(); err != nil {
		return "", errors.Join(fmt.Errorf("%w\n%s", err, output), os.RemoveAll(prefix))
	}
	return prefix, os.WriteFile(complete, nil, 0o644)
}
