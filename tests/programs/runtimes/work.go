// SPDX-License-Identifier: GPL-3.0-or-later
// Spends its time in its own code, and in the runtime's maps and allocator.
package main

import "strconv"

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

//go:noinline
func count(n int) int {
	counts := map[string]int{}
	for i := 0; i < n; i++ {
		counts["key "+strconv.Itoa(i%500)]++
	}
	return len(counts)
}

func main() {
	for fib(24)+count(3000) > 0 {
	}
}
