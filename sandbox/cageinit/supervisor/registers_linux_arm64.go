package supervisor

import "golang.org/x/sys/unix"

// calling returns the registers with which a thread makes a call, by the instruction that ends at an address.
func calling(r unix.PtraceRegs, address, number uint64, arguments [6]uint64) unix.PtraceRegs {
	const instructionSize = 4
	copy(r.Regs[:], arguments[:])
	r.Pc, r.Regs[8] = address-instructionSize, number
	return r
}

// returning returns the registers with which a thread goes on at an address, after a call that gave the value.
func returning(r unix.PtraceRegs, address uint64, value int64) unix.PtraceRegs {
	r.Pc, r.Regs[0] = address, uint64(value)
	return r
}
