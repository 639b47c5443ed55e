package envoy

import "slices"

// checkOverride reports a filter that invites toolpin to switch a response to full duplex, and would then ignore the switch.
func (c *checker) checkOverride(a attachment) {
	switches := a.overrides && a.bodyMode("request") == buffered && a.bodyMode("response") == streamed
	if switches && !honoursOverride(a.config) {
		c.report(a.where, "allow_mode_override", "Envoy sends "+overrideKey+" but ignores toolpin's override, which breaks the streams on which clients listen",
			"set allow_mode_override and allowed_override_modes as `toolpin render envoy` does, or remove "+overrideKey)
	}
}

func honoursOverride(filter node) bool {
	own, allowed := filter.get("processing_mode"), filter.get("allowed_override_modes").list()
	ignoresAll := !filter.get("allow_mode_override").isTrue() || filter.get("send_body_without_waiting_for_header_response").isTrue() ||
		bodyMode(own, "request") == fullDuplex || bodyMode(own, "response") == fullDuplex
	return !ignoresAll && (len(allowed) == 0 || slices.ContainsFunc(allowed, isToolpinsOverride))
}

// isToolpinsOverride leaves out request_header_mode, as Envoy does.
func isToolpinsOverride(mode node) bool {
	sendsAll := sendMode(mode, "response_header_mode") == "SEND" && sendMode(mode, "request_trailer_mode") == "SEND" && sendMode(mode, "response_trailer_mode") == "SEND"
	return sendsAll && bodyMode(mode, "request") == buffered && bodyMode(mode, "response") == fullDuplex
}
