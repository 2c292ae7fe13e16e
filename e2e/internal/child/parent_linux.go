package child

import "syscall"

// diesWithParent covers a test that panics or times out, and so runs no clean-up.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
