package envoy

import (
	"fmt"
	"strings"
	"time"
)

const (
	gatewayAPI      = "gateway.networking.k8s.io"
	envoyGatewayAPI = "gateway.envoyproxy.io"
)

func (s service) reference() inline {
	return inline{{"group", ""}, {"kind", "Service"}, {"name", quoted(s.Name)}}
}

func backendTLSPolicy(toolpin service) mapping {
	return object(gatewayAPI+"/v1", "BackendTLSPolicy", placed(toolpin.Namespace, toolpin.Name), mapping{
		{"targetRefs", list{append(toolpin.reference(), field{"sectionName", "grpc"})}},
		{"validation", mapping{
			{"hostname", toolpin.Host},
			note("You supply this ConfigMap. Its ca.crt signed toolpin's grpc.tls.cert."),
			{"caCertificateRefs", list{inline{{"group", ""}, {"kind", "ConfigMap"}, {"name", "toolpin-ca"}}}},
		}},
	})
}

func envoyProxy(namespace string) mapping {
	return noted("Name this in the GatewayClass's parametersRef, or copy its spec into the EnvoyProxy that is named there.",
		object(envoyGatewayAPI+"/v1alpha1", "EnvoyProxy", placed(namespace, "toolpin"), mapping{
			note("By default, ext_proc runs before authorization."),
			{"filterOrder", list{inline{{"name", "envoy.filters.http.ext_proc"}, {"after", "envoy.filters.http.rbac"}}}},
			{"backendTLS", mapping{
				note("You supply this Secret. toolpin's grpc.tls.clientCA signed it, and `proxies` lists its name."),
				{"clientCertificateRef", inline{{"kind", "Secret"}, {"name", "toolpin-client"}}},
			}},
		}))
}

func referenceGrant(toolpin service, from string) mapping {
	return object(gatewayAPI+"/v1beta1", "ReferenceGrant", placed(toolpin.Namespace, toolpin.Name+"-from-"+from), mapping{
		{"from", list{inline{{"group", envoyGatewayAPI}, {"kind", "EnvoyExtensionPolicy"}, {"namespace", quoted(from)}}}},
		{"to", list{toolpin.reference()}},
	})
}

// routePolicy returns a policy that is attached to the server's HTTPRoute.
func (g guarded) routePolicy(kind string, spec mapping) mapping {
	route := inline{{"group", gatewayAPI}, {"kind", "HTTPRoute"}, {"name", quoted(g.Gateway.HTTPRoute)}}
	return object(envoyGatewayAPI+"/v1alpha1", kind, placed(g.Namespace, g.Name), append(mapping{{"targetRefs", list{route}}}, spec...))
}

func (g guarded) extensionPolicy(toolpin service) mapping {
	response := mapping{note("The only mode in which Envoy Gateway sends trailers."), {"body", "FullDuplexStreamed"}}
	if g.FailOpen {
		response = mapping{note("FullDuplexStreamed cannot fail open."), {"body", "Streamed"}}
	}
	processor := mapping{
		{"backendRefs", list{inline{{"name", quoted(toolpin.Name)}, {"namespace", quoted(toolpin.Namespace)}, {"port", toolpin.Port}}}},
		{"backendSettings", mapping{g.gatewayBreakers()}},
		{"failOpen", g.FailOpen},
		{"messageTimeout", gatewayDuration(g.MessageTimeout)},
		{"processingMode", mapping{
			{"request", mapping{{"body", "Buffered"}, {"attributes", g.Attributes}}},
			{"response", append(response, field{"attributes", inlineList{detailsAttribute}})},
		}},
		{"metadata", mapping{
			{"accessibleNamespaces", inlineList{jwtNamespace}},
			{"writableNamespaces", inlineList{filterName}},
		}},
	}
	policy := g.routePolicy("EnvoyExtensionPolicy", mapping{
		note("The Gateway's Wasm, Lua and dynamic modules, such as a firewall, still run."),
		{"mergeType", "StrategicMerge"},
		note("This list replaces the Gateway's own extProc entries on this route. If it has any, copy them in first."),
		{"extProc", list{processor}},
	})
	if len(g.Gateway.Listeners) == 0 {
		return noted("If a SecurityPolicy on this Gateway has recomputeRoute, calls can pass this by: fill in workload.gateway.listeners.", policy)
	}
	return policy
}

// patchPolicies replace the filter that Envoy Gateway makes of the extension policy. That one is off unless
// the request's first route turns it on. This one goes by the route that the request has when it gets there.
func (g guarded) patchPolicies(toolpin service) (policies []mapping) {
	filter := g.filterForEveryRoute(toolpin)
	for _, listener := range distinct(g.Gateway.Listeners) {
		namespace, rest, _ := strings.Cut(listener, "/")
		gateway, _, _ := strings.Cut(rest, "/")
		metadata := placed(namespace, objectName(g.Server+" "+rest))
		policies = append(policies, noted("This needs extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's own config.",
			object(envoyGatewayAPI+"/v1alpha1", "EnvoyPatchPolicy", metadata, mapping{
				{"targetRef", gatewayReference(gateway)},
				{"type", "JSONPatch"},
				{"jsonPatches", list{mapping{
					{"type", "type.googleapis.com/envoy.config.listener.v3.Listener"},
					{"name", quoted(listener)},
					{"operation", mapping{
						{"op", "replace"},
						{"jsonPath", quoted(fmt.Sprintf("..http_filters[?(@.name=='%s')]", g.gatewayFilter()))},
						{"value", filter},
					}},
				}}},
			})))
	}
	return policies
}

// gatewayCluster and gatewayFilter are the names that Envoy Gateway gives to what it makes of the extension policy.
func (g guarded) gatewayCluster() string {
	return fmt.Sprintf("envoyextensionpolicy/%s/%s/extproc/0", g.Namespace, g.Name)
}

func (g guarded) gatewayFilter() string { return "envoy.filters.http.ext_proc/" + g.gatewayCluster() }

func (g guarded) filterForEveryRoute(toolpin service) mapping {
	g.Cluster, g.Authority, g.Timed = g.gatewayCluster(), toolpin.Host, !g.FailOpen
	return skipping(extension(g.gatewayFilter(), g.externalProcessor()), "Only the server's routes send anything to toolpin.",
		onAny(not(celTest(routeAttribute, startsWith, g.routePrefix()))))
}

func gatewayReference(name string) inline {
	return inline{{"group", gatewayAPI}, {"kind", "Gateway"}, {"name", quoted(name)}}
}

func (g guarded) trafficPolicy() mapping {
	return g.routePolicy("BackendTrafficPolicy", mapping{
		note("The Gateway's other settings, such as rate limits, still apply."),
		{"mergeType", "StrategicMerge"},
		{"requestBuffer", inline{{"mode", "LimitOnly"}, {"limit", g.Buffer}}},
		{"timeout", mapping{{"http", inline{
			{"requestTimeout", "0s"},
			{"streamIdleTimeout", gatewayDuration(g.IdleTimeout)},
			{"connectionIdleTimeout", "4s"},
		}}}},
		noRetries,
		{"retry", inline{{"numRetries", 0}, {"perRetry", inline{{"timeout", "0s"}}}}},
		g.gatewayBreakers(),
	})
}

func (s settings) gatewayBreakers() field {
	return field{"circuitBreaker", mapping{
		{"maxConnections", s.Breaker},
		{"maxPendingRequests", s.Breaker},
		{"maxParallelRequests", s.Breaker},
		{"maxParallelRetries", 0},
	}}
}

// gatewayDuration writes d for Gateway API, which takes no fractions and five digits at most.
func gatewayDuration(d time.Duration) string {
	return (d + time.Second - 1).Truncate(time.Second).String()
}
