package main

import (
	"fmt"

	"example.com/warren/shared/service"
)

type versionCommand struct{}

// Run prints the version.
func (versionCommand) Run() error {
	_, err := fmt.Println("warren", service.Version)
	return err
}
