package main

import "toolpin/pinning"

// showVaries prints the entries that a diff suggests, ready to paste under the tool.
func showVaries(p *page, d *pinning.Diff) {
	if len(d.Varies) == 0 {
		return
	}
	p.line("  The same text keeps changing. If that is by design, add this to the tool in the config:")
	p.line("    varies:")
	for _, entry := range d.Varies {
		p.line("      - %s", entry.String())
	}
}
