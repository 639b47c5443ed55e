package envoy

import (
	"fmt"

	"toolpin/config"
)

// Istio returns the objects that put toolpin in each server's sidecar or waypoint, or on its routes in an Istio gateway.
// trustDomain is that of the mesh's SPIFFE ids.
func Istio(m Mesh, trustDomain string) ([]byte, error) {
	out, err := m.split(false)
	switch {
	case err != nil:
		return nil, err
	case !hostName.MatchString(trustDomain):
		return nil, fmt.Errorf("trust domain %q: want a name such as cluster.local", trustDomain)
	case len(out.Servers) == 0:
		return nil, problem(m.Config.At("servers"), `a workload with gateway.httpRoute is for "toolpin render envoy-gateway"`,
			"no server is behind an Istio sidecar, gateway or waypoint")
	case m.Config.GRPC.TLS != nil:
		return nil, problem(m.Config.GRPC.At("tls"), "replace it with meshIdentity: true",
			"Istio's proxies reach toolpin over the mesh's own mutual TLS, so they cannot use grpc.tls")
	}
	objects := []mapping{out.referOthers("Envoy Gateway", "envoy-gateway", destinationRule(out.Toolpin, out.Servers[0].Breaker))}
	for _, s := range out.Servers {
		s.Cluster = fmt.Sprintf("outbound|%d||%s", out.Toolpin.Port, out.Toolpin.Host)
		// The cluster's name is not a valid :authority.
		s.Authority = out.Toolpin.Host
		// A gateway's filter idles instead of being disabled. Envoy leaves a disabled filter out by
		// the request's first route, and jwt_authn can then move the request to one of the server's.
		s.PerRoute = s.Gateway != nil
		if s.Synced && s.Gateway == nil {
			// The chart names the ServiceAccount as it names the Service.
			s.Exempt = spiffeScheme + principal(trustDomain, out.Toolpin.Namespace, out.Toolpin.Name)
		}
		objects = append(objects, s.envoyFilter(out.Toolpin))
		if s.Waypoint != nil && !s.FailOpen {
			objects = append(objects, s.waypointOnly(trustDomain))
		}
	}
	return encodeObjects(objects)
}

const spiffeScheme = "spiffe://"

// principal returns a ServiceAccount's SPIFFE id without its scheme, as Istio's policies take it.
func principal(trustDomain, namespace, account string) string {
	return fmt.Sprintf("%s/ns/%s/sa/%s", trustDomain, namespace, account)
}

func destinationRule(toolpin service, breaker int) mapping {
	return object("networking.istio.io/v1", "DestinationRule", placed(toolpin.Namespace, toolpin.Name), mapping{
		{"host", toolpin.Host},
		{"trafficPolicy", mapping{
			{"tls", inline{{"mode", "ISTIO_MUTUAL"}}},
			note("Each open SSE stream holds a slot."),
			{"connectionPool", mapping{
				{"tcp", inline{{"maxConnections", breaker}}},
				{"http", inline{{"http2MaxRequests", breaker}, {"http1MaxPendingRequests", breaker}}},
			}},
		}},
	})
}

func (g guarded) envoyFilter(toolpin service) mapping {
	namespace, proxy := g.proxy()
	annotations := mapping{{"envoyfilter.istio.io/referenced-services", toolpin.Namespace + "/" + toolpin.Host}}
	return object("networking.istio.io/v1alpha3", "EnvoyFilter", append(placed(namespace, g.Name), field{"annotations", annotations}), mapping{
		proxy,
		note("After the patches of the default priority, so that their filters come before toolpin."),
		{"priority", 100},
		{"configPatches", g.patches()},
	})
}

// proxy returns the namespace of the proxy that runs the filter, and the field by which an EnvoyFilter selects it.
func (g guarded) proxy() (string, field) {
	pods := func(selector config.Labels) field {
		return field{"workloadSelector", mapping{{"labels", labels(selector)}}}
	}
	switch {
	case g.Waypoint != nil:
		// Istio does not attach an EnvoyFilter that targets a Service, so the patches name the Service instead.
		return g.Waypoint.Namespace, field{"targetRefs", list{gatewayReference(g.Waypoint.Name)}}
	case g.Gateway != nil:
		return g.Gateway.Namespace, pods(g.Gateway.Selector)
	default:
		return g.Namespace, pods(g.Selector)
	}
}
