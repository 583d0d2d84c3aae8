// Package problem is the error type of the sandbox packages.
package problem

import "fmt"

// An Error carries the remedy along with the problem.
type Error struct {
	message string
	hints   []string
}

// New formats a problem.
func New(format string, args ...any) *Error { return &Error{message: fmt.Sprintf(format, args...)} }

// Hint adds a remedy.
func (e *Error) Hint(format string, args ...any) *Error {
	e.hints = append(e.hints, fmt.Sprintf(format, args...))
	return e
}

func (e *Error) Error() string { return e.message }

// Hints returns the remedies, for printing below the error.
func (e *Error) Hints() []string { return e.hints }
