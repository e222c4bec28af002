//go:build !linux

package stores

import "syscall"

// dieWithParent does nothing here, because only Linux can kill a process when its parent ends.
func dieWithParent() *syscall.SysProcAttr { return nil }
