package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"toolpin/e2e/rig"
)

func TestAllThatIsWithheldOnAnOpenStreamIsCounted(t *testing.T) {
	t.Parallel()
	n := rig.NewNeighbours(t, "", "owner: ops", "owner: ops")
	more, ended := make(chan int), make(chan rig.Reply, 1)
	n.Upstream.Handle(http.MethodGet, func(w http.ResponseWriter, _ *rig.Seen) {
		for count := range more {
			for range count {
				rig.WriteEvent(w, `{"jsonrpc":"2.0","method":"notifications/message","method":"ping"}`)
			}
		}
	})
	defer close(more)
	go func() { ended <- n.Noisy.Send(http.MethodGet, "", "") }()
	n.Undisturbed(func() {
		var total int
		for _, count := range []int{100, 1000} {
			more <- count
			total += count
			rig.Eventually(t, fmt.Sprint(total, " messages are counted"), func() bool { return n.Summary("noisy").Withheld == total })
		}
	})
	equal(t, "the streams that ended", len(ended), 0)
}
