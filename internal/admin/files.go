package admin

import (
	"toolpin/internal/resource"
	"toolpin/internal/scan"
	"toolpin/pinning"
)

// ScanWith scans a definition, and those of a skill's files that texts has. An app's code is not written for a model, and is not scanned.
func ScanWith(index *scan.Index, d scan.Definition, texts resource.Texts) []scan.Finding {
	var files []scan.File
	if pinning.Kind(d.Kind) == pinning.Skill {
		for _, f := range pinning.FilesOf(pinning.Skill, d.Value) {
			files = append(files, scan.File{URI: f.URI, Text: texts[f.Digest]})
		}
	}
	return index.Scan(d, files...)
}

// skillTexts returns what a scan reads beside the version to review.
func (r *request) skillTexts(pin *pinning.Pin) (resource.Texts, error) {
	if pin.Kind != pinning.Skill {
		return nil, nil
	}
	return r.Pins.Texts(r.ctx, pin, pin.Observed())
}
