// Package journal puts what happens to pins and to calls under a contract on record, and tells people what needs them.
package journal

import (
	"log/slog"
	"sync"

	"toolpin/internal/audit"
	"toolpin/internal/notify"
	"toolpin/internal/telemetry"
	"toolpin/pinning"
)

// Journal is safe for concurrent use.
type Journal struct {
	Audit     *audit.Log
	Notifier  *notify.Notifier
	Telemetry *telemetry.Telemetry
	Log       *slog.Logger
	Pins      *pinning.Registry
	// NoteDrift, if set, sees each change to a pin before the audit log and the store do, since both can fail.
	NoteDrift func([]pinning.Change)

	setups   awaitedSetups
	recorded recordedStates
	// announced holds the keys of the pins whose change was announced and then refused by the audit log.
	// The journal is offered that change until the log takes it, and people hear of it once.
	announced sync.Map
}
