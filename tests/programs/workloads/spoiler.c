// SPDX-License-Identifier: GPL-3.0-or-later
// Gives one order to the lab's hostile module, which then spins under this program's write().
// Usage: spoiler 'HOW SEED MS'
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const int fd = open("/sys/module/hostile/parameters/spoil", O_WRONLY);

	if (argc != 2 || write(fd, argv[1], strlen(argv[1])) < 0)
		err(1, "the hostile module");
	return 0;
}
