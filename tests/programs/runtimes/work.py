# SPDX-License-Identifier: GPL-3.0-or-later
"""Spends its time in Python functions, and in C below them."""
import json
import os
import sys
import time


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def parse(rows: list[dict[str, int]]) -> int:
    return len(json.loads(json.dumps(rows)))


def serve(rows: list[dict[str, int]]) -> int:
    return fib(12) + parse(rows)


print(os.getpid())
ROWS = [{"key": i} for i in range(100)]
END = time.process_time() + float((sys.argv[1:] or [0.8])[0])
while time.process_time() < END:
    serve(ROWS)
