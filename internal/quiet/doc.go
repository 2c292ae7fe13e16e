// Package quiet makes a connection cheap to use for a delta at a time.
//
// Package net announces each read and write to the scheduler, in case it blocks. In a
// process that sleeps between deltas this wakes the runtime's monitor thread every
// time, which costs more than translating the delta. A socket's calls never block.
package quiet
