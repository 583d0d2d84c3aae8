package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

func examine(path string) entry {
	const maxName = 255
	isDevice := strings.HasPrefix(path, `\\?\`) || strings.HasPrefix(path, `\\.\`) || strings.HasPrefix(path, `\??\`)
	isInvalid := strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"*<>?|`, r) })
	if isDevice || isInvalid || len([]rune(filepath.Base(path))) > maxName {
		return entry{}
	}
	info, err := Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, ErrShare), errors.Is(err, windows.ERROR_INVALID_NAME),
		errors.Is(err, windows.ERROR_NOT_READY), errors.Is(err, windows.ERROR_DIRECTORY):
		return entry{}
	case err != nil:
		return entry{err: err}
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := Readlink(path)
		return entry{target: target, err: err}
	case info.Mode()&fs.ModeIrregular != 0: // as a junction is
		if target, _ := Readlink(path); cagepath.IsOnDrive(target) {
			return entry{target: target}
		}
	}
	final, err := guarded(path, true, finalName)
	if err != nil || strings.EqualFold(filepath.Join(final, "x"), filepath.Join(path, "x")) {
		return entry{exists: true, err: err}
	}
	if cagepath.IsOnDrive(path) && len(path) == len(`C:\`) {
		Trust(final) // the user has mapped the drive
	}
	return entry{target: final}
}

// finalName sees through short names, mounted volumes, and drives that are mapped or made by subst.
// It fails for a link that Windows can't follow, such as one that a Linux container made.
func finalName(path string) (string, error) {
	name, err := windows.UTF16PtrFromString(inLongForm(path))
	if err != nil {
		return "", err
	}
	// With no access asked for, this neither disturbs another program nor downloads a file from the cloud.
	const shared = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	handle, err := windows.CreateFile(name, 0, shared, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	buffer := make([]uint16, windows.MAX_LONG_PATH)
	n, err := windows.GetFinalPathNameByHandle(handle, &buffer[0], windows.MAX_LONG_PATH, 0)
	if err != nil { // some drivers, such as those of RAM disks, can't say
		n, err = windows.GetLongPathName(name, &buffer[0], windows.MAX_LONG_PATH)
	}
	if err != nil || n >= windows.MAX_LONG_PATH {
		return "", errOpaque
	}
	final := windows.UTF16ToString(buffer[:n])
	if rest, isShare := strings.CutPrefix(final, `\\?\UNC\`); isShare {
		return `\\` + rest, nil
	}
	return strings.TrimPrefix(final, `\\?\`), nil
}

// inLongForm spells a clean path so that Windows takes it at any length.
func inLongForm(path string) string {
	const maxPlain = 247
	switch {
	case len(path) <= maxPlain:
		return path
	case cagepath.IsOnDrive(path):
		return `\\?\` + path
	}
	return `\\?\UNC` + path[1:]
}

// isOnOwnDisk is false, since any drive may be a mapped one.
func isOnOwnDisk(string) bool { return false }

func isOpaque(string, bool) bool { return false }

// inOwnShare returns the path on a drive that a network path stands for if its host is this machine, or "" if this
// machine has no share of that name. It doesn't use the network.
func inOwnShare(path string) (string, error) {
	const maxShare = 80
	_, share, _ := strings.Cut(cagepath.ShareOf(path), "/")
	below := filepath.Join(`\`, path[len(filepath.VolumeName(path)):])
	switch {
	case share == "" || len([]rune(share)) > maxShare || strings.ContainsAny(share, "/\x00"):
		return "", nil
	case share[1:] == "$":
		return share[:1] + ":" + below, nil
	case share == "admin$":
		return filepath.Join(os.Getenv("SystemRoot"), below), nil
	}
	var settings []string
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Services\LanmanServer\Shares`,
		registry.QUERY_VALUE)
	if err == nil {
		settings, _, err = key.GetStringsValue(share)
		_ = key.Close()
	}
	if err != nil && !errors.Is(err, registry.ErrNotExist) {
		return "", err
	}
	for _, setting := range settings {
		if folder, ok := strings.CutPrefix(setting, "Path="); ok && cagepath.IsOnDrive(folder) {
			return filepath.Join(folder, below), nil
		}
	}
	return "", nil
}
