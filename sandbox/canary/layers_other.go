//go:build !linux

package canary

func namespaces() map[string]string { return nil }

func checkLayers(t task) (missing map[Layer]string, unknown []Layer) { return nil, t.Layers }

// checkFromOutside can't see the processes of a virtual machine.
func (*Scene) checkFromOutside(Cage, map[Layer]string) (unknown []Layer) {
	return []Layer{MemoryLimit, PidsLimit, Lifetime}
}

func (*Scene) shareMemory() int    { return -1 }
func memoryHolds(int, string) bool { return false }
func changeLimit(int)              {}
func hasChangedLimit(int) bool     { return false }
