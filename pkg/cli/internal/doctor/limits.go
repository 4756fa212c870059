package doctor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// mostShapes bounds the calls for a NodePool that allows everything: each shape takes up to eight.
const mostShapes = 8

// limit is one service limit in one place. The domain is empty for a regional one.
type limit struct{ compartment, name, domain string }

// reading is a limit's use in whole numbers, rounded as OCI's console shows it.
type reading struct {
	used, available int64
	err             error
}

// checkLimits asks whether there is room for the cheapest size of each shape in each zone.
func (d *doctor) checkLimits(ctx context.Context, t topic, snapshot *instancetype.Snapshot, options []launchable.Option) {
	// A reservation was counted against the limits when it was made.
	bought := lo.Filter(options, func(o launchable.Option, _ int) bool { return o.CapacityType != karpv1.CapacityTypeReserved })
	slices.SortStableFunc(bought, func(a, b launchable.Option) int {
		return cmp.Compare(snapshot.Prices.Billed(a.Machine, karpv1.CapacityTypeOnDemand), snapshot.Prices.Billed(b.Machine, karpv1.CapacityTypeOnDemand))
	})
	pools := lo.UniqBy(bought, func(o launchable.Option) [2]string { return [2]string{o.Machine.Shape.Name, o.Zone} })
	shapes := lo.Uniq(lo.Map(pools, func(o launchable.Option, _ int) string { return o.Machine.Shape.Name }))
	checked := lo.Slice(shapes, 0, mostShapes)

	var spent, unread []string
	var failure error
	open := len(options) - len(bought)
	for _, o := range pools {
		if !slices.Contains(checked, o.Machine.Shape.Name) {
			open++
			continue
		}
		names, err := d.spentLimits(ctx, snapshot.Class.CompartmentID, o)
		if spent = append(spent, names...); len(names) == 0 {
			open++
		}
		if err != nil {
			unread, failure = append(unread, o.Machine.Shape.Name), err
		}
	}
	if len(spent) > 0 {
		t.say(lo.Ternary(open == 0, Failed, Warning), "no room for another node under %s: request a higher service limit or quota, or allow other shapes", some(lo.Uniq(spent)))
	} else if failure == nil && len(checked) > 0 {
		t.say(OK, "there is room for %s", strings.Join(checked, ", "))
	}
	if failure != nil {
		t.say(Unchecked, "those of %s: %v. For this check, you need:", some(lo.Uniq(unread)), failure).Policy = forCaller("GetResourceAvailability", snapshot.Class.CompartmentID)
	}
	if len(shapes) > len(checked) {
		t.say(Unchecked, "those of the dearer shapes: %s", some(shapes[len(checked):]))
	}
}

func (d *doctor) spentLimits(ctx context.Context, compartment string, o launchable.Option) (spent []string, err error) {
	for _, name := range o.Machine.Shape.LimitNames {
		if !strings.HasSuffix(name, "-count") {
			continue
		}
		l, where := limit{compartment, name, o.Allowed[0].Zone.Domain}, o.Zone
		// A limit's scope is only guessed from its name, and OCI refuses a wrong guess.
		if strings.Contains(name, "-regional-") || oci.Is(d.readLimit(ctx, l).err, oci.Rejected) {
			l.domain, where = "", "the region"
		}
		r := d.readLimit(ctx, l)
		if err = cmp.Or(r.err, err); r.err == nil && r.available < needed(name, o.Machine) {
			spent = append(spent, fmt.Sprintf("%s in %s (%d used, %d left)", name, where, r.used, r.available))
		}
	}
	return spent, err
}

func (d *doctor) readLimit(ctx context.Context, l limit) reading {
	r, known := d.limits[l]
	if !known {
		usage, err := d.cloud.Cloud.LimitUsage(ctx, l.compartment, l.name, l.domain)
		r = reading{int64(math.Ceil(usage.Used)), int64(usage.Available), err}
		d.limits[l] = r
	}
	return r
}

// needed is what one machine takes of a limit, or a lower bound of that.
func needed(limitName string, m catalog.Machine) int64 {
	switch {
	case strings.Contains(limitName, "-memory-"):
		return int64(m.MemoryGB)
	case strings.Contains(limitName, "-core-") && m.Baseline == "":
		return int64(m.OCPUs)
	default:
		return int64(max(m.Shape.GPUs, 1))
	}
}
