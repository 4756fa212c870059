#!/usr/bin/env bash
# Stands in for OKE's /etc/oke/oke-install.sh: it starts a kubelet with the arguments that it is given.
set -euo pipefail

# shellcheck source=/dev/null
source /seed/instance.env
: "${instance_id:?} ${address:?} ${token:?} ${lab_label:?} ${failures:?}"

echo run >>/run/oke-install.runs
if (($(wc -l </run/oke-install.runs) <= failures)); then
  echo "oke-install.sh: failing on purpose" >&2
  exit 1
fi

endpoint='' ca='' dns='' extra_args=()
while (($# > 0)); do
  case $1 in
  --apiserver-endpoint) endpoint=$2 ;;
  --kubelet-ca-cert) ca=$2 ;;
  --cluster-dns) dns=$2 ;;
  --kubelet-extra-args) read -r -a extra_args <<<"$2" ;;
  *) echo "oke-install.sh: unknown argument $1" >&2 && exit 1 ;;
  esac
  shift 2
done

# The lab's certificate is for localhost, and it accepts a token where OKE would issue a client certificate.
mkdir -p /etc/kubernetes
cat >/etc/kubernetes/kubelet.conf <<END
apiVersion: v1
kind: Config
clusters: [{name: oke, cluster: {server: "https://$endpoint:6443", tls-server-name: localhost, certificate-authority-data: "$ca"}}]
users: [{name: node, user: {token: "$token"}}]
contexts: [{name: oke, context: {cluster: oke, user: node}}]
current-context: oke
END
cat >/etc/kubernetes/kubelet-config.json <<END
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd",
 "providerID": "$instance_id", "clusterDNS": ["$dns"], "clusterDomain": "cluster.local"}
END

systemctl start containerd
ctr --namespace k8s.io images import /opt/busybox.tar

echo "oke-install.sh: starting the kubelet"
printf '%q ' exec /seed/kubelet \
  --kubeconfig /etc/kubernetes/kubelet.conf --config /etc/kubernetes/kubelet-config.json --cloud-provider external \
  --hostname-override "$address" --node-ip "$address" --node-labels "$lab_label" "${extra_args[@]}" >/etc/kubernetes/run-kubelet
# Like OKE's, the service starts again at each boot.
cat >/etc/systemd/system/kubelet.service <<END
[Unit]
Requires=containerd.service
After=containerd.service systemd-networkd.service
RequiresMountsFor=/seed
[Service]
ExecStart=/bin/bash /etc/kubernetes/run-kubelet
StandardError=journal+console
Restart=on-failure
[Install]
WantedBy=multi-user.target
END
systemctl enable --now kubelet.service
