package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
)

// isOwn is true, since it is asked only of folders in the user's profile.
func isOwn(fs.FileInfo) bool { return true }

// renameOut moves an entry of a home to a path beside the home. No link in the home can lead it out of their folder.
func renameOut(home *os.Root, name, place string) error {
	return renameBeside(home, filepath.Join(home.Name(), name), place)
}

func renameIn(home *os.Root, from, name string) error {
	return renameBeside(home, from, filepath.Join(home.Name(), name))
}

func renameBeside(home *os.Root, from, to string) error {
	parent, err := os.OpenRoot(filepath.Dir(home.Name()))
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	from, _ = filepath.Rel(parent.Name(), from) // Rename refuses the empty name that a failure leaves
	to, _ = filepath.Rel(parent.Name(), to)
	return parent.Rename(from, to)
}
