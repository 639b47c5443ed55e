package envoy

import "runtime"

// toolpin releases a message only once it is whole, so Envoy then has all of it, however slowly
// the client reads. These settings take that memory back from clients that have stopped.

// overloadManager acts once Envoy's heap is past b.Heap. Nothing that it does refuses a request or cuts a call that waits.
func (b bootstrap) overloadManager() mapping {
	const heap = "envoy.resource_monitors.fixed_heap"
	whenFull := field{"triggers", list{inline{{"name", heap}, {"threshold", inline{{"value", 0.5}}}}}}
	return mapping{
		{"refresh_interval", "0.25s"},
		{"resource_monitors", list{
			extension("envoy.resource_monitors.global_downstream_max_connections", mapping{
				typed("resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig"),
				{"max_active_downstream_connections", b.Breaker},
			}),
			extension(heap, mapping{typed("resource_monitors.fixed_heap.v3.FixedHeapConfig"), {"max_heap_size_bytes", 2 * b.Heap}}),
		}},
		{"actions", list{
			note("Envoy then closes each HTTP/1.1 connection after its response, or once its client has read none of that for a second."),
			mapping{{"name", "envoy.overload_actions.disable_http_keepalive"}, whenFull},
			note("This resets the HTTP/2 streams that have 4 MiB or more buffered, the largest first."),
			mapping{{"name", "envoy.overload_actions.reset_high_memory_stream"}, whenFull},
			mapping{{"name", "envoy.overload_actions.shrink_heap"}, whenFull},
		}},
		{"buffer_factory_config", inline{{"minimum_account_to_track_power_of_two", 22}}},
	}
}

// stallTimeout returns the socket options that close a connection whose client has taken no byte for b.StallTimeout.
func (b bootstrap) stallTimeout() any {
	const tcp, userTimeout = 6, 18
	return when(runtime.GOOS == "linux", list{inline{
		{"description", "TCP_USER_TIMEOUT"}, {"level", tcp}, {"name", userTimeout}, {"int_value", int(b.StallTimeout.Milliseconds())}, {"state", "STATE_PREBIND"},
	}})
}
