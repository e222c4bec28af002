package stores

import "syscall"

// dieWithParent makes the kernel kill a server when the test's process ends. A test that times out or is killed runs no
// cleanup, and would otherwise leave the server running.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
