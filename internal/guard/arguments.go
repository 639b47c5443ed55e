package guard

import (
	"errors"
	"slices"
	"strings"

	"toolpin/config"
	"toolpin/internal/mcp"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
	"toolpin/schema"
)

var noArguments, _ = strictjson.ParseString("{}", strictjson.Ceiling)

// readArguments takes absent and null arguments as empty, as every server that accepts them does.
func (v *Visit) readArguments(c *Call) (config.Pos, *mcp.Denial) {
	switch c.sent = c.plan.Params.Get("arguments"); c.sent.Kind() {
	case strictjson.Absent, strictjson.Null:
		c.sent = noArguments
	case strictjson.Object:
	default:
		return config.Pos{}, mcp.Deny(mcp.InvalidArguments, "The arguments must be a JSON object, but their type is %s. Correct them and call the tool again.", c.sent.Kind())
	}
	c.args = c.sent
	v.takeConfirmation(c)
	return config.Pos{}, nil
}

// setArguments changes the arguments that later steps check and the server gets.
func (c *Call) setArguments(patch *strictjson.Patch) {
	if !patch.Empty() {
		c.plan.patch.Set(c.plan.Params, "arguments", strictjson.View(patch.Apply(c.args)))
		c.plan.apply()
		c.args = c.plan.Params.Get("arguments")
	}
}

func (v *Visit) bindArguments(c *Call) (config.Pos, *mcp.Denial) {
	var patch strictjson.Patch
	pos, d := v.server.policy.Tool(c.Name).Bind(&v.caller, c.args, &patch)
	for _, name := range v.server.policy.Tool(c.Name).Bound() {
		if sibling := c.args.Get(contextPrefix + name); c.plan.opened && sibling.Exists() {
			patch.Remove(sibling)
		}
	}
	if d == nil {
		c.setArguments(&patch)
	}
	return pos, d
}

// checkSchema finds the newest approved definition that accepts the arguments.
func (v *Visit) checkSchema(c *Call) (_ config.Pos, first *mcp.Denial) {
	for d := range v.approvedDefinitions(c.plan.pin) {
		denial := d.accept(c.args)
		if denial == nil || first == nil || denial.Reason == mcp.MalformedRequest || first.Reason == mcp.SchemaUnusable {
			c.plan.definition, c.Digest, first = d, string(d.digest), denial
		}
		// An older definition that lacks the property must not let its look-alike through.
		if denial == nil || denial.Reason == mcp.MalformedRequest {
			break
		}
	}
	if c.plan.definition == nil {
		return config.Pos{}, v.server.refusal(pinning.Tool, nil)
	}
	// A misnamed binding can break the schema too, which is no fault of the caller's.
	if pos, d := v.checkMisfit(c); d != nil {
		return pos, d
	}
	return config.Pos{}, first
}

func (d *definition) accept(args strictjson.Value) *mcp.Denial {
	if d.fault() != nil {
		return mcp.Deny(mcp.SchemaUnusable, "This tool's schema cannot be used to check calls, so the tool is unavailable. Use another tool, or tell the server's owner.").
			Because("%v", d.fault())
	}
	if d.input == nil {
		return nil
	}
	err := d.input.Validate(args)
	if err == nil {
		return nil
	}
	if lookAlike, ok := errors.AsType[*schema.LookAlikeError](err); ok {
		return mcp.Deny(mcp.MalformedRequest, "%v. Spell it as the schema does and call the tool again.", lookAlike).
			Because("an argument's key differs from a declared property only by case")
	}
	if exceeded, ok := errors.AsType[*schema.LimitError](err); ok {
		return tooCostly(exceeded)
	}
	return mcp.Deny(mcp.InvalidArguments, "The arguments do not fit the tool's schema:\n%v\nCorrect them and call the tool again.", err)
}

func tooCostly(exceeded *schema.LimitError) *mcp.Denial {
	return mcp.Deny(mcp.TooLarge, "Checking the data against the tool's schema takes more work than %s allows. Use less or simpler data.", exceeded.Limit).
		Because("%s", exceeded.Limit).With("limit", exceeded.Limit)
}

// checkMirrors compares each Mcp-Param header with what the client sent, and keeps it right where toolpin changed that.
func (v *Visit) checkMirrors(c *Call) (config.Pos, *mcp.Denial) {
	stateless := mcp.IsStateless(c.Revision)
	for _, mirror := range c.plan.definition.mirrors {
		name, sent, final := "mcp-param-"+strings.ToLower(mirror.Header), c.sent, c.args
		for _, key := range mirror.Path {
			sent, final = sent.Get(key), final.Get(key)
		}
		bound := slices.Contains(v.server.policy.Tool(c.Name).Bound(), mirror.Path[0])
		if !bound {
			if d := mcp.CheckMirror(v.headers, name, sent, stateless); d != nil {
				return config.Pos{}, d
			}
		}
		if _, present := v.headers.Lookup(name); (bound || final.Raw() != sent.Raw()) && (stateless || present > 0) {
			c.Headers = append(c.Headers, mcp.Header{Name: name, Value: mcp.EncodeHeaderValue(final.Text())})
		}
	}
	return config.Pos{}, nil
}
