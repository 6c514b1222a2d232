// SPDX-License-Identifier: GPL-3.0-or-later
// Planted call chains in goroutines, under the collector, the clock and signals.
package main

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const share = 100 * time.Millisecond // of CPU time, for each chain

var garbage [][]byte
var throughC = func() {}

//go:noinline
func inner() (sum int) {
	for i := 0; i < 1000000; i++ {
		sum += i ^ sum>>3
	}
	return sum
}

//go:noinline
func middle() int { return inner() + 1 }

//go:noinline
func outer() { middle() }

//go:noinline
func allocate() { garbage = append(garbage[:len(garbage)%4096], make([]byte, 512)) }

//go:noinline
func readClock() { time.Now() }

//go:noinline
func signalSelf() { syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG) }

//go:noinline
func fault(pointer *int) {
	defer func() { inner(); recover() }()
	*pointer = 1
}

func cpuTime() time.Duration {
	var usage syscall.Rusage

	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(work func()) {
	for start, calls := cpuTime(), 1; cpuTime()-start < share; calls += calls/8 + 1 {
		for i := 0; i < calls; i++ {
			work()
		}
	}
}

func main() {
	var done sync.WaitGroup

	done.Add(1)
	go func() { repeat(outer); done.Done() }()
	done.Wait()
	for _, work := range []func(){allocate, readClock, signalSelf, runtime.Gosched,
		func() { fault(nil) }, throughC} {
		repeat(work)
	}
}
