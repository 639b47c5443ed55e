package guard

import (
	"slices"

	"toolpin/config"
	"toolpin/internal/policy"
	"toolpin/pinning"
)

// targetKinds gives the kinds of pin that settings name.
var targetKinds = map[pinning.Kind]policy.TargetKind{pinning.Tool: policy.ToolTarget, pinning.Prompt: policy.PromptTarget}

// Mentions returns every name of a tool or a prompt in the config, the stored blocks and the virtual keys.
func (g *Guard) Mentions() []policy.Mention {
	return slices.Concat(g.Snapshot().mentions(), g.parts.Blocks.Mentions(), g.parts.VirtualKeys.Mentions())
}

// Served returns the names that servers still list, whatever their pins' states.
func (g *Guard) Served() policy.Served {
	served := policy.Served{}
	for _, pin := range g.parts.Pins.Pins() {
		switch kind, named := targetKinds[pin.Kind]; {
		case !named:
		case g.parts.Pins.Presence(pin.Key).Gone:
			served.Add(pin.Server, kind)
		default:
			served.Add(pin.Server, kind, pin.Name)
		}
	}
	return served
}

// UnmatchedInLock returns the settings of a config that match nothing in its lock file, with their near names.
func UnmatchedInLock(cfg *config.Config) ([]policy.Unmatched, error) {
	settings, err := pinning.SettingsOf(cfg)
	if err != nil {
		return nil, err
	}
	return UnmatchedIn(settings.Lock, cfg, policy.Mentions(cfg)), nil
}

// UnmatchedIn returns the mentions that match nothing in a lock, which may be nil, with their near names.
func UnmatchedIn(lock *pinning.Lock, cfg *config.Config, mentions []policy.Mention) []policy.Unmatched {
	served := policy.Served{}
	for _, server := range lock.Servers() {
		for kind, definitions := range lock.Definitions(server) {
			for _, definition := range definitions {
				if target, named := targetKinds[kind]; named {
					served.Add(server, target, pinning.NameOf(kind, definition))
				}
			}
		}
	}
	unmatched := served.Unmatched(cfg, mentions)
	served.Suggest(cfg, unmatched)
	return unmatched
}
