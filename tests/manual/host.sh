# shellcheck shell=sh
# The manual's host, for the lab's dom0. tests/manual/record runs it.
set -e
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
install_payload
cp /share/redis-server /share/redis-cli /share/checksum /usr/bin/

# A recording holds the path of QEMU, which must not be the one in the cache.
mkdir -p /opt/qemu
mount --bind /lab/hvm/root /opt/qemu
cat >/usr/local/lib/lab-device-model <<'WRAPPER'
#!/bin/sh
export LD_LIBRARY_PATH=/opt/qemu/usr/lib/x86_64-linux-gnu
exec /opt/qemu/usr/bin/xen-qemu-system-i386 -L /lab/hvm "$@"
WRAPPER

container=/sys/fs/cgroup/docker/$(echo redis | sha256sum | cut -c 1-64)
cron=/sys/fs/cgroup/system.slice/cron.service
lab-guest batch --type hvm --disk &
lab-guest db --type pvh --net --file /usr/bin/redis-server --file /usr/bin/checksum -- \
	"mount -t cgroup2 none /sys/fs/cgroup && mkdir -p $container $cron &&
	echo 0 >$container/cgroup.procs && exec redis-server --protected-mode no --dir /tmp" &
lab-guest web --net --file /usr/bin/redis-cli &
wait
db=10.99.0.$(xl domid db)
await 30 lab-exec web redis-cli -h "$db" ping
lab-exec web "seq 30000 | xargs redis-cli -h $db rpush orders" >/dev/null

# web starts processes all the time, as CGI does, and shares its CPU with batch.
load db "echo 0 >$cron/cgroup.procs; while sleep 3; do checksum </usr/bin/redis-server; done"
load batch 'while :; do dd if=/dev/urandom of=/dev/xvdb bs=64k iflag=fullblock oflag=direct; done'
load web "while :; do redis-cli -h $db sort orders alpha limit 0 10; sleep 0.1; done >/dev/null &
	while :; do date | sed s/UTC/GMT/; done >/dev/null"
xl vcpu-pin 0 all 0
xl vcpu-pin db all 0
xl vcpu-pin web all 1
xl vcpu-pin batch all 1
for guest in db web batch; do
	xl unpause $guest
done

# At the default rate, naming the samples would be much of an emulated dom0's work.
record() {
	xenprof record -F 99 "$@"
}
cd /tmp
record -d 20 -o before.data
xl sched-credit -d batch -c 10
record -d 10 -o after.data
xl pause web
xl pause batch
cp before.data after.data /share/
