// SPDX-License-Identifier: GPL-3.0-or-later
import java.util.HashMap;
import java.util.Map;

/** Spends its time in its own compiled methods, and in the class library's. */
public class Work {
	static int fib(int n) {
		return n < 2 ? n : fib(n - 1) + fib(n - 2);
	}

	static int count(int n) {
		Map<String, Integer> counts = new HashMap<>();

		for (int i = 0; i < n; i++)
			counts.merge("key" + i % 500, 1, Integer::sum);
		return counts.size();
	}

	public static void main(String[] args) {
		long sum = 0;
		final long end = System.nanoTime() + (args.length > 0 ? Long.parseLong(args[0]) : 1) * 1000000000;

		while (System.nanoTime() < end)
			sum += fib(25) + count(3000);
		System.out.println(ProcessHandle.current().pid());
		System.exit(sum > 0 ? 0 : 1);
	}
}
