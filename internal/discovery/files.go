package discovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"toolpin/internal/mcp/wire"
	"toolpin/internal/resource"
	"toolpin/internal/strictjson"
)

const skillsExtension = "io.modelcontextprotocol/skills"

// App is a resource that a tool names as its app, or that is listed under ui:.
type App struct {
	URI string
	// Entry is absent if the list of resources has none for it, and Items is nil if the server refused the read.
	Entry strictjson.Value
	Items []resource.Item
}

// Texts returns the skills' files and the apps' code.
func (l *Listing) Texts() resource.Texts {
	texts := resource.Texts{}
	for _, content := range l.Files {
		texts.Add(content)
	}
	for _, app := range l.Apps {
		for _, item := range app.Items {
			texts.Add(item.Content)
		}
	}
	return texts
}

// skills asks only a server that declares the extension, as that requires of clients.
func (p *pager) skills() ([]strictjson.Value, error) {
	if !p.hello.Get("capabilities").Get("extensions").Get(skillsExtension).IsSet() {
		return nil, nil
	}
	return p.all(wire.SkillsList, "skills")
}

func (p *pager) apps(tools []strictjson.Value) (apps []App, err error) {
	entries := map[string]strictjson.Value{}
	for _, tool := range tools {
		for _, uri := range resource.AppsOf(tool) {
			entries[uri] = strictjson.Value{}
		}
	}
	for _, entry := range p.resources(len(entries) > 0) {
		uri := entry.Get("uri").Text()
		if _, named := entries[uri]; named || resource.IsUI(uri) {
			entries[uri] = entry
		}
	}
	if p.entries += len(entries); p.entries > p.Limits.PinsPerServer {
		return nil, p.tooMany()
	}
	for _, uri := range slices.Sorted(maps.Keys(entries)) {
		items, bytes, err := p.read(p.ctx, uri)
		// An app that the server cannot serve must not keep its tools from being pinned.
		if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
			return nil, fmt.Errorf("%s of %s: %w", wire.ResourcesRead, uri, err)
		}
		if err := p.count(bytes); err != nil {
			return nil, err
		}
		apps = append(apps, App{uri, entries[uri], items})
	}
	return apps, nil
}

// resources returns as much of the list as can be had in a third of the time, or only its first page. A
// server may list millions of resources, and the filter checks any app's entry that this misses.
func (p *pager) resources(allPages bool) []strictjson.Value {
	if !p.hello.Get("capabilities").Get("resources").IsSet() {
		return nil
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.Timeout.Std()/3)
	defer cancel()
	var entries []strictjson.Value
	var params []string
	for bytes, followed := 0, map[string]bool{}; bytes < int(p.Limits.ResponseBytes); {
		reply, err := p.call(ctx, wire.ResourcesList, params...)
		entries, bytes = slices.AppendSeq(entries, reply.Result.Get("resources").Elements()), bytes+reply.bytes
		cursor := reply.Result.Get("nextCursor")
		if err != nil || !allPages || !cursor.IsSet() || followed[cursor.Raw()] {
			break
		}
		followed[cursor.Raw()], params = true, []string{`"cursor":` + cursor.Raw()}
	}
	return entries
}

func (s *session) read(ctx context.Context, uri string) (items []resource.Item, bytes int, err error) {
	reply, err := s.callOn(ctx, wire.ResourcesRead, uri, `"uri":`+strictjson.Quote(uri))
	if err != nil {
		return nil, 0, err
	}
	if items, err = resource.ItemsOf(slices.Collect(reply.Result.Get("contents").Elements())); err != nil {
		return nil, 0, &refusal{text: err.Error()}
	}
	return items, reply.bytes, nil
}

// readFiles reads skills' files for a review to show, each SKILL.md first, for a third of the time.
// An entry is whole without them, so one that is large or cannot be read is left out.
func (s *session) readFiles(skills []strictjson.Value) map[string]resource.Content {
	var first, others []string
	for _, skill := range skills {
		for file := range skill.Get("resources").Elements() {
			size, _ := strconv.Atoi(file.Get("size").Raw())
			if uri := file.Get("uri").Text(); uri == skill.Get("uri").Text() {
				first = append(first, uri)
			} else if size <= int(s.Limits.DefinitionBytes) {
				others = append(others, uri)
			}
		}
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Timeout.Std()/3)
	defer cancel()
	files, room := map[string]resource.Content{}, int(s.Limits.PinnedBytesPerServer)/4
	for _, uri := range append(first, others...) {
		if _, known := files[uri]; known || room <= 0 || ctx.Err() != nil {
			continue
		}
		items, bytes, _ := s.read(ctx, uri)
		room -= bytes
		if len(items) == 1 {
			files[uri] = items[0].Content
		}
	}
	return files
}
