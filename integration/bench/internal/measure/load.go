package measure

import (
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Share has so many callers do the items between them, each taking the next as it comes free. A lone caller is the
// present goroutine.
func Share[T any](callers int, items []T, do func(caller int, item T) error) error {
	var next atomic.Int64
	loop := func(caller int) error {
		for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
			if err := do(caller, items[i-1]); err != nil {
				return err
			}
		}
		return nil
	}
	if callers <= 1 {
		return loop(0)
	}
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() error { return loop(caller) })
	}
	return group.Wait()
}

// Windowed starts each id from this goroutine, and waits for the oldest whenever so many are unfinished.
func Windowed[T any](window int, ids []string, start func(id string) (T, error), wait func(T) error) error {
	pending := make([]T, max(min(window, len(ids)), 1))
	for i := range len(ids) + len(pending) {
		slot := &pending[i%len(pending)]
		var err error
		if i >= len(pending) {
			err = wait(*slot)
		}
		if err == nil && i < len(ids) {
			*slot, err = start(ids[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
