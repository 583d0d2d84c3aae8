package supervisor

import "testing"

func TestTreeMapsPathsBothWays(t *testing.T) {
	tree := Tree{
		"/": "/run/root", "/tmp": "/run/tmp", "/p": "/p", "/alias": "/p", "/p/secret": "/run/empty", "/home": "/state/h",
	}
	for name, host := range map[string]string{
		"/": "/run/root", "/etc/x": "/run/root/etc/x", "/tmp": "/run/tmp", "/tmpx": "/run/root/tmpx", "/p/a": "/p/a",
		"/p/secret/key": "/run/empty/key", "/home/a/b": "/state/h/a/b",
	} {
		if back, _ := tree.cage(host); tree.Host(name) != host || back != name {
			t.Errorf("%s leads to %s, and %s back to %s", name, tree.Host(name), host, back)
		}
	}
	delete(tree, "/alias")
	for _, host := range []string{"/", "/tmp", "/etc/x", "/state", "/state/hx", "/p/secret", "/p/secret/key"} {
		if name, isShown := tree.cage(host); isShown {
			t.Errorf("the host's %s is shown as %s", host, name)
		}
	}
}
