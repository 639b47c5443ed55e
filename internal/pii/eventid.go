package pii

// An event's id that holds a value is sealed whole, as a URI is, so that it opens only to what a server gave out.
const eventClass = "@event"

// SealEventID returns the id that a client gets for a server-sent event.
func (p *Policy) SealEventID(id, tenant string, opened Opened) string {
	if p.SealText(id, tenant, opened) == id {
		return id
	}
	return string(p.appendToken(nil, tenant, Value{eventClass, id}))
}

// OpenEventID returns the server's id for one that [Policy.SealEventID] sealed.
func (p *Policy) OpenEventID(sent, tenant string) (id string, sealed bool) {
	if v, _ := p.openToken(sent, tenant); v.Class == eventClass {
		return v.Text, true
	}
	return "", false
}
