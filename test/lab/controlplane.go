package lab

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

//go:embed stages.yaml
var stages []byte

// managedControllers are those that workloads and node deletion need. The rest would only cost CPU.
var managedControllers = []string{
	"deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob", "disruption", "garbagecollector", "podgc", "namespace", "serviceaccount",
	"nodelifecycle", "taint-eviction-controller", "persistentvolume-binder", "pvc-protection", "pv-protection", "clusterrole-aggregation",
	"endpointslice", "resourcequota",
}

func (l *Lab) spawn(name string, args ...string) (*process, error) {
	// Collecting garbage less often trades memory, which is plentiful, for CPU, which is not.
	p, err := startProcess(l.logPath(name), []string{"HOME=" + l.private(), "GOGC=300"}, l.tools[name], args...)
	if err == nil {
		l.plane = append(l.plane, p)
	}
	return p, err
}

func (l *Lab) startAPIServer(ctx context.Context) error {
	l.progress("Starting Kubernetes")
	etcdPort, etcdErr := l.ports.take()
	peerPort, peerErr := l.ports.take()
	port, portErr := l.ports.take()
	token := rand.Text()
	if err := errors.Join(etcdErr, peerErr, portErr, l.writeKeys(token)); err != nil {
		return err
	}
	etcdURL, peerURL := "http://"+loopback(etcdPort), "http://"+loopback(peerPort)
	etcd, err := l.spawn("etcd", "--data-dir", l.private("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls", etcdURL, "--advertise-client-urls", etcdURL,
		"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL, "--initial-cluster", "default="+peerURL)
	if err != nil {
		return err
	}
	if err := etcd.waitUntil(ctx, func(ctx context.Context) error { return fetch(ctx, etcdURL+"/version", &strings.Builder{}) }); err != nil {
		return err
	}
	server, err := l.spawn("kube-apiserver", "--etcd-servers", etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port", strconv.Itoa(port), "--endpoint-reconciler-type=none",
		"--tls-cert-file", l.private("server.crt"), "--tls-private-key-file", l.private("server.key"), "--token-auth-file", l.private("tokens"),
		"--service-account-key-file", l.private("accounts.key"), "--service-account-signing-key-file", l.private("accounts.key"),
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC", "--allow-privileged", "--disable-admission-plugins=ServiceAccount",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0", "--profiling=false",
		// An older etcd cannot stream lists, and clients would find that out only after a back-off.
		"--feature-gates=WatchList=false")
	if err != nil {
		return err
	}
	if err := l.connect("https://"+loopback(port), token); err != nil {
		return err
	}
	err = server.waitUntil(ctx, func(ctx context.Context) error {
		return l.Kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return err
	}
	version, err := l.Kube.Discovery().ServerVersion()
	if err != nil {
		return fmt.Errorf("reading the cluster's version: %w", err)
	}
	l.version = version.GitVersion[:strings.IndexAny(version.GitVersion+"-", "-+")]
	return nodes.InstallCRD(ctx, l.REST)
}

func (l *Lab) writeKeys(token string) error {
	chain, key, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	accountKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("making the cluster's keys: %w", err)
	}
	// The chain is the server's certificate and then its CA.
	l.ca = chain[strings.LastIndex(string(chain), "-----BEGIN"):]
	return errors.Join(
		os.WriteFile(l.private("server.crt"), chain, 0o600),
		os.WriteFile(l.private("server.key"), key, 0o600),
		os.WriteFile(l.private("accounts.key"), accountKey, 0o600),
		os.WriteFile(l.private("tokens"), []byte(token+",admin,admin,system:masters\n"), 0o600),
	)
}

func (l *Lab) connect(host, token string) (err error) {
	l.REST = &rest.Config{Host: host, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: l.ca}, QPS: -1, WarningHandler: rest.NoWarnings{}}
	if l.Kube, err = kubernetes.NewForConfig(l.REST); err != nil {
		return err
	}
	if l.Client, err = client.New(l.REST, client.Options{}); err != nil {
		return err
	}
	return l.writeKubeconfig(l.Kubeconfig(), token, metav1.NamespaceDefault)
}

func (l *Lab) writeKubeconfig(path, token, namespace string) error {
	const name = "ocilab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: l.REST.Host, CertificateAuthorityData: l.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// startControllers comes after the chart, because the garbage collector looks for new CRDs only twice a minute.
func (l *Lab) startControllers(ctx context.Context) error {
	if err := os.WriteFile(l.private("stages.yaml"), stages, 0o600); err != nil {
		return err
	}
	common := []string{"--kubeconfig", l.Kubeconfig(), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"}
	manager, managerErr := l.spawn("kube-controller-manager", append(common,
		"--controllers", strings.Join(lo.Without(managedControllers, l.disabledControllers...), ","), "--node-monitor-grace-period=8760h", "--node-monitor-period=2s")...)
	scheduler, schedulerErr := l.spawn("kube-scheduler", common...)
	if err := errors.Join(managerErr, schedulerErr, l.startKWOK()); err != nil {
		return err
	}
	err := manager.waitUntil(ctx, func(ctx context.Context) error {
		_, err := l.Kube.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	for _, p := range []*process{scheduler, l.kwok} {
		if p.exited() {
			err = errors.Join(err, p.exitError())
		}
	}
	return err
}

func (l *Lab) startKWOK() (err error) {
	l.kwok, err = l.spawn("kwok", "--kubeconfig", l.Kubeconfig(), "--config", l.private("stages.yaml"),
		"--manage-nodes-with-label-selector", nodes.KubeletLabel+"=up", "--node-lease-duration-seconds=0", "--cidr=10.244.0.1/16")
	return err
}

// stopKWOK comes between two uses of a lab. KWOK patches and deletes pods by name, so one that has fallen behind on a
// busy machine would do to a new pod what it owed to an old one of the same name.
func (l *Lab) stopKWOK() {
	l.kwok.kill()
	l.plane = lo.Without(l.plane, l.kwok)
}

// createFixtures makes what an OKE cluster and its operator would have ready for the chart.
func (l *Lab) createFixtures(ctx context.Context) error {
	_, dnsErr := l.Kube.CoreV1().Services(Namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-dns"},
		Spec:       corev1.ServiceSpec{ClusterIP: l.Sim.Cluster().DNS, Ports: []corev1.ServicePort{{Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP}}},
	}, metav1.CreateOptions{})
	_, secretErr := l.Kube.CoreV1().Secrets(Namespace).Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: SecretName},
		Data:       map[string][]byte{"config": []byte(l.Sim.Config("key.pem")), "key.pem": l.Sim.KeyPEM()},
	}, metav1.CreateOptions{})
	return errors.Join(dnsErr, secretErr)
}
