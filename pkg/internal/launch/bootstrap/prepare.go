package bootstrap

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// preparedFile exists once the preparation has succeeded. cloud-init runs each script whether or not the one before it
// failed, and a node that joined without its disks would write to the boot volume instead.
const preparedFile = catalog.ScriptDir + "/prepared"

// mountOptions let a node boot without the disk, and otherwise make its containers wait for it.
const mountOptions = "nofail,x-systemd.before=kubelet.service,x-systemd.before=crio.service"

// prepareScript reserves the huge pages, and formats and mounts the disks. It is empty if there is nothing to do.
func (n Node) prepareScript() string {
	config := n.Class.Node
	// The large pages go first, while memory is least fragmented.
	steps := slices.Concat(reservePages(1<<20, config.HugePages.Pages1Gi), reservePages(2<<10, config.HugePages.Pages2Mi))
	if config.Storage.UsesLocalDisks(n.Machine) {
		steps = append(steps, useLocalDisks()...)
	}
	volumes := lo.Filter(config.Storage.Volumes, func(v catalog.Volume, _ int) bool { return v.MountPath != "" })
	// A folder is mounted before those inside it.
	slices.SortFunc(volumes, func(a, b catalog.Volume) int { return strings.Compare(a.MountPath, b.MountPath) })
	for _, v := range volumes {
		// A volume is attached some time after the instance has started.
		steps = append(steps, fmt.Sprintf("for _ in {1..300}; do if test -e %s; then break; fi; sleep 1; done", v.Device))
		steps = append(steps, formatAndMount(v.Device, v.MountPath, "_netdev,"+mountOptions)...)
	}
	if len(steps) == 0 {
		return ""
	}
	return strings.Join(slices.Concat(scriptStart, steps, []string{"mkdir -p " + catalog.ScriptDir, "touch " + preparedFile, ""}), "\n")
}

// reservePages fails if the kernel gives fewer pages than were asked for. The file in tmpfiles.d repeats it after a reboot.
func reservePages(pageKiB int, pages int32) []string {
	if pages == 0 {
		return nil
	}
	file := fmt.Sprintf("/sys/kernel/mm/hugepages/hugepages-%dkB/nr_hugepages", pageKiB)
	return []string{
		fmt.Sprintf("echo %d >%s", pages, file),
		fmt.Sprintf("grep -qx %d %s || { echo 'there is no room for the huge pages' >&2; exit 1; }", pages, file),
		fmt.Sprintf("echo 'w %s - - - - %d' >>/etc/tmpfiles.d/karpenter-oci.conf", file, pages),
	}
}

// useLocalDisks stripes the disks. It takes only blank ones, because a boot volume can be an NVMe device too.
func useLocalDisks() []string {
	const array = "/dev/md/karpenter-oci"
	steps := []string{
		"disks=()",
		`for disk in /dev/nvme*n1; do blkid -p "$disk" >/dev/null || disks+=("$disk"); done`,
		"mdadm --create " + array + ` --run --force --level=0 --chunk=256 --raid-devices="${#disks[@]}" "${disks[@]}"`,
		"udevadm settle",
	}
	steps = append(steps, formatAndMount(array, catalog.LocalDiskDir, mountOptions)...)
	for _, dir := range catalog.EphemeralDirs {
		source := path.Join(catalog.LocalDiskDir, path.Base(dir))
		steps = append(steps, "mkdir -p "+source+" "+dir)
		if keepsFiles(dir) {
			steps = append(steps, "cp -a "+dir+"/. "+source)
		}
		steps = append(steps, "mount --bind "+source+" "+dir, relabel(dir),
			fmt.Sprintf("echo '%s %s none bind,%s 0 0' >>/etc/fstab", source, dir, mountOptions))
	}
	return steps
}

// keepsFiles reports whether what the image or a cloud-config has put in a folder is copied to the disk that is mounted
// there. Container images are left behind, since they can be large and CRI-O pulls them again.
func keepsFiles(dir string) bool { return dir != catalog.ImagesDir }

// fstabField escapes the two characters that fstab reads in a path. Control characters have been refused.
var fstabField = strings.NewReplacer(`\`, `\134`, " ", `\040`)

// formatAndMount never formats a device that has a file system already.
func formatAndMount(device, dir, options string) []string {
	filledFrom := lo.Ternary(keepsFiles(dir), "-d "+quote(dir)+" ", "")
	return []string{
		"mkdir -p " + quote(dir),
		fmt.Sprintf("blkid -p %s >/dev/null || mkfs.ext4 -q -m 0 -E nodiscard %s%[1]s", device, filledFrom),
		fmt.Sprintf("mount %s %s", device, quote(dir)),
		relabel(dir),
		fmt.Sprintf(`printf 'UUID=%%s %%s ext4 %s 0 0\n' "$(blkid -p -s UUID -o value %s)" %s >>/etc/fstab`, options, device, quote(fstabField.Replace(dir))),
	}
}

// relabel gives a new mount its SELinux label, on a system that has them.
func relabel(dir string) string { return "restorecon " + quote(dir) + " 2>/dev/null || true" }
