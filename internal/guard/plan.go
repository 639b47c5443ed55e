package guard

import (
	"fmt"
	"runtime/debug"

	"toolpin/config"
	"toolpin/internal/limit"
	"toolpin/internal/mcp"
	"toolpin/internal/policy"
	"toolpin/internal/strictjson"
	"toolpin/pinning"
)

// A step is one check. It has no side effects, and returns the place in the config behind its verdict.
type step struct {
	name  string
	check func(*Visit, *Call) (config.Pos, *mcp.Denial)
}

var toolSteps = []step{
	{"server", (*Visit).checkServer},
	{"identity", (*Visit).checkIdentity},
	{"blocks", (*Visit).checkBlocks},
	{"headers", (*Visit).checkHeaders},
	{"access", (*Visit).checkAccess},
	{"openfga", (*Visit).checkRelation},
	{"credentials", (*Visit).checkCredentials},
	{"pin", (*Visit).checkPin},
	{"arguments", (*Visit).readArguments},
	{"continuation", (*Visit).resume},
	{"tokens", (*Visit).openTokens},
	{"bind", (*Visit).bindArguments},
	{"schema", (*Visit).checkSchema},
	{"mirrors", (*Visit).checkMirrors},
	{"contract schema", (*Visit).checkContractSchema},
	{"rules", (*Visit).checkRules},
	{"egress", (*Visit).checkEgress},
	{"limits", (*Visit).planLimits},
	{"contract", (*Visit).planContract},
}

var otherSteps = []step{
	{"server", (*Visit).checkServer},
	{"identity", (*Visit).checkIdentity},
	{"headers", (*Visit).checkHeaders},
	{"task", (*Visit).checkTask},
	{"tokens", (*Visit).openOtherTokens},
	{"access", (*Visit).checkAccess},
	{"pin", (*Visit).checkPin},
}

// plan runs the steps up to the first denial, and tells watch, if given, about each.
func (v *Visit) plan(c *Call, watch func(step, config.Pos, *mcp.Denial)) (d *mcp.Denial) {
	defer v.denyPanic(&d)
	steps := otherSteps
	if c.Method == mcp.ToolsCall {
		if steps = toolSteps; v.server != nil {
			c.plan.tool = v.server.tool(c.plan.name)
		}
	}
	if kind, named := pinnedKinds[c.Method]; named && v.server != nil {
		c.plan.pin = v.pin(pinning.Key{Server: v.name, Kind: kind, Name: c.plan.name})
		c.Pinned = c.plan.pin != nil
	}
	for _, s := range steps {
		pos, d := s.check(v, c)
		if watch != nil {
			watch(s, pos, d)
		}
		if d != nil {
			return d
		}
	}
	return nil
}

var pinnedKinds = map[string]pinning.Kind{mcp.ToolsCall: pinning.Tool, mcp.PromptsGet: pinning.Prompt}

func (v *Visit) denyPanic(d **mcp.Denial) {
	if cause := recover(); cause != nil {
		v.guard.Log.Error("panic", "server", v.name, "cause", cause, "stack", string(debug.Stack()))
		*d = mcp.Deny(mcp.InternalError, "toolpin failed while checking this message. Ask an operator to look at its log.")
	}
}

func (v *Visit) checkServer(*Call) (config.Pos, *mcp.Denial) {
	if v.server == nil {
		return v.At("servers"), v.unreachable
	}
	return v.server.Pos, nil
}

func (v *Visit) checkIdentity(*Call) (config.Pos, *mcp.Denial) {
	if v.unidentified != nil {
		return v.Identity.Pos, v.unidentified
	}
	return v.server.policy.Admit(&v.caller)
}

func (v *Visit) checkBlocks(c *Call) (config.Pos, *mcp.Denial) {
	return v.policy.Blocked(v.guard.Blocks, v.name, c.plan.name)
}

func (v *Visit) checkHeaders(c *Call) (config.Pos, *mcp.Denial) {
	return config.Pos{}, c.plan.CheckHeaders(v.headers)
}

func (v *Visit) checkAccess(c *Call) (config.Pos, *mcp.Denial) {
	switch params := c.plan.Params; c.Method {
	case mcp.ToolsCall:
		return v.permit(policy.ToolTarget, c.plan.name)
	case mcp.PromptsGet:
		return v.permit(policy.PromptTarget, c.plan.name)
	case mcp.ResourcesRead, mcp.ResourcesSubscribe:
		return v.permit(policy.ResourceTarget, c.plan.name)
	case mcp.Complete:
		if ref := params.Get("ref"); ref.Get("type").Text() == "ref/prompt" {
			return v.permit(policy.PromptTarget, ref.Get("name").Text())
		}
		return v.permit(policy.ResourceTarget, params.Get("ref").Get("uri").Text())
	case mcp.Listen:
		for uri := range params.Get("notifications").Get("resourceSubscriptions").Elements() {
			if pos, d := v.permit(policy.ResourceTarget, uri.Text()); d != nil {
				return pos, d
			}
		}
	}
	if c.plan.Method == "" || mcp.IsClientsMethod(c.plan.Method) {
		return config.Pos{}, nil
	}
	return v.permit(policy.MethodTarget, c.plan.Method)
}

func (v *Visit) permit(kind policy.TargetKind, name string) (config.Pos, *mcp.Denial) {
	return v.server.policy.Permit(&v.caller, policy.Target{Kind: kind, Name: name})
}

func (v *Visit) checkRelation(c *Call) (config.Pos, *mcp.Denial) {
	if !v.server.OpenFGA {
		return config.Pos{}, nil
	}
	allowed, d := v.server.policy.Related(v.ctx, &v.caller, []string{c.plan.name})
	if d == nil && !allowed[0] {
		return v.server.policy.Unrelated()
	}
	return v.server.At("openfga"), d
}

func (v *Visit) checkPin(c *Call) (config.Pos, *mcp.Denial) {
	kind, named := pinnedKinds[c.Method]
	if !named {
		return config.Pos{}, nil
	}
	pin := c.plan.pin
	if pin != nil {
		c.Digest = string(pin.Observed())
	}
	if d := v.server.refusal(kind, pin); d != nil {
		return v.server.At("onDrift"), d
	}
	if health := v.guard.Store.Health(); health.Stale && !pin.Locked() {
		return v.Store.At("maxStale"), mcp.Unavailable(fmt.Errorf("pins are older than store.maxStale: %w", health.Err))
	}
	return v.server.At("trust"), nil
}

func (v *Visit) facts(c *Call, args strictjson.Value, d *definition) *policy.Facts {
	return &policy.Facts{Caller: &v.caller, Args: args, ToolName: c.Name, Digest: c.Digest, Definition: d.value, Now: c.Start}
}

func (v *Visit) checkRules(c *Call) (config.Pos, *mcp.Denial) {
	return v.server.policy.Tool(c.Name).CheckRules(v.facts(c, c.args, c.plan.definition))
}

func (v *Visit) checkEgress(c *Call) (config.Pos, *mcp.Denial) {
	return v.server.policy.Tool(c.Name).CheckEgress(c.args)
}

func (v *Visit) planLimits(c *Call) (pos config.Pos, d *mcp.Denial) {
	subject := limit.Subject{Server: v.name, Tool: c.Name, User: v.caller.User, Agent: v.caller.Agent, Tenant: v.caller.Tenant}
	limits := c.plan.tool.limits
	for i := range limits {
		claim, d := limits[i].Claim(&subject)
		if pos = limits[i].Pos; d != nil {
			return pos, d
		}
		c.plan.claims = append(c.plan.claims, claim)
	}
	return pos, nil
}
