package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/doctor"
)

// readPlanned returns the OCINodeClasses and NodePools of the files, or the mistakes of all of them.
func readPlanned(paths []string, stdin io.Reader) (doctor.Planned, error) {
	var planned doctor.Planned
	var errs []error
	for _, path := range paths {
		errs = append(errs, manifest.File(path).Open(stdin, func(in io.Reader) error { return addPlanned(&planned, in) }))
	}
	return planned, errors.Join(errs...)
}

func addPlanned(planned *doctor.Planned, in io.Reader) error {
	objects, err := crd.Read(in)
	for _, o := range objects {
		switch o.Kind {
		case "NodePool":
			err = errors.Join(err, put(&planned.Pools, o))
		case "OCINodeClass":
			err = errors.Join(err, put(&planned.Classes, o))
		}
	}
	return err
}

// put decodes an object into a list. As with kubectl apply, it replaces an earlier one of its name.
func put[T any, P interface {
	*T
	GetName() string
}](list *[]T, o manifest.Object) error {
	var decoded T
	err := crd.Decode(o, &decoded)
	*list = append(slices.DeleteFunc(*list, func(earlier T) bool { return P(&earlier).GetName() == o.Name }), decoded)
	return err
}
