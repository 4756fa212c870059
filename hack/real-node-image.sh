#!/usr/bin/env bash
# Installs what `make test-real-node` needs on Debian, and builds the guest's kernel, initrd and disk into the folder $1
# unless it exists. What changes from one run to the next, such as the kubelet, is not in the image: see test/vm.
set -euo pipefail
image=$1

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# shellcheck source=/dev/null
suite=$(. /etc/os-release && [[ $ID == debian ]] && echo "${VERSION_CODENAME:-}") || true
if [[ -z $suite || $(dpkg --print-architecture) != amd64 ]]; then
  echo "The real node is built from this machine's own packages: run this on Debian for amd64." >&2
  exit 1
fi

missing=()
for package in qemu-system-x86 qemu-utils genisoimage socat mmdebstrap e2fsprogs; do
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]} > 0)) || [[ ! -d $image ]]; then
  as_root apt-get update -qq
fi
if ((${#missing[@]} > 0)); then
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
fi
if [[ -d $image ]]; then
  exit 0
fi

# shellcheck disable=SC2016 # apt expands the field.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $suite" 'Component: main' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "apt has no source for Debian $suite: add one, and run this again." >&2
  exit 1
fi

mkdir -p "$(dirname "$image")"
work=$(mktemp -d "$image.XXXXXX")
trap 'as_root rm -rf --one-file-system "$work"' EXIT
root=$work/root
files=$work/files

# put writes its input to a file of the guest.
put() {
  mkdir -p "$files$(dirname "$1")"
  cat >"$files$1"
}

echo "Building the guest's image, which takes a few minutes the first time"
apt-config dump Acquire::http::Proxy Acquire::https::Proxy >"$work/proxy.conf"
as_root mmdebstrap --quiet --mode=root --variant=apt --aptopt="$work/proxy.conf" \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,kmod,e2fsprogs,iproute2,iptables,zstd \
  --include=cloud-init,containerd,runc,containernetworking-plugins,busybox-static \
  "$suite" "$root" "$mirror"

# The guest must ask no other host for anything. So cloud-init has one data source, which is a disk, and none of the
# modules that look for a mirror or a time server. The guest also has no name server and no package source.
put /etc/cloud/cloud.cfg <<'END'
datasource_list: [NoCloud]
network: {config: disabled}
system_info: {distro: debian}
cloud_init_modules: [bootcmd, write-files, disk_setup, mounts]
cloud_config_modules: [runcmd]
cloud_final_modules: [scripts-per-boot, scripts-per-instance, scripts-user, final-message]
END
put /etc/resolv.conf </dev/null
put /etc/apt/sources.list </dev/null
put /etc/hostname <<<guest
put /etc/hosts <<<'127.0.0.1 localhost guest'

# Under emulation on a busy host, devices and services can take longer than systemd waits by default.
put /etc/systemd/system.conf.d/patience.conf <<'END'
[Manager]
DefaultDeviceTimeoutSec=1h
DefaultTimeoutStartSec=1h
END

# Each run attaches a disk with the user data, the guest's address, the kubelet and the stand-ins for OKE's programs.
put /etc/fstab <<'END'
/dev/vda / ext4 defaults,noinit_itable 0 0
LABEL=cidata /seed iso9660 ro 0 0
END
put /etc/systemd/system/systemd-networkd.service.d/seed.conf <<'END'
[Unit]
RequiresMountsFor=/seed
END
mkdir -p "$files"/{seed,etc/oke,usr/libexec,etc/systemd/network}
ln -s /seed/oke-install.sh "$files/etc/oke/oke-install.sh"
ln -s /seed/oci-growfs.sh "$files/usr/libexec/oci-growfs"
ln -s /seed/guest.network "$files/etc/systemd/network/guest.network"

# OCI's images give each block volume a path that does not change. Here it comes from the disk's serial number.
put /etc/udev/rules.d/99-oracleoci.rules <<'END'
KERNEL=="vd*", ATTR{serial}=="oraclevd*", SYMLINK+="oracleoci/$attr{serial}"
END

put /etc/containerd/config.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/busybox:lab"
  cni.bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = true
END
put /etc/cni/net.d/10-bridge.conflist <<'END'
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.245.0.0/25"}}]}
END

# The only container image is busybox, in the format of `docker save`. It is the pause image too, so it sleeps by default.
container=$work/container
mkdir -p "$container/layer/bin" "$files/opt"
cp "$root/bin/busybox" "$container/layer/bin/"
for program in $("$root/bin/busybox" --list); do
  [[ $program == busybox ]] || ln -s busybox "$container/layer/bin/$program"
done
tar -c --owner=0 --group=0 -C "$container/layer" -f "$container/layer.tar" bin
cat >"$container/config.json" <<END
{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "inf"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$container/layer.tar" | cut -d ' ' -f 1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["localhost/busybox:lab"], "Layers": ["layer.tar"]}]' >"$container/manifest.json"
tar -c -C "$container" -f "$files/opt/busybox.tar" manifest.json config.json layer.tar

as_root cp -r --remove-destination "$files/." "$root"
as_root chroot "$root" systemctl --quiet enable systemd-networkd.service
as_root chroot "$root" systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer networking.service serial-getty@ttyS0.service

mkdir "$work/image"
as_root cp "$root"/boot/vmlinuz-* "$work/image/kernel"
as_root cp "$root"/boot/initrd.img-* "$work/image/initrd"
# Few inodes leave nearly all of the grown file system for data, as Oracle Linux's XFS does.
as_root mke2fs -q -t ext4 -i 65536 -d "$root" "$work/image/disk.raw" 3G
as_root chown -R "$(id -u):$(id -g)" "$work/image"
mv -T "$work/image" "$image"
