package pinning

// Revision returns a number that moves whenever one of a server's pins may have changed on this replica.
func (r *Registry) Revision(server string) uint64 {
	if known, ok := r.rosters.Load(server); ok {
		return known.(*roster).revision.Load()
	}
	return 0
}

// ServerPins returns one server's pins, ordered by key.
func (r *Registry) ServerPins(server string) []*Pin { return r.pinsOf(server) }
