// SPDX-License-Identifier: GPL-3.0-or-later
// With cgo, a chain from Go into C, and from there back into Go.
package main

/*
extern void calledFromC(void);
static __attribute__((noinline)) void c_inner(void) { for (volatile int i = 0; i < 1000000; i++); }
static __attribute__((noinline)) void c_outer(void) { c_inner(); calledFromC(); __asm__(""); }
*/
import "C"

//export calledFromC
func calledFromC() { inner() }

//go:noinline
func callC() { C.c_outer() }

func init() { throughC = callC }
