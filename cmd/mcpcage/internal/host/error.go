package host

import (
	"errors"
	"fmt"
)

// An Error is a failure with its remedies and, if a server ran, its last words.
type Error struct {
	err        error
	hints      []string
	stderr     []string
	ran        bool
	needsLogin bool
}

// Errorf formats an Error as fmt.Errorf does.
func Errorf(format string, args ...any) *Error { return &Error{err: fmt.Errorf(format, args...)} }

// ServerFailed reports whether err is the failure of a server that did start.
func ServerFailed(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.ran
}

// Hint adds a remedy.
func (e *Error) Hint(format string, args ...any) *Error {
	e.hints = append(e.hints, fmt.Sprintf(format, args...))
	return e
}

func (e *Error) Error() string { return e.err.Error() }

func (e *Error) Unwrap() error { return e.err }

// Hints returns the remedies.
func (e *Error) Hints() []string { return e.hints }

// Stderr returns the end of the server's standard error.
func (e *Error) Stderr() []string { return e.stderr }
