package guard

import (
	"cmp"

	"toolpin/config"
	"toolpin/internal/calls"
	"toolpin/internal/mcp"
	"toolpin/internal/policy"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// filterLists pins and filters every list in a result. It goes by the result's
// shape, because clients match replies by id alone and a server can send a list anywhere.
func (v *Visit) filterLists(reply *draft, c *Call) (d *mcp.Denial) {
	var method string
	if c != nil {
		method = c.Method
	}
	listed, greeting := false, method == mcp.Initialize || method == mcp.Discover
	for key, value := range reply.Result.Members() {
		switch key {
		case "tools":
			d = cmp.Or(d, v.filterDefinitions(reply, pinning.Tool, value, c, method == mcp.ToolsList))
		case "prompts":
			d = cmp.Or(d, v.filterDefinitions(reply, pinning.Prompt, value, c, method == mcp.PromptsList))
		case "resources":
			v.filterResources(reply, value, "uri")
		case "resourceTemplates":
			v.filterResources(reply, value, "uriTemplate")
		case "capabilities", "protocolVersion", "supportedVersions", "serverInfo":
			greeting = true
			continue
		default:
			continue
		}
		listed = true
	}
	if greeting {
		v.filterInstructions(reply, method == mcp.Initialize || method == mcp.Discover)
	}
	if scope := reply.Result.Get("cacheScope"); listed && scope.Exists() && scope.Text() != "private" && (v.server.policy.PerCaller() || v.caller.Key != nil) {
		reply.patch.Replace(scope, `"private"`)
	}
	return d
}

func (v *Visit) observe(l *pinning.Listing) []pinning.Sighting {
	sightings, err := v.guard.observe(v.ctx, v.Snapshot, v.server, l)
	v.logFailure("save pins", err)
	return sightings
}

func (v *Visit) filterDefinitions(reply *draft, kind pinning.Kind, list strictjson.Value, c *Call, requested bool) *mcp.Denial {
	if list.IsSet() && list.Kind() != strictjson.Array && requested {
		return mcp.Garbled("the list of " + string(kind) + "s is not an array")
	}
	listing := pinning.Listing{Kind: kind, Entries: v.entriesOf(reply, kind, list), Requested: requested, NextCursor: cursorKey(reply.Result.Get("nextCursor"))}
	if requested {
		listing.Cursor = c.Cursor
	}
	sightings := v.observe(&listing)
	usable, d := v.usable(kind, sightings)
	if d != nil {
		return d
	}
	var shown map[string]bool
	for i := range sightings {
		s := &sightings[i]
		drifted := s.Pin.State() == pinning.Drifted
		// A name listed many times must not come out as the approved definition many times.
		if drifted && shown[s.Name] && !v.warnsOf(s) {
			reply.patch.Remove(s.Entry)
			continue
		}
		definition := v.present(kind, s)
		if drifted && definition.Exists() {
			if shown == nil {
				shown = map[string]bool{}
			}
			shown[s.Name] = true
		}
		if !usable[i] || !definition.Exists() {
			reply.patch.Remove(s.Entry)
		} else if text := v.adapt(kind, s, definition); text != s.Entry.Raw() {
			reply.patch.Replace(s.Entry, text)
		}
	}
	return nil
}

// usable says which entries pass the checks that come before the pin's.
func (v *Visit) usable(kind pinning.Kind, sightings []pinning.Sighting) ([]bool, *mcp.Denial) {
	usable := make([]bool, len(sightings))
	if _, d := v.checkIdentity(nil); d != nil {
		return usable, nil
	}
	var names []string
	for i, s := range sightings {
		if kind == pinning.Prompt {
			_, d := v.permit(policy.PromptTarget, s.Name)
			usable[i] = d == nil
			continue
		}
		_, blocked := v.policy.Blocked(v.guard.Blocks, v.name, s.Name)
		_, denied := v.permit(policy.ToolTarget, s.Name)
		_, unentitled := v.server.policy.Tool(s.Name).Entitle(&v.caller)
		if usable[i] = s.Pin != nil && cmp.Or(blocked, denied, unentitled) == nil; usable[i] && v.server.OpenFGA {
			names = append(names, s.Name)
		}
	}
	if len(names) == 0 {
		return usable, nil
	}
	related, d := v.server.policy.Related(v.ctx, &v.caller, names)
	for i := range usable {
		if usable[i] && d == nil {
			usable[i], related = related[0], related[1:]
		}
	}
	return usable, d
}

// present returns the definition that a client may see for an entry, or nothing.
func (v *Visit) present(kind pinning.Kind, s *pinning.Sighting) strictjson.Value {
	d := v.server.refusal(kind, s.Pin)
	switch {
	case d != nil:
	case s.Pin.Approves(s.Digest):
		return s.Entry
	case s.Pin.State() != pinning.Drifted:
		// Another listing has changed the pin since this one was recorded.
		d = mcp.Deny(mcp.ToolRejected, "")
	case v.warnsOf(s):
		return s.Entry
	default:
		return s.Pin.Newest(pinning.Accepted).Parse()
	}
	v.reportHidden(kind, s, d.Reason)
	return strictjson.Value{}
}

// warnsOf reports whether the posture shows an entry of a drifted pin as it was served.
func (v *Visit) warnsOf(s *pinning.Sighting) bool {
	return v.server.posture(s.Pin) == config.WarnDrift && (s.Pin.Approves(s.Digest) || s.Pin.Version(s.Digest).IsReviewable())
}

// adapt returns a definition as the caller should see it.
func (v *Visit) adapt(kind pinning.Kind, s *pinning.Sighting, definition strictjson.Value) string {
	if kind != pinning.Tool || !v.server.hasContracts && v.server.pii == nil {
		return definition.Raw()
	}
	var shown draft
	t, cacheKey := v.server.tool(s.Name), string(s.Digest)
	shown.Value = definition
	v.server.policy.Tool(s.Name).HideBound(definition, &shown.patch)
	if shown.apply(); definition.Raw() != s.Entry.Raw() {
		cacheKey = ""
	} else if shown.changed {
		cacheKey += t.digest
	}
	text := v.server.pii.Rewrite(shown.Value, cacheKey, t.grant())
	if !t.Confirms() {
		return text
	}
	shown.Value, _ = strictjson.ParseString(text, strictjson.Ceiling)
	calls.OfferConfirm(shown.Value, &shown.patch)
	return strictjson.View(shown.patch.Apply(shown.Value))
}

func (v *Visit) filterInstructions(reply *draft, requested bool) {
	listing := pinning.Listing{Kind: pinning.Instructions, Requested: requested}
	if instructions := reply.Result.Get("instructions"); hasText(instructions) {
		listing.Entries = []strictjson.Value{instructions}
	}
	for _, s := range v.observe(&listing) {
		if shown := v.present(pinning.Instructions, &s); !shown.Exists() {
			reply.patch.Remove(s.Entry)
		} else if shown.Raw() != s.Entry.Raw() {
			reply.patch.Replace(s.Entry, shown.Raw())
		}
	}
}

func (v *Visit) filterResources(reply *draft, list strictjson.Value, key string) {
	_, stranger := v.checkIdentity(nil)
	hides := func(uri string) bool {
		_, d := v.permit(policy.ResourceTarget, uri)
		return d != nil
	}
	// Entries without a URI can be as short as two bytes, so they share one answer.
	hidesBlank := hides("")
	for entry := range list.Elements() {
		if uri := entry.Get(key).Text(); stranger != nil || uri == "" && hidesBlank || uri != "" && hides(uri) {
			reply.patch.Remove(entry)
		}
	}
}
