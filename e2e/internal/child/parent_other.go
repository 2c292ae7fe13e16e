//go:build !linux

package child

import "syscall"

// diesWithParent does nothing here: only Linux is asked for a signal on a parent's death.
func diesWithParent() *syscall.SysProcAttr { return nil }
