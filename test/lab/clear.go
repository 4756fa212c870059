package lab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unswept are the resources that the control plane itself keeps, and events, which are swept last.
var unswept = []string{"events", "ipaddresses", "servicecidrs", "flowschemas", "prioritylevelconfigurations", "apiservices", "endpoints"}

// makers come first in a sweep, or they would replace the pods behind it.
var makers = []string{"cronjobs", "deployments", "statefulsets", "daemonsets", "jobs", "replicasets"}

var builtInNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}

// sweeper walks over every object in the cluster.
type sweeper struct {
	client    metadata.Interface
	resources []schema.GroupVersionResource
}

func (l *Lab) newSweeper() (*sweeper, error) {
	lists, err := l.Kube.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("listing the cluster's resources: %w", err)
	}
	found, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	s := &sweeper{}
	for resource := range found {
		if !slices.Contains(unswept, resource.Resource) {
			s.resources = append(s.resources, resource)
		}
	}
	rank := func(r schema.GroupVersionResource) int {
		switch i := slices.Index(makers, r.Resource); {
		case i >= 0:
			return i
		case r.Resource == "namespaces" || r.Resource == "customresourcedefinitions":
			return len(makers) + 1
		}
		return len(makers)
	}
	slices.SortFunc(s.resources, func(a, b schema.GroupVersionResource) int { return rank(a) - rank(b) })
	s.client, err = metadata.NewForConfig(l.REST)
	return s, err
}

func (s *sweeper) each(ctx context.Context, visit func(schema.GroupVersionResource, []metav1.PartialObjectMetadata) error) error {
	for _, resource := range s.resources {
		list, err := s.client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err == nil {
			err = visit(resource, list.Items)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("sweeping %s: %w", resource.Resource, err)
		}
	}
	return nil
}

// recordBaseline notes what an empty cluster holds.
func (l *Lab) recordBaseline(ctx context.Context) error {
	s, err := l.newSweeper()
	if err != nil {
		return err
	}
	l.baseline = map[types.UID]bool{}
	return s.each(ctx, func(_ schema.GroupVersionResource, objects []metav1.PartialObjectMetadata) error {
		for _, o := range objects {
			l.baseline[o.UID] = true
		}
		return nil
	})
}

// keeps reports whether an object belongs to the empty cluster or to the chart.
func (l *Lab) keeps(resource string, o metav1.PartialObjectMetadata) bool {
	system := o.Namespace == Namespace
	switch {
	case l.baseline[o.UID], o.Annotations["meta.helm.sh/release-name"] == Release, o.Labels["owner"] == "helm":
		return true
	case resource == "serviceaccounts":
		return o.Name == "default" && slices.Contains(builtInNamespaces, o.Namespace)
	case resource == "configmaps":
		return system && strings.Contains(o.Name, "-apiserver-")
	case resource == "endpointslices":
		return system && o.Labels["app.kubernetes.io/instance"] == Release
	case resource == "leases":
		return system && strings.HasPrefix(o.Name, "apiserver-")
	}
	return resource == "services" && o.Name == "kubernetes"
}

// clearCluster deletes all that a use of the lab left behind, without waiting for finalizers or grace periods.
func (l *Lab) clearCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := l.newSweeper()
	if err != nil {
		return err
	}
	var last string
	for dirty := true; dirty; {
		dirty = false
		err := s.each(ctx, func(resource schema.GroupVersionResource, objects []metav1.PartialObjectMetadata) error {
			var group errgroup.Group
			group.SetLimit(8)
			for _, o := range objects {
				if !l.keeps(resource.Resource, o) {
					dirty, last = true, resource.Resource+"/"+o.Name
					group.Go(func() error {
						return l.remove(ctx, s.client.Resource(resource).Namespace(o.Namespace), resource.Resource, o)
					})
				}
			}
			return group.Wait()
		})
		if err != nil {
			return fmt.Errorf("emptying the cluster, where %q was the last object to be deleted: %w", last, err)
		}
		if dirty {
			time.Sleep(20 * time.Millisecond)
		}
	}
	return l.clearEvents(ctx)
}

func (l *Lab) remove(ctx context.Context, objects metadata.ResourceInterface, resource string, o metav1.PartialObjectMetadata) error {
	// A CRD's finalizer removes its objects from storage, so it must run.
	if len(o.Finalizers) > 0 && resource != "customresourcedefinitions" {
		if _, err := objects.Patch(ctx, o.Name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}); err != nil {
			return settled(err)
		}
	}
	err := objects.Delete(ctx, o.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if settled(err) == nil && resource == "namespaces" {
		// The sweep has emptied it, and the namespace controller would take five seconds to see that.
		if err = l.Kube.CoreV1().Events(o.Name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return settled(err)
		}
		namespace, err := l.Kube.CoreV1().Namespaces().Get(ctx, o.Name, metav1.GetOptions{})
		if err == nil {
			namespace.Spec.Finalizers = nil
			_, err = l.Kube.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
		}
		return settled(err)
	}
	return settled(err)
}

// settled drops the errors that the next sweep resolves.
func settled(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (l *Lab) clearEvents(ctx context.Context) error {
	var errs []error
	for _, namespace := range builtInNamespaces {
		errs = append(errs, l.Kube.CoreV1().Events(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	}
	return errors.Join(errs...)
}
