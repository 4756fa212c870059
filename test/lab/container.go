package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// container is the Deployment's container, made fit to run as a local process.
type container struct {
	lab  *Lab
	pod  corev1.PodTemplateSpec
	name string
	dir  string
	// mounts maps mount paths to the local folders that stand in for them.
	mounts map[string]string
	env    map[string]string
	args   []string
}

func (l *Lab) prepareContainer(ctx context.Context, name string) (*container, error) {
	deployment, err := l.Kube.AppsV1().Deployments(Namespace).Get(ctx, Release, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the chart's Deployment: %w", err)
	}
	c := &container{lab: l, pod: deployment.Spec.Template, name: name, dir: l.private(name), mounts: map[string]string{}, env: map[string]string{}}
	if err := errors.Join(os.RemoveAll(c.dir), os.Mkdir(c.dir, 0o700)); err != nil {
		return nil, err
	}
	spec := c.pod.Spec.Containers[0]
	if len(spec.EnvFrom) > 0 {
		return nil, errors.New("the lab does not resolve envFrom: name each variable in env")
	}
	for _, mount := range spec.VolumeMounts {
		if err := c.mount(ctx, mount); err != nil {
			return nil, fmt.Errorf("mounting volume %s: %w", mount.Name, err)
		}
	}
	for _, v := range spec.Env {
		if c.env[v.Name], err = c.resolve(ctx, v); err != nil {
			return nil, fmt.Errorf("resolving %s: %w", v.Name, err)
		}
	}
	for _, arg := range spec.Args {
		c.args = append(c.args, c.expand(arg))
	}
	return c, c.writeKubeconfig(ctx)
}

func (c *container) writeKubeconfig(ctx context.Context) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(365 * 24 * 3600))}}
	token, err := c.lab.Kube.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, c.pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("getting a token for the chart's ServiceAccount: %w", err)
	}
	c.env["KUBECONFIG"], c.env["HOME"] = filepath.Join(c.dir, "kubeconfig"), c.dir
	return c.lab.writeKubeconfig(c.env["KUBECONFIG"], token.Status.Token, Namespace)
}

// mount writes a Secret volume to disk. Any other volume becomes an empty folder.
func (c *container) mount(ctx context.Context, mount corev1.VolumeMount) error {
	dir := filepath.Join(c.dir, "volumes", mount.Name)
	c.mounts[mount.MountPath] = filepath.Join(dir, mount.SubPath)
	errs := []error{os.MkdirAll(dir, 0o700)}
	for _, volume := range c.pod.Spec.Volumes {
		if volume.Name != mount.Name || volume.Secret == nil {
			continue
		}
		secret, err := c.lab.Kube.CoreV1().Secrets(Namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for key, value := range secret.Data {
			errs = append(errs, os.WriteFile(filepath.Join(dir, key), value, 0o600))
		}
	}
	return errors.Join(errs...)
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

// expand replaces $(NAME) as a kubelet does, and points paths inside volumes at their local folders.
func (c *container) expand(text string) string {
	for mountPath, local := range c.mounts {
		if before, after, found := strings.Cut(text, mountPath); found && (before == "" || strings.HasSuffix(before, "=")) && (after == "" || after[0] == '/') {
			text = before + local + after
			break
		}
	}
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, set := c.env[match[2:len(match)-1]]; set {
			return value
		}
		return match
	})
}

func (c *container) resolve(ctx context.Context, v corev1.EnvVar) (string, error) {
	switch from := v.ValueFrom; {
	case from == nil:
		return c.expand(v.Value), nil
	case from.FieldRef != nil:
		return c.field(from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		return c.resource(from.ResourceFieldRef), nil
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		secret, err := c.lab.Kube.CoreV1().Secrets(Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil && secret.Data[ref.Key] == nil {
			err = fmt.Errorf("the Secret %s has no key %s", ref.Name, ref.Key)
		}
		if err != nil && (ref.Optional == nil || !*ref.Optional) {
			return "", err
		}
		return string(secret.Data[ref.Key]), nil
	}
	return "", errors.New("the lab resolves only fieldRef, resourceFieldRef and secretKeyRef")
}

func (c *container) field(path string) (string, error) {
	fields := map[string]string{
		"metadata.name": c.name, "metadata.namespace": Namespace, "metadata.uid": c.name, "spec.nodeName": "localhost",
		"spec.serviceAccountName": c.pod.Spec.ServiceAccountName, "status.podIP": "127.0.0.1", "status.hostIP": "127.0.0.1",
	}
	if value, known := fields[path]; known {
		return value, nil
	}
	return "", fmt.Errorf("the lab does not know the field %s", path)
}

func (c *container) resource(ref *corev1.ResourceFieldSelector) string {
	kind, name, _ := strings.Cut(ref.Resource, ".")
	list := c.pod.Spec.Containers[0].Resources.Requests
	if kind == "limits" {
		list = c.pod.Spec.Containers[0].Resources.Limits
	}
	amount, divisor := list[corev1.ResourceName(name)], ref.Divisor.MilliValue()
	if divisor == 0 {
		divisor = 1000
	}
	return strconv.FormatInt((amount.MilliValue()+divisor-1)/divisor, 10)
}
