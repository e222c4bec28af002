//go:build !linux

package stores

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
