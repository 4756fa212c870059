package catalog

// DiskLayout is how an image divides the boot volume.
type DiskLayout int

// The layouts. An image about which nothing is known is taken to have the first.
const (
	OracleLinux8Layout DiskLayout = iota
	OracleLinux9Layout
	UbuntuLayout
)

// rootMiB predicts the size of the root file system once it has been grown. Like the prediction of memory, it errs low.
func (l DiskLayout) rootMiB(bootVolumeGB int64) int64 {
	volumeMiB := bootVolumeGB * 1024
	switch l {
	case OracleLinux9Layout:
		// Some 17.1 GiB go to /boot and /var/oled.
		return (volumeMiB - 17920) * 99 / 100
	case UbuntuLayout:
		// 1 GiB goes to /boot.
		return ext4MiB(volumeMiB - 1280)
	default:
		// Some 11.1 GiB go to /boot and /var/oled.
		return (volumeMiB - 11776) * 99 / 100
	}
}

// ext4MiB predicts the size of an ext4 file system, which takes some 3.2% of its disk for its tables.
func ext4MiB(diskMiB int64) int64 { return diskMiB * 96 / 100 }
