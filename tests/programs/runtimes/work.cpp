// SPDX-License-Identifier: GPL-3.0-or-later
// Spends its time in the standard library's containers, and in malloc() below them.
#include <map>
#include <string>

namespace app
{
template <class Key> [[gnu::noinline]] size_t count(int n)
{
	std::map<Key, int> counts;

	for (int i = 0; i < n; i++)
		counts["a key too long to be inline " + std::to_string(i % 500)]++;
	return counts.size();
}

[[gnu::noinline]] size_t serve(int n)
{
	return 1 + count<std::string>(n);
}
}

int main(int argc, char **)
{
	size_t sum = 0;

	for (int i = 0; i < 600; i++)
		sum += app::serve(3000 + argc);
	return !sum;
}
