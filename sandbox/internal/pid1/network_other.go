//go:build !linux

package pid1

import (
	"errors"

	"github.com/mcpcage/mcpcage/sandbox/internal/tap"
)

func openNetwork(Network, string, *link) (follow func(tap.Plan) error, watch func(), err error) {
	return nil, nil, errors.ErrUnsupported
}
