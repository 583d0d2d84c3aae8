package supervisor

import "golang.org/x/sys/unix"

// calling returns the registers with which a thread makes a call, by the instruction that ends at an address.
func calling(r unix.PtraceRegs, address, number uint64, arguments [6]uint64) unix.PtraceRegs {
	const instructionSize = 2
	r = returning(r, address-instructionSize, int64(number))
	r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9 = arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
		arguments[5]
	return r
}

// returning returns the registers with which a thread goes on at an address, after a call that gave the value.
func returning(r unix.PtraceRegs, address uint64, value int64) unix.PtraceRegs {
	r.Rip, r.Rax, r.Orig_rax = address, uint64(value), ^uint64(0) // the last, so that the kernel restarts nothing
	return r
}
