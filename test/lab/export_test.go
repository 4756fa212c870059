package lab

import "os"

// KWOK returns the process that runs the lab's pods now.
func (l *Lab) KWOK() *os.Process { return l.kwok.cmd.Process }
