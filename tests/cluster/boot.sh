# The first process of a test host: boot.sh DISK NAME [READ-ONLY FOLDER]... [-- EMPTY FOLDER...]
set -eu
cd "$1"
hostname "$2"
shift 2
mkdir -p dev proc sys tmp run/sshd
mount -t tmpfs tmpfs tmp
for link in bin sbin lib lib64; do
    if [ -L "/$link" ]; then cp -P "/$link" .; elif [ -d "/$link" ]; then set -- "/$link" "$@"; fi
done
empty=
for folder; do
    if [ "$folder" = -- ]; then
        empty=yes
    elif [ "$empty" ]; then
        [ ! -d ".$folder" ] || mount -t tmpfs tmpfs ".$folder"
    else
        mkdir -p ".$folder"
        mount --bind -o ro "$folder" ".$folder"
    fi
done
mount -t proc proc proc
mount -t sysfs -o ro sysfs sys
mount -t tmpfs tmpfs dev
cp -a /dev/null /dev/zero /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts dev/shm
mount -t tmpfs tmpfs dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
ln -s /proc/self/fd dev/fd
ip link set lo up
# bash stays, to collect the processes that lose their parent.
exec chroot . bash -c '/usr/sbin/sshd -D -e & echo up; wait'
