package localfs

import "testing"

func TestMountPointKeepsEveryKindOfSpace(t *testing.T) {
	for written, want := range map[string]string{`/a\040b\134`: `/a b\`, "/a\u3000b": "/a\u3000b"} {
		if got := MountPoint("36 35 98:0 / " + written + " rw - ext4 /dev/root rw\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
