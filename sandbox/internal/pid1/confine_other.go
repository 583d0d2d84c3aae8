//go:build !linux

package pid1

import "errors"

func harden() error { return nil }

func confine(launch Launch) error {
	if len(launch.Readable) > 0 {
		return errors.ErrUnsupported
	}
	return nil
}
