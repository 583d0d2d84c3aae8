package landlock

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox"
)

func TestOldKernelIsRefused(t *testing.T) {
	if _, err := findABI(); err != nil {
		t.Skip(err)
	}
	maxABI = "3"
	defer func() { maxABI = "" }()
	_, err := backend{}.Start(t.Context(), sandbox.Plan{})
	if err == nil || !strings.Contains(err.Error(), "too old to be safe") {
		t.Errorf("got %v", err)
	}
}
