package envoy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	buffered   = "BUFFERED"
	streamed   = "STREAMED"
	fullDuplex = "FULL_DUPLEX_STREAMED"
)

// readHeaders and writtenHeaders are what toolpin needs, with one sample of each family of names.
var (
	readHeaders = []string{
		":authority", ":method", ":path", ":status", "accept", "accept-encoding", "authorization",
		"content-encoding", "content-length", "content-type", "location", "upgrade", "traceparent",
		"mcp-method", "mcp-name", "mcp-param-name", "mcp-protocol-version", "mcp-session-id",
		"x-toolpin-tool", "x-toolpin-digest", "x-toolpin-decision-id",
	}
	writtenHeaders = []string{
		"accept-encoding", "content-encoding", "content-length", "content-type", "mcp-method", "mcp-name", "mcp-param-name",
		"x-toolpin-tool", "x-toolpin-digest", "x-toolpin-decision-id", "x-toolpin-reason",
	}
)

func (c *checker) checkFilter(a attachment, observe bool) {
	if a.failOpen.isTrue() && !observe {
		c.report(a.failOpen.where, "failure_mode_allow", "calls pass unchecked whenever toolpin is down or slow",
			"set it to false; it suits only servers in observe mode")
	}
	if a.cluster != "" && !c.clusters[a.cluster].present() {
		c.report(a.where, "grpc_service", fmt.Sprintf("the dump has no cluster %q, so Envoy cannot reach toolpin", a.cluster),
			"add the cluster; in Istio, check --service, and that a Sidecar object or exportTo does not hide toolpin's Service")
	}
	if a.config.get("observability_mode").isTrue() {
		c.report(a.where, "observability_mode", "Envoy ignores toolpin's decisions",
			"set it to false; for a dry run, use toolpin's observe mode")
	}
	if a.config.get("disable_immediate_response").isTrue() {
		c.report(a.where, "disable_immediate_response", "Envoy ignores toolpin's denials", "set it to false")
	}
	timeout, decision := a.config.get("message_timeout").duration(200*time.Millisecond), c.limits.DecisionTimeout.Std()
	// Envoy runs no timer when both directions are full duplex.
	runsTimer := a.bodyMode("request") != fullDuplex || a.bodyMode("response") != fullDuplex
	if runsTimer && timeout <= decision {
		c.report(a.where, "message_timeout", fmt.Sprintf("Envoy gives up after %v, but a decision may take %v", timeout, decision),
			"set it to "+seconds(c.want.MessageTimeout))
	}
	largest := int(max(c.limits.RequestBytes, c.limits.ResponseBytes))
	if limit := a.config.get("grpc_service.envoy_grpc.max_receive_message_length").number(0); limit > 0 && limit <= largest {
		c.report(a.where, "max_receive_message_length", fmt.Sprintf("toolpin may send more than %d bytes", limit), "remove it")
	}
}

func (a attachment) bodyMode(direction string) string { return bodyMode(a.mode.node, direction) }

func sendMode(mode node, field string) string { return mode.get(field).enum("DEFAULT", "SEND", "SKIP") }

func bodyMode(mode node, direction string) string {
	return mode.get(direction+"_body_mode").enum("NONE", streamed, buffered, "BUFFERED_PARTIAL", fullDuplex)
}

func (c *checker) checkModes(a attachment, observe bool) {
	report := func(field, problem, want string) {
		c.report(a.mode.where, "processing_mode."+field, problem, "set it to "+want)
	}
	send := func(field string) string { return sendMode(a.mode.node, field) }

	for _, field := range []string{"request_header_mode", "response_header_mode"} {
		if send(field) == "SKIP" {
			report(field, "the headers pass unseen", "SEND")
		}
	}
	request, response := a.bodyMode("request"), a.bodyMode("response")
	if request != buffered && request != fullDuplex {
		report("request_body_mode", fmt.Sprintf("under %q, a request can reach the server before the verdict", request),
			buffered+" or "+fullDuplex)
	}
	if response != streamed && response != fullDuplex {
		report("response_body_mode", fmt.Sprintf("under %q, toolpin cannot check events as they stream", response),
			streamed+" or "+fullDuplex)
	}
	if request == fullDuplex && send("request_trailer_mode") != "SEND" {
		report("request_trailer_mode", "toolpin never sees the end of a request with trailers", "SEND")
	}
	// Observe mode withholds no bytes, and Envoy Gateway cannot both fail open and send trailers.
	if send("response_trailer_mode") != "SEND" && (!observe || response != streamed) {
		report("response_trailer_mode", "toolpin never sees the end of a response with trailers", "SEND")
	}
}

func (c *checker) checkHeaderRules(a attachment) {
	allowed, disallowed := a.config.get("forward_rules.allowed_headers"), a.config.get("forward_rules.disallowed_headers")
	hidden := slices.DeleteFunc(slices.Clone(readHeaders), func(name string) bool {
		return (!allowed.present() || matchesAny(allowed, name)) && !matchesAny(disallowed, name)
	})
	if len(hidden) > 0 {
		c.report(a.where, "forward_rules", "toolpin cannot see "+strings.Join(hidden, ", "),
			"remove allowed_headers, and keep these out of disallowed_headers")
	}

	rules := a.config.get("mutation_rules")
	blocked := slices.DeleteFunc(slices.Clone(writtenHeaders), func(name string) bool {
		return !matchesRegex(rules.get("disallow_expression"), name) &&
			(!rules.get("disallow_all").isTrue() || matchesRegex(rules.get("allow_expression"), name))
	})
	if len(blocked) > 0 {
		c.report(a.where, "mutation_rules", "toolpin cannot set or remove "+strings.Join(blocked, ", "),
			"remove disallow_all, and keep these out of disallow_expression")
	}
}

func (c *checker) checkIdentity(r route, a attachment) {
	verifies := slices.ContainsFunc(r.http.get("http_filters").list(), func(f node) bool {
		return f.get("typed_config").unpack("JwtAuthentication").present()
	})
	if verifies && !a.metadata.get("forwarding_namespaces.untyped").has(jwtNamespace) {
		c.report(a.metadata.where, "metadata_options", "Envoy verifies tokens, but toolpin is not told whose they are",
			"add "+jwtNamespace+" to forwarding_namespaces.untyped")
	}
	attribute := choose(r.onWaypoint(), tunnelPeerAttribute, peerAttribute)
	if c.config.Identity.SPIFFE != "none" && r.knowsPeers() && !a.config.get("request_attributes").has(attribute) {
		c.report(a.where, "request_attributes", "Envoy verifies clients' certificates, but toolpin is not told whose they are",
			"add "+attribute+", or set identity.spiffe to none")
	}
}

// knowsPeers reports whether Envoy has verified the certificate of a chain's clients, if they show one.
func (c *chain) knowsPeers() bool {
	socket := c.filterChain.get("transport_socket.typed_config")
	tls := socket.unpack("DownstreamTlsContext").or(socket.get("downstream_tls_context")).get("common_tls_context")
	return c.onWaypoint() ||
		tls.get("validation_context").or(tls.get("combined_validation_context")).or(tls.get("validation_context_sds_secret_config")).present()
}

// matchesAny applies a ListStringMatcher to a lower-case header name.
func matchesAny(list node, name string) bool {
	tests := map[string]func(name, pattern string) bool{
		"exact":  func(name, pattern string) bool { return name == pattern },
		"prefix": strings.HasPrefix, "suffix": strings.HasSuffix, "contains": strings.Contains,
	}
	return slices.ContainsFunc(list.get("patterns").list(), func(matcher node) bool {
		for field, test := range tests {
			pattern := matcher.get(field).text()
			if matcher.get("ignore_case").isTrue() {
				pattern = strings.ToLower(pattern)
			}
			if pattern != "" && test(name, pattern) {
				return true
			}
		}
		return matchesRegex(matcher.get("safe_regex"), name)
	})
}

// matchesRegex applies a RegexMatcher, which has RE2's syntax and must match the whole name.
func matchesRegex(matcher node, name string) bool {
	if !matcher.present() {
		return false
	}
	matched, err := regexp.MatchString("^(?:"+matcher.get("regex").text()+")$", name)
	return err == nil && matched
}
