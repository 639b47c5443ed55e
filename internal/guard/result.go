package guard

import (
	"errors"

	"toolpin/internal/audit"
	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
	"toolpin/schema"
)

// CheckResult checks a tool's final result, and adds to patch what must change in it.
func (v *Visit) CheckResult(c *Call, result strictjson.Value, patch *strictjson.Patch) *decision.Denial {
	if result.Kind() != strictjson.Object {
		return decision.BadResponse("a tool's result must be an object")
	}
	if budget := v.server.tool(c.Tool).Execution.MaxResultBytes; budget > 0 && len(result.Raw()) > int(budget) {
		return decision.Exceeds("The tool's result", "execution.maxResultBytes", budget)
	}
	pin := v.guard.parts.Pins.Pin(pinning.Key{Server: v.name, Kind: pinning.Tool, Name: c.Tool})
	version := pin.Version(pinning.Digest(c.Digest))
	if version == nil {
		// The definition was retired while the call ran.
		if version = pin.Newest(pinning.Accepted); version == nil {
			return decision.Unmatched()
		}
	}
	called, tool := v.definition(version, v.server.schema), v.server.policy.Tool(c.Tool)
	if d := (pinned{v, pin}).checkOutput(called, result); d != nil && v.server.AuditsResults(v.server.tool(c.Tool).Tool) {
		v.recordDenied(c, d, audit.WouldDeny)
	} else if d != nil {
		return d
	}
	if tool.HasResultRules() {
		args := v.arguments(c)
		if !args.Exists() {
			return decision.Deny(decision.RuleDenied, "The result was withheld, because the rules on it can no longer be checked. The call did run.").Because("the call's arguments were not kept")
		}
		if d := tool.CheckResult(pinned{v, pin}.facts(c, args, called), result); d != nil {
			return d
		}
	}
	tool.MarkUntrusted(result, patch)
	return nil
}

// checkOutput accepts a result that fits any callable definition, since during a rolling update any of them may answer.
func (t pinned) checkOutput(called *definition, result strictjson.Value) *decision.Denial {
	if result.Get("isError").IsTrue() {
		return nil
	}
	check := func(d *definition) *decision.Denial { return d.acceptResult(result) }
	denial := t.fits(called, check)
	if denial != nil {
		for other := range t.callable() {
			if other.digest != called.digest && t.fits(other, check) == nil {
				return nil
			}
		}
	}
	return denial
}

func (d *definition) acceptResult(result strictjson.Value) *decision.Denial {
	invalid := func(cause string) *decision.Denial {
		return decision.Deny(decision.InvalidResult, "The tool ran, but its result was withheld: %s. Do not repeat the call if it changes anything; tell the user.", cause).Because("%s", cause)
	}
	structured := result.Get("structuredContent")
	switch {
	case d.fault() != nil:
		return invalid("its schema is unusable")
	case d.output == nil:
		return nil
	case !structured.Exists():
		return invalid("it has no structuredContent, which the tool's outputSchema requires")
	}
	err := d.output.ValidateMasked(structured)
	if exceeded, ok := errors.AsType[*schema.LimitError](err); ok {
		return tooCostly(exceeded)
	}
	if err != nil {
		const cause = "its structuredContent does not fit the tool's outputSchema"
		return invalid(cause).Because("%s: %s", cause, forRecord(err))
	}
	return nil
}
