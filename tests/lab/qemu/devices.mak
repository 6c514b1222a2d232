# SPDX-License-Identifier: GPL-2.0-or-later
# The lab's only devices: leaving the rest out halves QEMU's build time.
CONFIG_Q35=y
CONFIG_HPET=y
CONFIG_AMD_IOMMU=y
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_9P=y
CONFIG_VIRTIO_SERIAL=y
CONFIG_SERIAL_ISA=y
