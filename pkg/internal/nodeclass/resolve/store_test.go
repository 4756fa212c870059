package resolve

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheStoreForgetsMissingNodeClassesThatNobodyAsksForAnyMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewStore(time.Second)
		s.Await(t.Context(), "misspelt", 0)
		s.Await(t.Context(), "still wanted", 0)
		for range 120 {
			time.Sleep(time.Minute)
			began := time.Now()
			if s.Await(t.Context(), "still wanted", 0); time.Since(began) > 0 {
				t.Fatal("a NodeClass that is asked for all the time delays its callers again")
			}
		}
		if len(s.asked) != 1 {
			t.Errorf("the store remembers %v", s.asked)
		}
	})
}
