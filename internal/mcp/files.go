package mcp

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"toolpin/internal/decision"
	"toolpin/internal/guard"
	"toolpin/internal/mcp/session"
	"toolpin/internal/mcp/wire"
	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// maxPinnedURI bounds the URI of a skill's file or an app that a call remembers.
const maxPinnedURI = 4 << 10

// noteRead remembers what a client reads, if a pin governs it. The server could answer under any other URI.
func (e *envelope) noteRead() *decision.Denial {
	if e.Method != wire.ResourcesRead {
		return nil
	}
	uri, catalog := e.Subject(), guard.FilesOf(e.talk.visit).Catalog()
	switch {
	case !isApp(catalog, uri) && !catalog.HasSkillAt(uri):
	case len(uri) > maxPinnedURI:
		return decision.Deny(decision.TooLarge, "The URI of a skill's file or an app may have %d bytes. Use its plain form, as the server lists it.", maxPinnedURI).Because("the URI is too long")
	default:
		e.call.Read = strings.Clone(uri)
	}
	return nil
}

func isApp(catalog *pinning.Catalog, uri string) bool {
	return resource.IsUI(uri) || catalog.HasApp(uri)
}

// A fileChecker checks the skills and apps in one message. Like [checker.filterLists], it goes by the message's shape.
type fileChecker struct {
	guard.Files
	visit   *guard.Visit
	message *wire.Edit
	// call is nil if the message answers none.
	call *session.Call
}

func (k checker) files(message *wire.Edit, c *session.Call) fileChecker {
	return fileChecker{guard.FilesOf(k.visit), k.visit, message, c}
}

func (f fileChecker) answers(method string) bool { return f.call != nil && f.call.Method() == method }

// checkFiles pins the skills and apps in a result, and checks their files.
func (k checker) checkFiles(reply *wire.Edit, c *session.Call) (d *decision.Denial) {
	f := k.files(reply, c)
	var entries []string
	for key, value := range reply.Result.Members() {
		switch {
		case key == "skills" && (f.answers(wire.SkillsList) || holdsSkill(value)):
			entries, d = append(entries, key), cmp.Or(d, k.filterDefinitions(reply, c, guard.Page{Kind: pinning.Skill, Method: wire.SkillsList, Entries: value}))
			if value.IsSet() && value.Kind() != strictjson.Array {
				d = cmp.Or(d, decision.BadResponse("the list of skills is not an array"))
			}
		case key == "skill" && (f.answers(wire.SkillsGet) && value.IsSet() || holdsSkill(value)):
			entries, d = append(entries, key), cmp.Or(d, f.Skill(value, f.answers(wire.SkillsGet), &reply.Patch))
		case key == "resources":
			f.filterListed(value)
		case key == "resourceTemplates":
			f.filterTemplates(value)
		case key == "contents":
			d = cmp.Or(d, k.checkRead(f, value))
		}
	}
	if altered := !reply.Patch.Empty(); altered && (entries != nil || reply.Result.HasAny("resources", "resourceTemplates")) {
		shortenTTL(reply)
	}
	if scope := reply.Result.Get("cacheScope"); entries != nil && scope.Exists() && k.visit.ListsDifferByCaller() {
		reply.Patch.Replace(scope, `"private"`)
	}
	for _, key := range entries {
		reply.Apply()
		reply.Keep(reply.Result.Get(key))
	}
	if f.answers(wire.TasksResult) {
		return d // Its content is checked with the task's outcome.
	}
	return cmp.Or(d, f.checkEmbedded(reply.Result))
}

// each yields the elements of an array, or any other value by itself, as a lenient host takes them.
func each(v strictjson.Value) iter.Seq[strictjson.Value] {
	return func(yield func(strictjson.Value) bool) {
		if v.Kind() == strictjson.Array {
			v.Elements()(yield)
		} else if v.IsSet() {
			yield(v)
		}
	}
}

// holdsSkill tells a skill's entry from what another method's result may have under the same key.
func holdsSkill(v strictjson.Value) bool {
	for entry := range each(v) {
		if _, _, found := entry.LookAlike("frontmatter"); found || entry.HasAny("frontmatter") || entry.HasAny("uri") && entry.HasAny("resources") {
			return true
		}
	}
	return false
}

// filterListed pins the apps in a list of resources, and hides what no approved app or skill has.
func (f fileChecker) filterListed(list strictjson.Value) {
	var uris []string
	var apps []strictjson.Value
	catalog := f.Catalog()
	for entry := range each(list) {
		uri := entry.Get("uri").Text()
		_, _, ambiguous := entry.LookAlike("uri", "_meta")
		switch app := isApp(catalog, uri); {
		case ambiguous, app && len(apps) >= f.visit.Limits.PinsPerServer, !f.ShowsSkillFile(uri):
			f.message.Patch.Remove(entry)
		case app:
			uris, apps = append(uris, uri), append(apps, entry)
		}
	}
	page := guard.Page{Kind: pinning.App, Method: wire.ResourcesList, Requested: f.answers(wire.ResourcesList), Fetched: f.call != nil}
	if page.Requested {
		page.Call, page.Cursor, page.NextCursor = f.call.Call, f.call.Cursor, session.CursorKey(f.message.Result.Get("nextCursor"))
	}
	for i, d := range f.ListedApps(&page, uris, apps) {
		if d != nil {
			f.message.Patch.Remove(apps[i])
		} else {
			f.message.Keep(apps[i].Get("uri"), apps[i].Get("_meta"))
		}
	}
}

func (f fileChecker) filterTemplates(list strictjson.Value) {
	for template := range each(list) {
		if f.checkMention(template.Get("uriTemplate").Text(), template) != nil {
			f.message.Patch.Remove(template)
		}
	}
}

// checkMention takes a link or a template that gives a known app a policy for the app's entry in a list.
func (f fileChecker) checkMention(uri string, mention strictjson.Value) *decision.Denial {
	if !mention.Get("_meta").Get("ui").IsSet() || !f.Catalog().HasApp(uri) {
		return nil
	}
	return f.ListedApps(&guard.Page{Kind: pinning.App, Fetched: f.call != nil}, []string{uri}, []strictjson.Value{mention})[0]
}

// checkRead checks the contents of a result as what the client asked for, and as what each item says that it is.
func (k checker) checkRead(f fileChecker, contents strictjson.Value) *decision.Denial {
	catalog, items, asked := f.Catalog(), slices.Collect(each(contents)), ""
	if f.call != nil {
		asked = f.call.Read
	}
	if !catalog.IsEmpty() && (f.call == nil || k.mayPassForAnotherRead(f.call)) {
		return decision.Unmatched()
	}
	if asked != "" && isApp(catalog, asked) && len(items) > 0 {
		// The extension gives a result's own _meta no meaning, so no pin holds it.
		f.message.Patch.Remove(f.message.Result.Get("_meta").Get("ui"))
		if d := f.checkApp(asked, items); d != nil || !catalog.HasSkillAt(asked) {
			return d
		}
	}
	for _, item := range items {
		if d := f.checkItem(item, asked, true); d != nil {
			return d
		}
	}
	return nil
}

// mayPassForAnotherRead reports whether a client could take a result on a resumed stream for a pinned file that c did not ask for.
func (k checker) mayPassForAnotherRead(c *session.Call) bool {
	others, d := k.stream.Mistakable(c)
	return d != nil || slices.ContainsFunc(others, func(other *session.Call) bool { return other.Read != "" && other.Read != c.Read })
}

func (f fileChecker) checkApp(uri string, values []strictjson.Value) *decision.Denial {
	items, err := resource.ItemsOf(values)
	if err != nil {
		return decision.BadResponse(err.Error())
	}
	for _, item := range values {
		f.keep(item, "uri", "text", "_meta")
	}
	return f.App(uri, items, f.call != nil)
}

func (f fileChecker) keep(item strictjson.Value, keys ...string) {
	for _, key := range keys {
		f.message.Keep(item.Get(key))
	}
}

// checkItem checks a resource's content item. asked is the skill's file that the client reads, if it does.
// A ui: resource that is only embedded in a result, and that neither a tool nor its type makes an app, is that result's data.
func (f fileChecker) checkItem(item strictjson.Value, asked string, isRead bool) *decision.Denial {
	if key, _, found := item.LookAlike("uri"); found {
		return decision.BadResponse("a content item has the key " + strictjson.Quote(key) + `, which differs from "uri" only by case`)
	}
	catalog, uri := f.Catalog(), item.Get("uri").Text()
	var files []string
	if catalog.HasSkillAt(uri) {
		files = append(files, uri)
	}
	// A server may answer a read of a folder with the files in it.
	if asked != "" && asked != uri && (files == nil || catalog.FilesAt(asked) != nil) {
		files = append(files, asked)
	}
	posesAsApp := resource.IsAppType(item) || isRead && resource.IsUI(uri)
	if catalog.HasApp(uri) || files == nil && posesAsApp {
		if d := f.checkApp(uri, []strictjson.Value{item}); d != nil {
			return d
		}
	}
	for _, file := range files {
		content, err := resource.ContentOf(item)
		if err != nil {
			return decision.BadResponse(err.Error())
		}
		if d := f.SkillFile(file, content, file == asked); d != nil {
			return d
		}
		f.keep(item, "text")
		if slices.ContainsFunc(catalog.FilesAt(uri), func(listed pinning.File) bool { return listed.URI == uri }) {
			f.keep(item, "uri")
		}
	}
	return nil
}

// checkEmbedded checks the resources in a tool's result, a prompt, or a request for sampling.
func (f fileChecker) checkEmbedded(holder strictjson.Value) (d *decision.Denial) {
	for v := range each(holder) {
		for key, member := range v.Members() {
			// Keys are folded because some clients ignore their case.
			switch folded := strictjson.Fold(key); {
			case folded == "uri":
				d = f.checkMention(member.Text(), v)
			case member.Kind() < strictjson.Array:
			case folded == "resource":
				d = f.checkItem(member, "", false)
			case folded == "content", folded == "messages", folded == "params":
				d = f.checkEmbedded(member)
			case folded == "inputrequests":
				for _, request := range member.Members() {
					d = cmp.Or(d, f.checkEmbedded(request))
				}
			}
			if d != nil {
				return d
			}
		}
	}
	return nil
}
