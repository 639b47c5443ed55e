package service

import (
	"toolpin/internal/discovery"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

func appsOf(l *discovery.Listing) (definitions []strictjson.Value) {
	for _, app := range l.Apps {
		definitions = append(definitions, pinning.AppOf(app.URI, app.Entry, app.Items))
	}
	return definitions
}
