package resolve

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// tagName is printable ASCII without space and period.
var tagName = regexp.MustCompile(`^[!-\-/-~]{1,100}$`)

// ForNodePool returns the class as it launches for one NodePool, with the nodePoolTag among its defined tags.
func (c *Class) ForNodePool(name string) *Class {
	tag := c.Spec.NodePoolTag
	if tag == nil || name == "" {
		return c
	}
	class, spec := *c, *c.Spec
	withTag := lo.Assign(spec.DefinedTags[tag.Namespace], map[string]string{tag.Key: name})
	spec.DefinedTags = lo.Assign(spec.DefinedTags, map[string]map[string]string{tag.Namespace: withTag})
	class.Spec = &spec
	return &class
}

func checkNodePoolTag(spec *v1alpha1.OCINodeClassSpec) error {
	tag := spec.NodePoolTag
	if tag == nil {
		return nil
	}
	if !tagName.MatchString(tag.Namespace) || !tagName.MatchString(tag.Key) {
		return fmt.Errorf("nodePoolTag has the namespace %.40q and the key %.40q: OCI allows 1 to 100 printable ASCII characters in each, without periods or spaces", tag.Namespace, tag.Key)
	}
	for namespace, tags := range spec.DefinedTags {
		for key := range tags {
			if strings.EqualFold(namespace, tag.Namespace) && strings.EqualFold(key, tag.Key) {
				return fmt.Errorf("definedTags has %s.%s, which nodePoolTag sets: remove one of the two", namespace, key)
			}
		}
	}
	return nil
}
