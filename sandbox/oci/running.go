package oci

import (
	"context"
	"errors"

	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// EngineRuns returns why Docker, or Podman in its place, can't be used now, or nil if it can.
func EngineRuns(ctx context.Context) error {
	engine, found := program.FindEngine()
	if !found {
		return errors.New("there is no Docker on this machine")
	}
	if _, err := engine.Ask(ctx, "version", "--format", "{{.Server.Version}}"); err != nil {
		return errors.New("the daemon of Docker doesn't answer")
	}
	return nil
}
