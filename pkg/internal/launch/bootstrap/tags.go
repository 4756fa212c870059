package bootstrap

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// OCI's limits on the tags of one resource.
const (
	maxFreeformTags = 10
	maxDefinedTags  = 64
	maxTagValue     = 256
	maxTagBytes     = 5000
)

// ownTags always take a place each. TagOrigin takes one only if it is free.
var ownTags = [...]string{v1alpha1.TagCluster, v1alpha1.TagNodePool, v1alpha1.TagNodeClass, v1alpha1.TagNodeClaim}

// RoomForTags is how many freeform tags a NodeClass can add to the provider's own.
const RoomForTags = maxFreeformTags - len(ownTags)

// tagKey is printable ASCII without space and period.
var tagKey = regexp.MustCompile(`^[!-\-/-~]{1,100}$`)

// Tags returns an instance's freeform tags. They all go in the launch call: a spot instance cannot be edited later,
// and an instance that exists without them could never be proved ours.
func Tags(class *resolve.Class, nodePool string, origin Origin) map[string]string {
	tags := lo.Assign(class.Spec.FreeformTags, lo.OmitByValues(map[string]string{
		v1alpha1.TagCluster:   class.Cluster.ID,
		v1alpha1.TagNodePool:  nodePool,
		v1alpha1.TagNodeClass: class.Name,
	}, []string{""}))
	origin.addTo(tags)
	return tags
}

func checkTags(class *resolve.Class) error {
	spec := class.Spec
	errs := []error{checkTagMap("freeformTags", spec.FreeformTags)}
	if len(spec.FreeformTags) > RoomForTags {
		errs = append(errs, fmt.Errorf("freeformTags has %d tags, and there is room for %d beside the provider's %d: remove some, or use definedTags", len(spec.FreeformTags), RoomForTags, len(ownTags)))
	}
	for _, key := range slices.Sorted(maps.Keys(spec.FreeformTags)) {
		if lower := strings.ToLower(key); slices.Contains(ownTags[:], lower) || lower == v1alpha1.TagOrigin {
			errs = append(errs, fmt.Errorf("freeformTags has %s, which the provider sets: remove it", key))
		}
	}
	defined := 0
	for _, namespace := range slices.Sorted(maps.Keys(spec.DefinedTags)) {
		defined += len(spec.DefinedTags[namespace])
		errs = append(errs, checkTagKey("definedTags", namespace), checkTagMap("definedTags."+namespace, spec.DefinedTags[namespace]))
	}
	if defined > maxDefinedTags {
		errs = append(errs, fmt.Errorf("definedTags has %d tags, and OCI allows %d: remove some", defined, maxDefinedTags))
	}
	// TagOrigin is not counted, so that no NodeClass from before it becomes invalid. It fits between maxTagBytes and 5 KiB.
	longest := Tags(class, strings.Repeat("p", 63), Origin{Claim: types.UID(strings.Repeat("u", 36))})
	if total := size(longest) + len(lo.Must(json.Marshal(spec.DefinedTags))); total > maxTagBytes {
		errs = append(errs, fmt.Errorf("the tags take %d bytes with the provider's own, and OCI allows %d: shorten them", total, maxTagBytes))
	}
	return errors.Join(errs...)
}

func checkTagMap(field string, tags map[string]string) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		errs = append(errs, checkTagKey(field, key))
		if utf8.RuneCountInString(tags[key]) > maxTagValue {
			errs = append(errs, fmt.Errorf("%s has a value of more than %d characters under %.40q: shorten it", field, maxTagValue, key))
		}
	}
	return errors.Join(errs...)
}

func checkTagKey(field, key string) error {
	if tagKey.MatchString(key) {
		return nil
	}
	return fmt.Errorf("%s has the key %.40q: OCI allows 1 to 100 printable ASCII characters, without periods or spaces", field, key)
}
