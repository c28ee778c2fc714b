package main

import "errors"

// The exit statuses other than 0.
const (
	exitFailed      = 1 // the command ran, and something is wrong; the status of any error that names no other
	exitUsage       = 2
	exitCouldNotRun = 3 // there is no verdict either way
)

// exitError is an error that chooses the exit status.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// withStatus makes err, unless it is nil, end the command with the given status.
func withStatus(status int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, status}
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return exitFailed
}
