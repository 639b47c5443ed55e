package policy

import (
	"slices"
	"strings"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
)

type egress struct {
	pos config.Pos
	// domains are in normal form.
	domains config.Globs
	// listed spells the domains as the config does.
	listed    string
	arguments []destination
}

// A notation is a way of naming hosts.
type notation struct {
	hosts func(text string) ([]string, bool)
	hint  string
}

var (
	urlNotation   = &notation{urlHosts, "one absolute URL, without a user name, spaces or backslashes"}
	emailNotation = &notation{emailHosts, "plain email addresses, separated by commas"}
)

// A destination is an argument that the config names.
type destination struct {
	name, folded string
	notation     *notation
}

func (c *compiler) egress(cfg *config.Egress) *egress {
	if cfg == nil {
		return nil
	}
	e := &egress{pos: cfg.Pos, listed: strings.Join(cfg.Domains, ", ")}
	for _, domain := range cfg.Domains {
		name, wild := strings.CutPrefix(domain, "*.")
		host, ok := normalHost(name)
		if !ok || wild && isIP(host) {
			c.report(cfg.At("domains").Errorf("%q is not a domain; write example.com, *.example.com or an IP address, and ß or ς in xn-- form", domain))
		}
		if wild {
			host = "*." + host
		}
		e.domains = append(e.domains, config.Glob(host))
	}
	for _, name := range cfg.URLs {
		e.arguments = append(e.arguments, destination{name, strictjson.Fold(name), urlNotation})
	}
	for _, name := range cfg.Emails {
		e.arguments = append(e.arguments, destination{name, strictjson.Fold(name), emailNotation})
	}
	for _, argument := range e.arguments {
		if argument.name == "" || strings.ContainsAny(argument.name, "*[]") {
			c.report(cfg.Errorf("%q is not an argument's path; write names with dots, such as message.to, which covers arrays too", argument.name))
		}
	}
	return e
}

func isIP(host string) bool { return strings.HasPrefix(host, "[") || endsInNumber.MatchString(host) }

// CheckEgress denies arguments that name a host outside the tool's domains, or that cannot be parsed.
func (t *Tool) CheckEgress(args strictjson.Value) (config.Pos, *decision.Denial) {
	e := t.egress
	if e == nil {
		return config.Pos{}, nil
	}
	if len(e.arguments) == 0 {
		return e.pos, e.search(args, nil)
	}
	for i := range e.arguments {
		if d := e.follow(args, e.arguments[i].folded, &e.arguments[i]); d != nil {
			return e.pos, d
		}
	}
	return e.pos, nil
}

// follow checks what lies at the rest of a path. It passes through arrays, and
// ignores the case of keys, as some servers do.
func (e *egress) follow(v strictjson.Value, path string, to *destination) *decision.Denial {
	switch kind := v.Kind(); {
	case kind == strictjson.String && path == "":
		return e.check(v.Text(), to.notation, "The argument "+to.name)
	case v.IsSet() && kind < strictjson.Array, kind == strictjson.Object && path == "":
		// A server may parse a string into the object that the path expects, or read an object's keys.
		return unparsable(to.notation, "The argument "+to.name)
	}
	for element := range v.Elements() {
		if d := e.follow(element, path, to); d != nil {
			return d
		}
	}
	for key, member := range v.Members() {
		if rest, ok := strings.CutPrefix(path, strictjson.Fold(key)); ok && (rest == "" || rest[0] == '.') {
			if d := e.follow(member, strings.TrimPrefix(rest, "."), to); d != nil {
				return d
			}
		}
	}
	return nil
}

func (e *egress) check(text string, n *notation, subject string) *decision.Denial {
	if text == "" {
		return nil
	}
	hosts, ok := n.hosts(text)
	if !ok {
		return unparsable(n, subject)
	}
	if slices.ContainsFunc(hosts, func(host string) bool { return !e.domains.Match(host) }) {
		return decision.Deny(decision.EgressDenied, "%s names a destination that this tool may not reach. Use one of these domains, or tell the user: [%s].", subject, e.listed).
			Because("%s names a host outside egress.domains", subject)
	}
	return nil
}

func unparsable(n *notation, subject string) *decision.Denial {
	return decision.Deny(decision.EgressDenied, "%s does not name its destination clearly. Write %s.", subject, n.hint).Because("%s cannot be parsed", subject)
}
