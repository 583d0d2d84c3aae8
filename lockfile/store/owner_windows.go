package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// CopyOwner gives f the permissions of a file beside it, unless that only inherits its folder's, as f does.
func CopyOwner(f *os.File, like fs.FileInfo) error {
	original := filepath.Join(filepath.Dir(f.Name()), like.Name())
	descriptor, err := windows.GetNamedSecurityInfo(original, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return nil //nolint:nilerr // the file system has no permissions
	}
	if control, _, _ := descriptor.Control(); control&windows.SE_DACL_PROTECTED == 0 {
		return nil
	}
	return restrict(f.Name(), descriptor)
}

// restrict replaces a file's permissions, and keeps it from inheriting any.
func restrict(path string, descriptor *windows.SECURITY_DESCRIPTOR) error {
	list, _, err := descriptor.DACL()
	if err != nil {
		return err
	}
	const what = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, what, nil, nil, list, nil)
}

// makePrivate makes a missing folder for the user alone, as the profile is. Elsewhere, every user may write a new one.
func makePrivate(dir string) error {
	if !IsMissing(dir) {
		return nil
	}
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return err
	}
	const fullAccess = "(A;OICI;FA;;;%s)"
	descriptor, err := windows.SecurityDescriptorFromString(fmt.Sprintf("D:P"+fullAccess+fullAccess, "SY", user.User.Sid))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = restrict(dir, descriptor)
	}
	return Unwritable(err)
}

// whileInUse repeats what failed because a reader, or a virus scanner, has the file open.
func whileInUse(do func() error) error {
	const patience = 2 * time.Second
	for start, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := do()
		isInUse := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !isInUse || time.Since(start) > patience {
			return err
		}
		time.Sleep(pause)
	}
}

func hasOtherOwner(path, wd string) bool {
	owner := ownerOf(path)
	if owner == nil || owner.IsWellKnown(windows.WinBuiltinAdministratorsSid) ||
		owner.IsWellKnown(windows.WinLocalSystemSid) {
		return false
	}
	if user, err := windows.GetCurrentProcessToken().GetTokenUser(); err == nil && owner.Equals(user.User.Sid) {
		return false
	}
	folder := ownerOf(wd)
	return folder == nil || !owner.Equals(folder)
}

func ownerOf(path string) *windows.SID {
	descriptor, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return nil
	}
	owner, _, _ := descriptor.Owner()
	return owner
}
