package main

import (
	"os"

	"golang.org/x/sys/windows"
)

func pollable(f *os.File) (_ *os.File, restore func()) { return f, func() {} }

// takesEscapes asks a console to obey escape sequences, which it would otherwise print.
func takesEscapes(f *os.File) bool {
	console, mode := windows.Handle(f.Fd()), uint32(0)
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

func inForeground() bool { return isTerminal(os.Stdin) }
