//go:build !linux

package cageinit

import (
	"errors"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

func checkCage(launch Launch) error {
	if len(launch.Readable) > 0 {
		return errors.ErrUnsupported
	}
	return nil
}

func confineThread(Launch, supervisor.Route) (serve func(), failure Report) {
	return func() {}, Report{}
}

func openNetwork(Launch, *link) (follow func(intercept.Listeners) error, route supervisor.Route, err error) {
	return nil, nil, errors.ErrUnsupported
}

// Children finds none, since only Linux hands orphans to a process other than the first.
func Children() []int { return nil }

func locateInTree(*Launch) error { return nil }
