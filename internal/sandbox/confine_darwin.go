package sandbox

import (
	"os/exec"
	"slices"
	"syscall"
)

const remedy = "Seatbelt cannot start inside another sandbox: run opencodex from an ordinary terminal or as a service"

func (b *Box) confine(view layout, dir string, argv, extraEnv []string) (*exec.Cmd, func(), error) {
	cmd := exec.Command("/usr/bin/sandbox-exec", slices.Concat(seatbeltArgs(view, b.policy.Network), []string{"--"}, argv)...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, slices.Concat(b.environ, extraEnv), &syscall.SysProcAttr{Setsid: true}
	return cmd, func() {}, nil
}
