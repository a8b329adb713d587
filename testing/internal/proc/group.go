package proc

import "syscall"

// SignalGroup sends sig to the program and its children, as a terminal and some CI runners do.
func (p *Process) SignalGroup(sig syscall.Signal) error {
	return syscall.Kill(-p.cmd.Process.Pid, sig)
}
