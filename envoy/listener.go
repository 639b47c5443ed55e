package envoy

const connectionManager = "envoy.filters.network.http_connection_manager"

var connectionManagerType = typed("filters.network.http_connection_manager.v3.HttpConnectionManager")

func (b bootstrap) listener() mapping {
	return mapping{
		{"name", "mcp"},
		{"address", socketAddress(b.Listen.Host, b.Listen.Port)},
		note("With port reuse, a second Envoy would silently take a share of the traffic."),
		{"enable_reuse_port", false},
		{"connection_balance_config", inline{{"exact_balance", inline{}}}},
		note("Twice limits.requestBytes, so that toolpin's refusal comes before Envoy's 413."),
		{"per_connection_buffer_limit_bytes", b.Buffer},
		{"socket_options", b.stallTimeout()},
		{"filter_chains", list{mapping{{"filters", list{extension(connectionManager, b.http())}}}}},
	}
}

func (b bootstrap) http() mapping {
	return mapping{
		connectionManagerType,
		{"stat_prefix", "mcp"},
		{"use_remote_address", true},
		{"generate_request_id", false},
		{"server_header_transformation", "PASS_THROUGH"},
		{"request_timeout", seconds(b.RequestTimeout)},
		{"stream_idle_timeout", seconds(b.IdleTimeout)},
		note("The overload manager closes a connection only after this."),
		{"drain_timeout", "0.25s"},
		{"http_protocol_options", inline{{"enable_trailers", true}}},
		{"http2_protocol_options", mapping{
			{"initial_stream_window_size", b.StreamWindow},
			{"initial_connection_window_size", b.ConnectionWindow},
		}},
		{"access_log", when(b.AccessLog != "", list{accessLog(b.AccessLog)})},
		{"route_config", b.routeConfig()},
		{"http_filters", list{
			extension(filterName, b.externalProcessor()),
			extension(routerFilter, mapping{
				typed("filters.http.router.v3.Router"),
				{"suppress_envoy_headers", true},
				{"dynamic_stats", false},
			}),
		}},
	}
}

func (b bootstrap) routeConfig() mapping {
	everything := mapping{
		{"name", "mcp"},
		{"match", inline{{"prefix", "/"}}},
		{"route", mapping{
			{"cluster", "mcp"},
			note("The route timeout covers the whole response, so it would cut SSE streams."),
			{"timeout", "0s"},
			{"host_rewrite_literal", when(b.Host != "", quoted(b.Host))},
		}},
	}
	return mapping{
		{"name", "mcp"},
		noRetries,
		{"request_headers_to_remove", retryHeaders},
		{"virtual_hosts", list{mapping{
			{"name", "mcp"},
			{"domains", inlineList{"*"}},
			{"routes", list{everything}},
		}}},
	}
}

func accessLog(path string) mapping {
	logger := mapping{typed("access_loggers.file.v3.FileAccessLog"), {"path", quoted(path)}}
	if path == "/dev/stdout" {
		// Opening the path fails where stdout is a socket, as under systemd.
		logger = mapping{typed("access_loggers.stream.v3.StdoutAccessLog")}
	}
	line := mapping{
		{"time", "%START_TIME%"},
		{"client", "%DOWNSTREAM_REMOTE_ADDRESS%"},
		{"http_method", "%REQ(:METHOD)%"},
		note("Without the query, which can hold a session id or an OAuth code."),
		{"path", "%PATH(NQ:PATH)%"},
		{"status", "%RESPONSE_CODE%"},
		{"details", "%RESPONSE_CODE_DETAILS%"},
		{"duration_ms", "%DURATION%"},
	}
	for _, key := range []string{"decision", "reason", "server", "method", "tool", "digest", "decision_id"} {
		line = append(line, field{key, "%DYNAMIC_METADATA(" + filterName + ":" + key + ")%"})
	}
	return extension("mcp", append(logger, field{"log_format", mapping{{"json_format", line}}}))
}
