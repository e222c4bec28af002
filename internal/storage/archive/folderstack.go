package archive

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
)

const ownerAll fs.FileMode = 0o700

// folderStack keeps open the folders from the extraction's target down to the parent of the latest entry.
//
// Each folder is an os.Root that is asked only about its direct children, so no path is resolved twice and no symlink
// is followed. A folder is writable while it is on the stack, and gets its final mode when it is popped. That way,
// read-only folders can be extracted without remembering anything about the folders that are finished.
type folderStack struct {
	folders []openFolder
	quota   *quota
}

type openFolder struct {
	root *os.Root
	name string
	// currentMode is the folder's mode while it is open, and finalMode is the mode that it gets when it is popped.
	currentMode, finalMode fs.FileMode
}

// openFolderStack returns a stack that holds only the folder target. The folder gets mode only if it is new.
func openFolderStack(target string, mode fs.FileMode, entryQuota *quota) (*folderStack, error) {
	created, err := makeFolder(target)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return nil, err
	}
	top := openFolder{name: target, finalMode: info.Mode()}
	if created {
		top.finalMode = fs.ModeDir | mode
	}
	top.currentMode, err = grantOwnerAccess(os.Chmod, target, info.Mode())
	if err != nil {
		return nil, err
	}
	top.root, err = os.OpenRoot(target)
	if err != nil {
		return nil, err
	}
	return &folderStack{folders: []openFolder{top}, quota: entryQuota}, nil
}

// grantOwnerAccess gives a folder's owner all permissions on it, and returns the resulting mode.
func grantOwnerAccess(chmod func(string, fs.FileMode) error, name string, mode fs.FileMode) (fs.FileMode, error) {
	if mode&ownerAll == ownerAll {
		return mode, nil
	}
	return mode | ownerAll, ignoreNotOwner(chmod(name, mode|ownerAll))
}

func (s *folderStack) target() *os.Root { return s.folders[0].root }

func (s *folderStack) current() *os.Root { return s.folders[len(s.folders)-1].root }

// moveTo makes the parent of the entry name the current folder. parents holds the elements of that parent's path.
func (s *folderStack) moveTo(parents []string, name string) error {
	// The target is folders[0], so parents[i] corresponds to folders[i+1].
	commonDepth := 0
	for commonDepth < min(len(parents), len(s.folders)-1) && s.folders[commonDepth+1].name == parents[commonDepth] {
		commonDepth++
	}
	if err := s.popTo(commonDepth + 1); err != nil {
		return err
	}
	for i := commonDepth; i < len(parents); i++ {
		if err := s.enterParent(parents[:i+1], name); err != nil {
			return err
		}
	}
	return nil
}

// enterParent pushes the last element of path, which is a parent of the entry name. It creates that folder if the
// archive has not listed it.
func (s *folderStack) enterParent(path []string, name string) error {
	base := path[len(path)-1]
	info, err := s.current().Lstat(base)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := s.quota.addEntry(name, 0); err != nil {
			return err
		}
		return s.enter(base, defaultFolderMode)
	case err != nil:
		return err
	case info.IsDir():
		return s.push(base, info.Mode(), info.Mode())
	case info.Mode().Type() == fs.ModeSymlink:
		return refusalf("%s lies beneath the link %s", quoteName(name), quoteName(strings.Join(path, "/")))
	default:
		return refusalf("%s lies beneath the file %s", quoteName(name), quoteName(strings.Join(path, "/")))
	}
}

// enter creates the folder base in the current folder, and pushes it. A file or a link of that name is replaced.
func (s *folderStack) enter(base string, mode fs.FileMode) error {
	dir := s.current()
	if err := dir.Mkdir(base, mode|ownerAll); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := dir.Lstat(base)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return s.push(base, info.Mode(), fs.ModeDir|mode)
	}
	if err := dir.Remove(base); err != nil {
		return err
	}
	return s.enter(base, mode)
}

func (s *folderStack) push(base string, currentMode, finalMode fs.FileMode) error {
	currentMode, err := grantOwnerAccess(s.current().Chmod, base, currentMode)
	if err != nil {
		return err
	}
	root, err := s.current().OpenRoot(base)
	if err != nil {
		return err
	}
	s.folders = append(s.folders, openFolder{root: root, name: base, currentMode: currentMode, finalMode: finalMode})
	return nil
}

// popTo closes folders, and gives them their final modes, until only depth folders are open.
func (s *folderStack) popTo(depth int) error {
	var firstErr error
	for len(s.folders) > depth {
		last := s.folders[len(s.folders)-1]
		s.folders = s.folders[:len(s.folders)-1]
		if last.currentMode != last.finalMode {
			chmod := os.Chmod
			if len(s.folders) > 0 {
				chmod = s.current().Chmod
			}
			firstErr = cmp.Or(firstErr, ignoreNotOwner(chmod(last.name, last.finalMode)))
		}
		firstErr = cmp.Or(firstErr, last.root.Close())
	}
	return firstErr
}

// forceRemoveAll is like RemoveAll, but also removes read-only folders.
func forceRemoveAll(dir *os.Root, base string) error {
	if err := dir.RemoveAll(base); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if info, err := dir.Lstat(base); err == nil && info.IsDir() {
		if err := removeContents(dir, base, info.Mode()); err != nil {
			return err
		}
	}
	return dir.Remove(base)
}

func removeContents(dir *os.Root, base string, mode fs.FileMode) error {
	if _, err := grantOwnerAccess(dir.Chmod, base, mode); err != nil {
		return err
	}
	sub, err := dir.OpenRoot(base)
	if err != nil {
		return err
	}
	defer sub.Close()
	names, err := listNames(sub)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := forceRemoveAll(sub, name); err != nil {
			return err
		}
	}
	return nil
}
