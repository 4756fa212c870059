// Package vm boots an instance of the lab's simulator as a real virtual machine: Debian with cloud-init, containerd and a
// kubelet, under QEMU's software emulation.
//
// The guest gets the instance's size, address and user data. OKE's programs are not public, so it has the stand-ins in
// guest/. It can reach the lab's API server and nothing else. hack/real-node-image.sh builds its image.
package vm

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// ContainerImage is the only image that the guest has. It is busybox.
const ContainerImage = "localhost/busybox:lab"

// oracleLinux8KeepsMiB is the part of a boot volume that is not for the root file system. The guest has no such
// partitions, so its disk is smaller by as much.
const oracleLinux8KeepsMiB = 11413

// Config describes a machine.
type Config struct {
	// Image is the folder that hack/real-node-image.sh made.
	Image string
	// Dir receives the machine's disks.
	Dir string
	// InstanceID names an instance of the lab's simulator. It must have been launched under the fault
	// [ocisim.NoJoin], so that the simulator registers no Node of its own for it.
	InstanceID string
	// InstallerFailures is how many times the stand-in for OKE's installer fails before it works.
	InstallerFailures int
}

// Machine is a running guest.
type Machine struct {
	*lab.Program

	lab    *lab.Lab
	config Config
	// args are QEMU's, and boots counts how often it has been run with them.
	args  []string
	boots int
}

// Boot starts a machine, and does not wait for it. It shuts down when its instance is stopped, and loses power when
// that ends or the context is done.
func Boot(ctx context.Context, l *lab.Lab, config Config) (*Machine, error) {
	guest, found := l.Sim.Guest(config.InstanceID)
	if !found || !guest.CutOff {
		return nil, fmt.Errorf("%q is not an instance that was launched under the fault %s", config.InstanceID, ocisim.NoJoin)
	}
	root, err := makeRootDisk(ctx, config, guest)
	if err != nil {
		return nil, err
	}
	seed, err := makeSeedDisk(ctx, l, config, guest)
	if err != nil {
		return nil, err
	}
	network, err := isolatedNetwork(l)
	if err != nil {
		return nil, err
	}
	volumes, err := makeVolumes(ctx, config, guest)
	if err != nil {
		return nil, err
	}
	off := &Machine{lab: l, config: config, args: append([]string{
		"-accel", "tcg", "-machine", "q35", "-cpu", "Nehalem", "-nodefaults", "-no-user-config", "-no-reboot",
		"-smp", fmt.Sprint(guest.VCPUs), "-m", fmt.Sprintf("%dG", int(guest.MemoryGB)),
		"-kernel", filepath.Join(config.Image, "kernel"), "-initrd", filepath.Join(config.Image, "initrd"),
		"-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off no_timer_check net.ifnames=0 ds=nocloud",
		"-drive", "if=none,id=root,format=qcow2,cache=unsafe,file=" + optionValue(root), "-device", "virtio-blk-pci,drive=root",
		"-drive", "if=none,id=seed,format=raw,readonly=on,file=" + optionValue(seed), "-device", "virtio-blk-pci,drive=seed",
		"-netdev", network, "-device", "virtio-net-pci,netdev=lab,romfile=", "-device", "virtio-rng-pci",
		"-display", "none", "-serial", "stdio", "-monitor", "unix:" + optionValue(monitorPath(config)) + ",server=on,wait=off",
	}, volumes...)}
	return off.SwitchOn(ctx)
}

// SwitchOn boots a machine that is off from the same disks, and returns it.
func (m *Machine) SwitchOn(ctx context.Context) (*Machine, error) {
	on := *m
	on.boots++
	var err error
	if on.Program, err = m.lab.StartProgram(fmt.Sprint("guest-boot-", on.boots), "qemu-system-x86_64", m.args...); err != nil {
		return nil, err
	}
	go on.followInstance(ctx)
	return &on, nil
}

func monitorPath(config Config) string { return filepath.Join(config.Dir, "monitor") }

// pressPowerButton asks the guest to shut down, as OCI's SOFTSTOP does.
func (m *Machine) pressPowerButton(ctx context.Context) error {
	monitor, err := new(net.Dialer).DialContext(ctx, "unix", monitorPath(m.config))
	if err != nil {
		return err
	}
	// QEMU drops a command whose connection closes before it has been read.
	context.AfterFunc(ctx, func() { _ = monitor.Close() })
	_, err = io.WriteString(monitor, "system_powerdown\n")
	return err
}

// isolatedNetwork returns QEMU's options for a network on which the cluster's endpoint leads to the lab's API server.
// With restrict=on, QEMU drops everything else that the guest sends.
func isolatedNetwork(l *lab.Lab) (string, error) {
	server, err := url.Parse(l.REST.Host)
	if err != nil {
		return "", fmt.Errorf("reading the address of the lab's API server: %w", err)
	}
	// A forward to a socket carries only one connection. One to a command runs it for each.
	return fmt.Sprintf("user,id=lab,restrict=on,ipv6=off,net=10.0.0.0/8,host=10.255.0.2,dns=10.255.0.3,guestfwd=tcp:%s:6443-cmd:socat STDIO TCP:127.0.0.1:%s",
		l.Sim.Cluster().Endpoint, server.Port()), nil
}

// optionValue escapes text for a list of QEMU's options.
func optionValue(text string) string { return strings.ReplaceAll(text, ",", ",,") }

// makeRootDisk lays a disk of the launch's size over the image, which stays as it is.
func makeRootDisk(ctx context.Context, config Config, guest ocisim.Guest) (string, error) {
	base := filepath.Join(config.Image, "disk.raw")
	if _, err := os.Stat(base); err != nil {
		return "", fmt.Errorf("the guest's image is missing, so run `make test-real-node`: %w", err)
	}
	sizeMiB := guest.Image.SizeMB
	if gb := guest.Request.SourceDetails.BootVolumeSizeInGBs; gb != nil {
		sizeMiB = *gb * 1024
	}
	disk := filepath.Join(config.Dir, "root.qcow2")
	return disk, run(ctx, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", base, disk, fmt.Sprintf("%dM", sizeMiB-oracleLinux8KeepsMiB))
}

// makeVolumes returns QEMU's options for the launch's block volumes. Each has the name of its device as its serial number,
// from which a udev rule of the guest makes the path that OCI's images would.
func makeVolumes(ctx context.Context, config Config, guest ocisim.Guest) ([]string, error) {
	var options []string
	for _, attachment := range guest.Request.LaunchVolumeAttachments {
		name := filepath.Base(attachment.Device)
		disk := filepath.Join(config.Dir, name+".qcow2")
		if err := run(ctx, "qemu-img", "create", "-f", "qcow2", disk, fmt.Sprintf("%dG", attachment.Create.SizeGB)); err != nil {
			return nil, err
		}
		options = append(options, "-drive", fmt.Sprintf("if=none,id=%s,format=qcow2,cache=unsafe,file=%s", name, optionValue(disk)),
			"-device", fmt.Sprintf("virtio-blk-pci,drive=%s,serial=%[1]s", name))
	}
	return options, nil
}

func (m *Machine) followInstance(ctx context.Context) {
	defer m.Kill()
	sim := m.lab.Sim
	for pressed := false; ctx.Err() == nil && m.Running(); {
		instance, _ := sim.Instance(m.config.InstanceID)
		if !instance.Alive() {
			return
		}
		if !pressed && (instance.State == ocisim.Stopping || instance.State == ocisim.Stopped) {
			pressed = m.pressPowerButton(ctx) == nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func run(ctx context.Context, program string, args ...string) error {
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}
