package grant

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/render/problem"
)

// canEnter reports whether a caged server can look inside dir. Docker Desktop opens it with the user's rights.
func canEnter(dir string) bool {
	f, err := os.Open(dir)
	return err == nil && f.Close() == nil
}

// checkSpelling refuses the other ways in which Windows can name a file, since checks by path wouldn't recognise it.
// Letter case, short names and links need no refusal: resolving a path undoes them.
func checkSpelling(name, path string) error {
	path = filepath.Clean(path)
	if !cagepath.IsOnDrive(path) || !isLocalDrive(path[:2]) {
		return problem.New("%q can't be granted: it is not on one of this machine's own drives", name).
			Hint("give its real path, with a drive letter that is neither mapped nor made by subst").
			Hint("for a folder in WSL, run mcpcage there")
	}
	for part := range strings.SplitSeq(path[3:], `\`) {
		if part != "" && (!filepath.IsLocal(part) || strings.TrimRight(part, ". ") != part) {
			return problem.New("%q can't be granted: Windows takes %q for a device, a stream or another name", name, part).
				Hint("give the file's plain name, with no colon, and no dot or space at its end")
		}
	}
	return nil
}

func isLocalDrive(drive string) bool {
	var target [windows.MAX_PATH]uint16
	_, _ = windows.QueryDosDevice(windows.StringToUTF16Ptr(drive), &target[0], uint32(len(target)))
	isAlias := strings.HasPrefix(windows.UTF16ToString(target[:]), `\??\`)
	return !isAlias && windows.GetDriveType(windows.StringToUTF16Ptr(drive+`\`)) != windows.DRIVE_REMOTE
}

// windowsPlaces returns what is sensitive only here. Its folders may have been moved, as OneDrive moves Documents.
func windowsPlaces() (places []place) {
	add := func(folder *windows.KNOWNFOLDERID, usual, what string, d danger, names ...string) {
		known, _ := windows.KnownFolderPath(folder, windows.KF_FLAG_DONT_VERIFY)
		dirs := []string{known}
		if usual != "" {
			dirs = append(dirs, Absolute(usual, "/"))
		}
		for _, dir := range dirs {
			for _, name := range names {
				places = append(places, place{filepath.Join(dir, name), what, d})
			}
		}
	}
	const credentials, startUp = "a store of credentials", "a start-up file"
	add(windows.FOLDERID_RoamingAppData, "~/AppData/Roaming", credentials, secret,
		"Microsoft", "Mozilla", "Opera Software", "GitHub CLI", "gcloud", "gnupg", "rclone", "Docker", "postgresql", "NuGet")
	add(windows.FOLDERID_RoamingAppData, "", clientSettings, secret, applications...)
	add(windows.FOLDERID_LocalAppData, "~/AppData/Local", credentials, secret,
		"Microsoft", "Google", "Chromium", "BraveSoftware", "Docker", "Packages", "wsl")
	add(windows.FOLDERID_Profile, "~", credentials, secret, "NTUSER.DAT", "_netrc")
	add(windows.FOLDERID_Documents, "~/Documents", startUp, runnable, "PowerShell", "WindowsPowerShell")
	add(windows.FOLDERID_RoamingAppData, "~/AppData/Roaming", "a package manager's settings", secret, "uv", "pip")
	for _, folder := range []*windows.KNOWNFOLDERID{
		windows.FOLDERID_Windows, windows.FOLDERID_ProgramFiles, windows.FOLDERID_ProgramFilesX86,
		windows.FOLDERID_ProgramData, windows.FOLDERID_UserProgramFiles,
	} {
		add(folder, "", "a system folder", system, ".")
	}
	return places
}
