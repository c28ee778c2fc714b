package registry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/warren/shared/extras/registry/internal/turns"
)

// Memory is a Store that lasts as long as the process, and grows until it is pruned. The zero value
// is ready.
type Memory struct {
	turns turns.Turns

	mu      sync.Mutex
	records map[turns.Key]Record
}

// Once implements Store.
func (s *Memory) Once(ctx context.Context, r Record, work func(context.Context) error) error {
	done, err := s.turns.Take(ctx, r.key())
	if err != nil {
		return err
	}
	defer done()
	s.mu.Lock()
	state := s.records[r.key()].State
	s.mu.Unlock()
	if state == Completed {
		return nil
	}
	if err := work(ctx); err != nil {
		return err
	}
	r.State = Completed
	return s.Note(ctx, r)
}

// Note implements Store.
func (s *Memory) Note(_ context.Context, r Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, known := s.records[r.key()]
	if earlier.State == Completed {
		return nil
	}
	if known {
		r.Received = earlier.Received
	}
	r.Attempts, r.Finished, r.Body = earlier.Attempts+1, time.Now(), slices.Clone(r.Body)
	if s.records == nil {
		s.records = map[turns.Key]Record{}
	}
	s.records[r.key()] = r
	return nil
}

// Find implements Store. It looks at every record, unless the query has both an id and a queue.
func (s *Memory) Find(_ context.Context, q Query) ([]Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	candidates := maps.Values(s.records)
	if q.ID != "" && q.Queue != "" {
		candidates = slices.Values([]Record{s.records[turns.Key{ID: q.ID, Queue: q.Queue}]})
	}
	var found []Record
	for r := range candidates {
		if cmp.Or(q.ID, r.ID) == r.ID && cmp.Or(q.Queue, r.Queue) == r.Queue && cmp.Or(q.State, r.State) == r.State &&
			(q.Before.IsZero() || r.Finished.Before(q.Before)) {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b Record) int { return b.Finished.Compare(a.Finished) })
	return found[:min(len(found), cmp.Or(max(q.Limit, 0), DefaultLimit))], nil
}

// Prune implements Store.
func (s *Memory) Prune(_ context.Context, before time.Time) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := len(s.records)
	maps.DeleteFunc(s.records, func(_ turns.Key, r Record) bool { return r.Finished.Before(before) })
	return int64(all - len(s.records)), nil
}

func (r Record) key() turns.Key { return turns.Key{ID: r.ID, Queue: r.Queue} }
