package bounded

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestEachAbandonsOnlyWhatIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, began := make(chan struct{}), time.Now()
		results := Each(t.Context(), Patience, upTo(40), func(i int) (int, error) {
			switch i % 4 {
			case 1:
				<-release
			case 2:
				time.Sleep(Patience - time.Millisecond)
			case 3:
				panic("bad")
			}
			return i + 1, nil
		})
		if took := time.Since(began); took > 2*Patience {
			t.Errorf("ten stuck calls took %v", took)
		}
		close(release)
		synctest.Wait() // the abandoned calls must not change the results
		for i, r := range results {
			ok := r == Result[int]{Value: i + 1}
			switch i % 4 {
			case 1:
				ok = r.Value == 0 && errors.Is(r.Err, ErrStuck)
			case 3:
				ok = r.Err != nil && strings.Contains(r.Err.Error(), "bad")
			}
			if !ok {
				t.Errorf("item %d gave %+v", i, r)
			}
		}
	})
}

func TestEachEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), slow/2)
		defer cancel()
		var calls atomic.Int32
		release := make(chan struct{})
		results := Each(ctx, Patience, upTo(100), func(i int) (bool, error) {
			if calls.Add(1); i > 0 {
				<-release
			}
			return true, nil
		})
		close(release)
		synctest.Wait()
		for i, r := range results {
			if r.Value != (i == 0) || errors.Is(r.Err, context.DeadlineExceeded) != (i > 0) {
				t.Errorf("item %d gave %+v", i, r)
			}
		}
		if calls.Load() > 17 {
			t.Errorf("%d calls were begun", calls.Load())
		}
	})
}
