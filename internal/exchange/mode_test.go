package exchange_test

import (
	"testing"

	"toolpin/config"
	"toolpin/internal/guard"
	"toolpin/internal/keyring"
	"toolpin/internal/service"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStreamThatWasOnlyObservedPassesNothingUncheckedOnceEnforced(t *testing.T) {
	const event = "data: " + poisoned + "\n\n"
	for name, c := range map[string]struct {
		server, coding string
		goesOn         bool
	}{
		"a plain stream":      {"crm", "", true},
		"an unknown coding":   {"crm", "br", false},
		"an unknown server":   {"other", "", true},
		"a compressed stream": {"crm", "gzip", false},
	} {
		inMode := func(mode string) *config.Config {
			return must(config.Parse("test", []byte("{version: 1, mode: "+mode+", servers: {"+c.server+": {}}}")))
		}
		must(0, service.Scratch(t.Context(), inMode("observe"), func(g *service.Core) error {
			x := proxy{t: t, tracker: g.Exchanges}.listen(c.coding)
			defer x.Close()
			g.Guard.Use(must(guard.Compile(inMode("enforce"), keyring.Generate())))
			if got, err := x.ResponseBody([]byte(event), false); (err == nil) != c.goesOn || string(got) == event {
				t.Errorf("%s: the client gets %q (%v)", name, got, err)
			}
			return nil
		}))
	}
}
