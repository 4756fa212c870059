package unavailable

import "testing"

func TestAPoolIsNearlyExhaustedOnceItIsKeptToItsSmallestSize(t *testing.T) {
	c, _ := newTestCache()
	refuse := func(size Size) {
		refused := Request{Key: poolA, Size: size}
		c.Mark(Scope(refused), noCapacity)
		c.KeepToSmallest(refused, Size{OCPUs: 1, MemoryGB: 4})
	}
	refuse(Size{OCPUs: 16, MemoryGB: 64})
	if c.View().NearlyExhausted(poolA) {
		t.Error("it is nearly exhausted after refusing one large node")
	}
	refuse(Size{OCPUs: 8, MemoryGB: 32})
	if !c.View().NearlyExhausted(poolA) {
		t.Error("it is not nearly exhausted, although only its smallest size is still tried")
	}
	if c.View().NearlyExhausted(poolB) {
		t.Error("another pool is nearly exhausted too")
	}
}
