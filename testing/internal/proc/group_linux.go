package proc

import "syscall"

// A group of its own is out of reach of the terminal's Ctrl-C, so the kernel is
// asked to end the program if the test binary dies without cleaning up.
func groupLeader() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
