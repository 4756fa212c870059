package nodes

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// System is what an instance's user data has made of its operating system.
type System struct {
	// Mounts has the file system at each folder, as the kubelet finds them.
	Mounts map[string]FileSystem
	// HugePages are the bytes of each size.
	HugePages map[corev1.ResourceName]int64
	// KubeletArgs is what the installer was given for the kubelet.
	KubeletArgs string
	// AfterJoin has the text of each script that the user data wrote, and runs once the installer has finished.
	AfterJoin []string
	// RDMA says that its RDMA interfaces have addresses. By Oracle's documentation, two plugins of the agent see to that.
	RDMA bool

	disks, formatted map[string]int64
	localDiskBytes   int64
}

// FileSystem is a formatted device.
type FileSystem struct {
	Device string
	Bytes  int64
}

// Inspect returns the System of an instance whose user data runs OKE's installer.
func Inspect(sim *ocisim.Sim, instanceID string) (System, error) {
	g, found := sim.Guest(instanceID)
	if !found {
		return System{}, fmt.Errorf("the simulator launched no instance %q", instanceID)
	}
	in, err := install(g, sim.Behaviours())
	in.system.KubeletArgs = in.kubeletArgs
	return in.system, err
}

func newSystem(g ocisim.Guest) System {
	s := System{
		Mounts: map[string]FileSystem{}, HugePages: map[corev1.ResourceName]int64{},
		disks: map[string]int64{}, formatted: map[string]int64{}, localDiskBytes: int64(g.Hardware.LocalDisksGB * 1e9),
	}
	runs := func(plugin string) bool {
		return slices.Contains(g.Request.AgentConfig.PluginsConfig, ocisim.AgentPlugin{Name: plugin, DesiredState: "ENABLED"})
	}
	s.RDMA = g.Request.ComputeClusterID != "" && runs("Compute HPC RDMA Authentication") && runs("Compute HPC RDMA Auto-Configuration")
	for _, a := range g.Request.LaunchVolumeAttachments {
		// An iSCSI volume becomes a device only when something logs in to it.
		if a.Type != "iscsi" || a.AgentLogsIn && runs("Block Volume Management") {
			s.disks[a.Device] = int64(a.Create.SizeGB) * gib
		}
	}
	return s
}

var hugePageFile = regexp.MustCompile(`^/sys/kernel/mm/hugepages/hugepages-(2048|1048576)kB/nr_hugepages$`)

// apply carries out a command that sets up disks or huge pages. It knows only devices of the launch itself, and takes an
// array to be made of all local disks. An error is one with which the command would fail.
func (s *System) apply(c command) error {
	program, args := path.Base(c.words[0]), c.words[1:]
	last := lo.LastOrEmpty(args)
	switch size := hugePageFile.FindStringSubmatch(c.outputFile); {
	case size != nil:
		pages, _ := strconv.ParseInt(strings.TrimSpace(c.output()), 10, 64) // The kernel ignores what is not a number.
		name := lo.Ternary[corev1.ResourceName](size[1] == "2048", "hugepages-2Mi", "hugepages-1Gi")
		s.HugePages[name] = pages * lo.Must(strconv.ParseInt(size[1], 10, 64)) * kib
	case program == "mdadm" && len(args) > 1 && args[0] == "--create" && slices.Contains(args, "--level=0"):
		if s.localDiskBytes == 0 {
			return fmt.Errorf("mdadm finds no local disk for %s", args[1])
		}
		s.disks[args[1]] = s.localDiskBytes
	case program == "mkfs.ext4" && s.disks[last] > 0:
		s.formatted[last] = ext4Bytes(s.disks[last])
	case program == "mount" && len(args) == 3 && args[0] == "--bind":
		if from := s.fileSystemOf(args[1]); from.Device != "" {
			s.Mounts[last] = from
		}
	case program == "mount" && len(args) == 2 && s.formatted[args[0]] > 0:
		s.Mounts[last] = FileSystem{args[0], s.formatted[args[0]]}
	case program == "mount" && len(args) == 2 && strings.HasPrefix(args[0], "/dev/oracleoci/"):
		return fmt.Errorf("%s cannot be mounted, since it is missing or has no file system", args[0])
	}
	return nil
}

// fileSystemOf is zero for a folder on the boot volume.
func (s *System) fileSystemOf(dir string) FileSystem {
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if mounted, found := s.Mounts[dir]; found {
			return mounted
		}
	}
	return FileSystem{}
}

func (in installation) ephemeralBytes(g ocisim.Guest) int64 {
	return cmp.Or(in.system.fileSystemOf("/var/lib/kubelet").Bytes, rootBytes(g, in.grown))
}

// scriptsRunBy returns the text of those files that are scripts, and that one of the commands runs.
func scriptsRunBy(commands []command, files map[string]string) []string {
	return lo.FilterMap(commands, func(c command, _ int) (string, bool) {
		return files[c.words[0]], strings.HasPrefix(files[c.words[0]], "#!")
	})
}
