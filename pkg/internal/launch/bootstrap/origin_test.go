package bootstrap

import (
	"maps"
	"testing"
	"time"

	"github.com/samber/lo"
)

// Users' tenancies hold these values, so their form must not change.
func TestAnOriginHasATagOfItsOwnOnlyIfThereIsRoom(t *testing.T) {
	origin := Origin{Claim: "claim", Cluster: "cluster", Time: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)}
	for otherTags, want := range map[int]map[string]string{
		8: {"karpenter-oci/nodeclaim-uid": "claim", "karpenter-oci/origin": "cluster/2026-01-02T03:04:05.000000006Z"},
		9: {"karpenter-oci/nodeclaim-uid": "claim/cluster/2026-01-02T03:04:05.000000006Z"},
	} {
		others := lo.SliceToMap(lo.Range(otherTags), func(i int) (string, string) { return string(rune('a' + i)), "" })
		tags := maps.Clone(others)
		origin.addTo(tags)
		if !maps.Equal(tags, lo.Assign(others, want)) || OriginOf(tags) != origin {
			t.Errorf("beside %d tags, wrote %v and read %+v", otherTags, tags, OriginOf(tags))
		}
	}
}
