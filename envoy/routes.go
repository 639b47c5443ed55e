package envoy

// loopbackHost matches the Hosts that no DNS answer can give to another site's page.
const loopbackHost = `(?i)(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1?\])(:\d+)?`

func (b bootstrap) routeConfig() mapping {
	return mapping{
		{"name", "mcp"},
		noRetries,
		{"request_headers_to_remove", retryHeaders},
		{"virtual_hosts", list{mapping{
			{"name", "mcp"},
			{"domains", inlineList{"*"}},
			{"routes", b.routes()},
		}}},
	}
}

// routes differ only in the Host that the server gets.
func (b bootstrap) routes() list {
	everything, ownHost := inline{{"prefix", "/"}}, field{"host_rewrite_literal", quoted(b.Host)}
	if !b.Upstream.loopback() {
		return list{routeToServer(everything, ownHost)}
	}
	return list{
		note("A local server may insist on its own Host."),
		routeToServer(mapping{{"prefix", "/"}, {"headers", needsNoClientHost()}}, ownHost, field{"append_x_forwarded_host", true}),
		routeToServer(everything),
	}
}

// needsNoClientHost matches the requests in which a local server has no use for the client's Host.
func needsNoClientHost() list {
	lacks := func(name, text string) inline {
		return inline{{"name", quoted(name)}, {"string_match", inline{{"contains", text}}}, {"invert_match", true}, {"treat_missing_header_as_empty", true}}
	}
	return list{
		note("The server must see any other Host, to refuse DNS rebinding."),
		inline{{"name", quoted(":authority")}, {"string_match", inline{{"safe_regex", inline{{"regex", quoted(loopbackHost)}}}}}},
		note("OAuth metadata and sign-in pages build their URLs from the Host, and compare it with the Origin."),
		lacks(":path", "/.well-known/"),
		lacks("accept", "text/html"),
		lacks("content-type", "x-www-form-urlencoded"),
		lacks("sec-fetch-site", "same-origin"),
		note("A proxy in front has already chosen the Host."),
		inline{{"name", "x-forwarded-host"}, {"present_match", false}},
	}
}

func routeToServer(match any, host ...field) mapping {
	return mapping{
		{"name", "mcp"},
		{"match", match},
		{"route", append(mapping{
			{"cluster", "mcp"},
			note("The route timeout covers the whole response, so it would cut SSE streams."),
			{"timeout", "0s"},
		}, host...)},
	}
}
