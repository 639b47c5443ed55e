package fair

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTheOldestShareOfTheHeaviestCallerOfTheHeaviestServerGivesWay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pool Pool[int]
		shares, name := make([]Share[int], 12), rapid.SampledFrom([]string{"a", "b", "c"})
		for i := range shares {
			shares[i] = Share[int]{Owner: Owner{name.Draw(t, "server"), name.Draw(t, "caller")}, Holder: i}
		}
		var byAge []int
		for range 40 {
			i, size := rapid.IntRange(0, len(shares)-1).Draw(t, "share"), rapid.IntRange(0, 3).Draw(t, "size")
			pool.Set(&shares[i], size)
			if !slices.Contains(byAge, i) {
				byAge = append(byAge, i)
			}
			byAge = slices.DeleteFunc(byAge, func(i int) bool { return shares[i].Size() == 0 })
			if got := slices.Sorted(pool.Holders); !slices.Equal(got, slices.Sorted(slices.Values(byAge))) {
				t.Fatalf("the holders are %v, want %v", got, byAge)
			}
			if len(byAge) == 0 {
				continue
			}
			next, total, servers, callers := pool.Next(), 0, map[string]int{}, map[string]int{}
			for _, s := range shares {
				total += s.Size()
				servers[s.Owner.Server] += s.Size()
				if s.Owner.Server == next.Owner.Server {
					callers[s.Owner.Caller] += s.Size()
				}
			}
			oldest := byAge[slices.IndexFunc(byAge, func(i int) bool { return shares[i].Owner == next.Owner })]
			heaviest := func(sizes map[string]int) int { return slices.Max(slices.Collect(maps.Values(sizes))) }
			if pool.Total() != total || pool.TotalOf(next.Owner.Server) != heaviest(servers) || callers[next.Owner.Caller] != heaviest(callers) || next.Holder != oldest {
				t.Fatalf("%+v gives way, among the servers %v and its callers %v", next, servers, callers)
			}
		}
	})
}
