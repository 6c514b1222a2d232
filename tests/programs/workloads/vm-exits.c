// Leaves a PVH guest for ever, in three ways: by a port, by the HPET's page, and by MTRRs.
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <unistd.h>

#define SERIAL_STATUS 0x3fd
#define HPET 0xfed00000
#define ROUNDS 10

int main(void)
{
	const int mtrrs = open("/proc/mtrr", O_RDONLY);
	volatile uint32_t *hpet =
		mmap(NULL, 4096, PROT_READ, MAP_SHARED, open("/dev/mem", O_RDONLY | O_SYNC), HPET);
	char text[256];

	if (ioperm(SERIAL_STATUS, 1, 1) || hpet == MAP_FAILED || mtrrs < 0)
		err(1, "cannot reach the devices");
	while (pread(mtrrs, text, sizeof(text), 0) >= 0)
		for (int i = 0; i < ROUNDS; i++) {
			inb(SERIAL_STATUS);
			(void)*hpet;
		}
	err(1, "cannot read the MTRRs");
}
