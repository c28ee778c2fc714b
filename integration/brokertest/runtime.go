package brokertest

import (
	"context"
	"fmt"
	"io/fs"
)

// A backend is a Runtime at work for one broker.
type backend interface {
	// host is where the nodes' ports are reached.
	host() string
	// fetch makes a version available, downloading it if need be.
	fetch(ctx context.Context, version string) error
	// newMachine makes a place for a node with the given number (from 1) and host ports.
	newMachine(number int, public listeners) (machine, error)
	// close ends every node and removes its data.
	close() error
}

// A machine runs one node and keeps its home folder, which holds its settings and data.
// Only layout, exec and logs may be called while another call is under way.
type machine interface {
	layout() layout
	// install sets the fetched version and the environment of a node that is not running.
	install(ctx context.Context, version string, env map[string]string) error
	// writeFile writes a file, named relative to the home folder.
	writeFile(ctx context.Context, name string, content []byte, mode fs.FileMode) error
	start(ctx context.Context) error
	stop(ctx context.Context) error
	kill(ctx context.Context) error
	setPaused(ctx context.Context, paused bool) error
	running(ctx context.Context) (bool, error)
	exec(ctx context.Context, command []string) (stdout, stderr []byte, err error)
	logs(ctx context.Context) (string, error)
}

// listeners are a node's ports.
type listeners struct{ amqp, amqps, management int }

// layout is a machine as its node sees it.
type layout struct {
	node   string // the Erlang node name
	home   string
	ip     string // to listen on
	ports  listeners
	config string // rabbitmq.conf lines that this runtime needs
}

// openBackend opens the runtime that opts names, or else the first that is available.
func openBackend(ctx context.Context, opts Options) (backend, Runtime, error) {
	switch opts.Runtime {
	case Docker:
		docker, err := openDocker(ctx, opts.Progress)
		if err != nil {
			return nil, "", fmt.Errorf("the docker runtime is not available: %w", err)
		}
		return docker, Docker, nil
	case Process:
		process, err := openProcess(opts.Progress)
		if err != nil {
			return nil, "", fmt.Errorf("the process runtime is not available: %w", err)
		}
		return process, Process, nil
	}
	docker, dockerErr := openDocker(ctx, opts.Progress)
	if dockerErr == nil {
		return docker, Docker, nil
	}
	process, processErr := openProcess(opts.Progress)
	if processErr == nil {
		return process, Process, nil
	}
	return nil, "", fmt.Errorf("there is no way to run RabbitMQ here. Do one of these:\n"+
		"  - start a Docker engine\n"+
		"  - install micromamba, mamba or conda, to fetch RabbitMQ from conda-forge\n"+
		"  - install RabbitMQ, with rabbitmq-server on PATH\n"+
		"docker: %w\nprocess: %w", dockerErr, processErr)
}
