package mcp

import (
	"cmp"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/policy"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// pinUndelivered pins the lists in a reply that goes nowhere, since drift in it counts.
func (k checker) pinUndelivered(m *wire.Message) {
	if k.visit.Unreachable() == nil {
		k.filterLists(&wire.Edit{Message: *m}, nil)
		k.checkFiles(&wire.Edit{Message: *m}, nil)
	}
}

// filterLists pins and filters every list in a result. It goes by the result's
// shape, because clients match replies by id alone and a server can send a list anywhere.
func (k checker) filterLists(reply *wire.Edit, c *session.Call) (d *decision.Denial) {
	greeted := c != nil && (c.Method() == wire.Initialize || c.Method() == wire.Discover)
	listed, greets := false, greeted
	for key, value := range reply.Result.Members() {
		switch key {
		case "tools":
			listed, d = true, cmp.Or(d, k.filterDefinitions(reply, c, guard.Page{Kind: pinning.Tool, Method: wire.ToolsList, Entries: value}))
		case "prompts":
			listed, d = true, cmp.Or(d, k.filterDefinitions(reply, c, guard.Page{Kind: pinning.Prompt, Method: wire.PromptsList, Entries: value}))
		case "resources":
			listed = true
			k.filterResources(reply, value, "uri", "resources/list")
		case "resourceTemplates":
			listed = true
			k.filterResources(reply, value, "uriTemplate", "resources/templates/list")
		case "capabilities", "protocolVersion", "supportedVersions", "serverInfo":
			greets = true
		}
	}
	if greets {
		page := guard.Page{Kind: pinning.Instructions, Method: wire.Initialize, Entries: reply.Result.Get("instructions"), Requested: greeted}
		d = cmp.Or(d, k.visit.Visible(&page, &reply.Patch))
	}
	if altered := !reply.Patch.Empty(); altered {
		shortenTTL(reply)
	}
	if greeted {
		promiseChanges(reply)
	}
	if scope := reply.Result.Get("cacheScope"); listed && scope.Exists() && scope.Text() != "private" && k.visit.ListsDifferByCaller() {
		reply.Patch.Replace(scope, `"private"`)
	}
	return d
}

func (k checker) filterDefinitions(reply *wire.Edit, c *session.Call, page guard.Page) *decision.Denial {
	page.Requested, page.NextCursor = c != nil && c.Method() == page.Method, session.CursorKey(reply.Result.Get("nextCursor"))
	if page.Requested {
		page.Cursor, page.Call = c.Cursor, c.Call
	}
	if page.Requested && page.Entries.IsSet() && page.Entries.Kind() != strictjson.Array {
		return decision.BadResponse("the list of " + string(page.Kind) + "s is not an array")
	}
	d := k.visit.Visible(&page, &reply.Patch)
	if d == nil && page.Requested && page.Cursor == "" {
		k.noteList(page.Kind)
	}
	return d
}

func (k checker) filterResources(reply *wire.Edit, list strictjson.Value, key, method string) {
	permit := func(uri string) *decision.Denial {
		return k.visit.Permit(policy.Target{Kind: policy.ResourceTarget, Name: uri})
	}
	hiding := guard.Hiding{Visit: k.visit, Kind: string(policy.ResourceTarget), Method: method}
	defer hiding.Report()
	// Entries without a URI can be as short as two bytes, so they share one answer.
	admitted, forBlank := k.visit.Admit() == nil, permit("")
	for entry := range list.Elements() {
		d := forBlank
		if uri := entry.Get(key).Text(); uri != "" && admitted {
			d = permit(uri)
		}
		if d != nil {
			hiding.Add("", d)
			reply.Patch.Remove(entry)
		}
	}
}
