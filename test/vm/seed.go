package vm

import (
	"context"
	"embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

//go:embed guest
var standIns embed.FS

// makeSeedDisk makes the disk that the guest mounts at /seed. It is cloud-init's NoCloud data source, and also holds all
// that is not in the image.
func makeSeedDisk(ctx context.Context, l *lab.Lab, config Config, guest ocisim.Guest) (string, error) {
	kubelet, kubeletErr := l.Kubelet(ctx)
	userData, decodeErr := base64.StdEncoding.DecodeString(guest.Metadata["user_data"])
	scripts, scriptsErr := fs.Sub(standIns, "guest")
	if err := errors.Join(kubeletErr, decodeErr, scriptsErr); err != nil {
		return "", err
	}
	dir := filepath.Join(config.Dir, "seed")
	if err := os.CopyFS(dir, scripts); err != nil {
		return "", err
	}
	for name, content := range map[string]string{
		"user-data": string(userData),
		"meta-data": "instance-id: " + guest.ID + "\n",
		// The guest has no gateway, so it has no route to anything outside the simulated VCN.
		"guest.network": "[Match]\nName=eth0\n[Network]\nLinkLocalAddressing=no\nAddress=" + guest.PrivateIP + "/8\n",
		// This is what OKE's installer would learn from the metadata service and the cluster. The simulator's cloud
		// controller manager sees the Node because of the label, and KWOK leaves its pods alone because of the value.
		"instance.env": fmt.Sprintf("instance_id=%s\naddress=%s\ntoken=%s\nlab_label=%s=real\nfailures=%d\n",
			guest.ID, guest.PrivateIP, l.REST.BearerToken, nodes.KubeletLabel, config.InstallerFailures),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	disk := filepath.Join(config.Dir, "seed.iso")
	return disk, run(ctx, "genisoimage", "-quiet", "-volid", "cidata", "-rational-rock", "-file-mode", "0555", "-output", disk, "-graft-points", dir, "kubelet="+kubelet)
}
