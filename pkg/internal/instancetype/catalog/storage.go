package catalog

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// KubeletDir is on the file system that the kubelet reports as ephemeral storage.
const KubeletDir = "/var/lib/kubelet"

// ImagesDir holds CRI-O's container images.
const ImagesDir = "/var/lib/containers"

// EphemeralDirs hold the kubelet's files, the images and the pods' logs.
var EphemeralDirs = []string{KubeletDir, ImagesDir, "/var/log/pods"}

// LocalDiskDir is where the local disks are mounted when they back the EphemeralDirs.
const LocalDiskDir = "/mnt/nvme"

// ScriptDir is where a node keeps the provider's own files.
const ScriptDir = "/var/lib/karpenter-oci"

// systemDirs hold what a node needs in order to join. An empty volume may cover none of them, nor any part of systemTrees.
var (
	systemDirs  = []string{"/var/lib/cloud", "/var/log", ScriptDir}
	systemTrees = []string{"/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run"}
)

// Volume is a block volume that each node has.
type Volume struct {
	// Device keeps its name across reboots.
	Device string
	// MountPath is clean and absolute, or else empty.
	MountPath         string
	KMSKeyID          string
	SizeGB, VPUsPerGB int64
}

// Storage is a NodeClass's disks beside the boot volume, after checking.
type Storage struct {
	Volumes []Volume
	// EphemeralNVMe says that local disks, where a shape has them, back the EphemeralDirs.
	EphemeralNVMe bool
}

// ParseStorage checks a spec that has its defaults, and reports all that is wrong with its disks.
func ParseStorage(spec *v1alpha1.OCINodeClassSpec) (Storage, error) {
	s := Storage{EphemeralNVMe: spec.LocalNVMe == v1alpha1.LocalNVMeEphemeral}
	var errs []error
	for i, given := range spec.BlockVolumes {
		// The boot volume is oraclevda.
		v := Volume{Device: fmt.Sprintf("/dev/oracleoci/oraclevd%c", 'b'+i), KMSKeyID: given.KMSKeyID, SizeGB: given.SizeGB(), VPUsPerGB: int64(*given.VPUsPerGB)}
		if written := strings.TrimSpace(given.MountPath); written != "" {
			v.MountPath = path.Clean(written)
			if fix := s.refuseMountPath(v.MountPath); fix != "" {
				errs = append(errs, fmt.Errorf("blockVolumes[%d].mountPath is %.80q: %s", i, written, fix))
			}
		}
		s.Volumes = append(s.Volumes, v)
	}
	if naming := spec.LaunchOptions.ConsistentVolumeNaming; len(s.Volumes) > 0 && naming != nil && !*naming {
		errs = append(errs, errors.New("blockVolumes are found by their consistent device paths: remove launchOptions.consistentVolumeNaming"))
	}
	return s, errors.Join(errs...)
}

// refuseMountPath says what is wrong with a further mount path, or returns "".
func (s Storage) refuseMountPath(mountPath string) string {
	within := func(dir, parent string) bool {
		return dir == parent || strings.HasPrefix(dir, strings.TrimSuffix(parent, "/")+"/")
	}
	covers := func(dir string) bool { return within(dir, mountPath) }
	inside := func(dir string) bool { return within(mountPath, dir) }
	switch {
	case !path.IsAbs(mountPath) || strings.ContainsFunc(mountPath, unicode.IsControl):
		return "give an absolute path on one line, such as /data"
	case slices.ContainsFunc(systemDirs, covers), slices.ContainsFunc(systemTrees, inside):
		return "an empty volume there would hide files that the node needs, so choose a folder such as /data"
	case slices.ContainsFunc(s.Volumes, func(v Volume) bool { return v.MountPath == mountPath }):
		return "another volume is mounted there, so give each its own"
	case s.EphemeralNVMe && (slices.ContainsFunc(EphemeralDirs, inside) || inside(LocalDiskDir) || covers(LocalDiskDir)):
		return "localNVMe puts the local disks there, so choose another folder or remove localNVMe"
	default:
		return ""
	}
}

// From multipathVPUs, a volume reaches its speed only if it is attached by multipath, which a VM has from multipathOCPUs.
const multipathVPUs, multipathOCPUs = 30, 16

// VolumeSpeedWarning says which volumes of a spec, with its defaults, are paid for at a speed that the machine cannot
// reach. It is empty if there are none.
func VolumeSpeedWarning(spec *v1alpha1.OCINodeClassSpec, m Machine) string {
	var fields []string
	if spec.BootVolume.VPUsPerGB >= multipathVPUs {
		fields = append(fields, "bootVolume.vpusPerGB")
	}
	for i, v := range spec.BlockVolumes {
		if *v.VPUsPerGB >= multipathVPUs {
			fields = append(fields, fmt.Sprintf("blockVolumes[%d].vpusPerGB", i))
		}
	}
	if len(fields) == 0 || m.Shape.BareMetal || m.OCPUs >= multipathOCPUs {
		return ""
	}
	return fmt.Sprintf("%s cannot reach the speed of a volume with %d VPUs or more, which takes bare metal or %d OCPUs: lower %s to 20, or have the NodePool require %s Gt %d",
		m.Name(), multipathVPUs, multipathOCPUs, strings.Join(fields, " and "), v1alpha1.LabelInstanceOCPUs, multipathOCPUs-1)
}

// UsesLocalDisks reports whether the machine's local disks back its EphemeralDirs.
func (s Storage) UsesLocalDisks(m Machine) bool { return s.EphemeralNVMe && m.LocalDiskGB() > 0 }

// ephemeralMiB predicts the size of the file system that holds KubeletDir.
func (c NodeConfig) ephemeralMiB(m Machine) int64 {
	if c.Storage.UsesLocalDisks(m) {
		// Unlike a volume's, the GB of a local disk are decimal.
		return ext4MiB(int64(m.LocalDiskGB()) * 1e9 / mebibyte)
	}
	for _, v := range c.Storage.Volumes {
		if v.MountPath == KubeletDir {
			return ext4MiB(v.SizeGB * 1024)
		}
	}
	return c.Layout.rootMiB(c.BootVolumeGB)
}
