package guard

import (
	"context"
	"errors"

	"toolpin/config"
	"toolpin/internal/discovery"
	"toolpin/internal/scan"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// Definitions returns a listing by kind.
func Definitions(l *discovery.Listing) pinning.Definitions {
	definitions := pinning.Definitions{pinning.Tool: l.Tools, pinning.Prompt: l.Prompts, pinning.Instructions: nil}
	if hasText(l.Instructions) {
		definitions[pinning.Instructions] = []strictjson.Value{l.Instructions}
	}
	return definitions
}

func hasText(instructions strictjson.Value) bool {
	return instructions.IsSet() && instructions.Raw() != `""`
}

func (g *Guard) observe(ctx context.Context, s *Snapshot, server *server, l *pinning.Listing) ([]pinning.Sighting, error) {
	l.Server, l.FirstUse, l.Restored, l.Hold, l.Limits = server.Name, server.Trust == config.FirstUse, g.Store.Imported(), scan.HasHidden, &s.Limits
	return g.Pins.Observe(ctx, l)
}

func (g *Guard) observeSync(ctx context.Context, name string, l *discovery.Listing) (err error) {
	snapshot := g.Snapshot()
	if snapshot.servers[name] == nil {
		return discovery.ErrNotSynced
	}
	for kind, entries := range Definitions(l) {
		_, failure := g.observe(ctx, snapshot, snapshot.servers[name], &pinning.Listing{Kind: kind, Entries: entries, Requested: true, FromSync: true})
		err = errors.Join(err, failure)
	}
	return err
}
