package archive

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
)

const ownerAll fs.FileMode = 0o700

// cursor holds open the folders from the target down to the latest entry. Each
// is an os.Root, and is only asked about its own children, so no path is walked
// twice and no link is followed. A folder is writable while it is open and gets
// its mode when it is left, so nothing is remembered about the others.
type cursor struct {
	levels []level
	quota  *quota
}

type level struct {
	root *os.Root
	name string
	// The mode that the folder has now, and the one to leave it with.
	has, wants fs.FileMode
}

// openCursor starts at the folder target, which gets mode only if it is new.
func openCursor(target string, mode fs.FileMode, q *quota) (*cursor, error) {
	made, err := makeFolder(target)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return nil, err
	}
	top := level{name: target, wants: info.Mode()}
	if made {
		top.wants = fs.ModeDir | mode
	}
	if top.has, err = unlock(os.Chmod, target, info.Mode()); err != nil {
		return nil, err
	}
	if top.root, err = os.OpenRoot(target); err != nil {
		return nil, err
	}
	return &cursor{levels: []level{top}, quota: q}, nil
}

// unlock lets the owner into a folder, and returns the mode that it asked for.
func unlock(chmod func(string, fs.FileMode) error, name string, mode fs.FileMode) (fs.FileMode, error) {
	if mode&ownerAll == ownerAll {
		return mode, nil
	}
	return mode | ownerAll, unlessForeign(chmod(name, mode|ownerAll))
}

func (c *cursor) top() *os.Root { return c.levels[0].root }

func (c *cursor) here() *os.Root { return c.levels[len(c.levels)-1].root }

// moveTo goes to the folder that holds the entry name, and makes those on the
// way that the archive has not listed.
func (c *cursor) moveTo(parents []string, name string) error {
	shared := 0
	for shared < len(parents) && shared+1 < len(c.levels) && c.levels[shared+1].name == parents[shared] {
		shared++
	}
	if err := c.leave(shared + 1); err != nil {
		return err
	}
	for i := shared; i < len(parents); i++ {
		base := parents[i]
		info, err := c.here().Lstat(base)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if err = c.quota.take(name, 0); err == nil {
				err = c.enter(base, defaultFolderMode)
			}
		case err != nil:
		case info.IsDir():
			err = c.push(base, info.Mode(), info.Mode())
		case info.Mode().Type() == fs.ModeSymlink:
			err = refuse("%s lies beneath the link %s", quote(name), quote(strings.Join(parents[:i+1], "/")))
		default:
			err = refuse("%s lies beneath the file %s", quote(name), quote(strings.Join(parents[:i+1], "/")))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enter goes into the folder base, which takes the place of anything but a folder.
func (c *cursor) enter(base string, mode fs.FileMode) error {
	dir := c.here()
	if err := dir.Mkdir(base, mode|ownerAll); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := dir.Lstat(base)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return c.push(base, info.Mode(), fs.ModeDir|mode)
	}
	if err := dir.Remove(base); err != nil {
		return err
	}
	return c.enter(base, mode)
}

func (c *cursor) push(base string, has, wants fs.FileMode) error {
	has, err := unlock(c.here().Chmod, base, has)
	if err != nil {
		return err
	}
	root, err := c.here().OpenRoot(base)
	if err != nil {
		return err
	}
	c.levels = append(c.levels, level{root: root, name: base, has: has, wants: wants})
	return nil
}

// leave closes folders until keep are open.
func (c *cursor) leave(keep int) error {
	var first error
	for len(c.levels) > keep {
		last := c.levels[len(c.levels)-1]
		c.levels = c.levels[:len(c.levels)-1]
		if last.has != last.wants {
			chmod := os.Chmod
			if len(c.levels) > 0 {
				chmod = c.here().Chmod
			}
			first = cmp.Or(first, unlessForeign(chmod(last.name, last.wants)))
		}
		first = cmp.Or(first, last.root.Close())
	}
	return first
}

// remove is RemoveAll that also takes read-only folders.
func remove(dir *os.Root, base string) error {
	if err := dir.RemoveAll(base); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if info, err := dir.Lstat(base); err == nil && info.IsDir() {
		if err := empty(dir, base, info.Mode()); err != nil {
			return err
		}
	}
	return dir.Remove(base)
}

func empty(dir *os.Root, base string, mode fs.FileMode) error {
	if _, err := unlock(dir.Chmod, base, mode); err != nil {
		return err
	}
	sub, err := dir.OpenRoot(base)
	if err != nil {
		return err
	}
	defer sub.Close()
	names, err := list(sub)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := remove(sub, name); err != nil {
			return err
		}
	}
	return nil
}
