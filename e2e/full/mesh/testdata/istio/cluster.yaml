# The cluster that istiod is given, beside the chart and what `toolpin render istio` prints.
# The recorder adds each pod's ServiceAccount and container, and each Service's EndpointSlice.
---
{apiVersion: v1, kind: Namespace, metadata: {name: istio-system}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: toolpin}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: tools}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ingress}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: other}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ambient, labels: {istio.io/dataplane-mode: ambient, istio.io/use-waypoint: waypoint}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: crm, namespace: tools, labels: {app: crm, sidecar.istio.io/inject: "true"}}, status: {podIP: 192.0.2.11}}
---
# The port names no protocol, so Istio detects it.
{apiVersion: v1, kind: Service, metadata: {name: crm, namespace: tools}, spec: {clusterIP: 10.96.0.11, selector: {app: crm}, ports: [{name: mcp, port: 8080, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: wiki, namespace: tools, labels: {app: wiki, sidecar.istio.io/inject: "true"}}, status: {podIP: 192.0.2.12}}
---
{apiVersion: v1, kind: Service, metadata: {name: wiki, namespace: tools}, spec: {clusterIP: 10.96.0.12, selector: {app: wiki}, ports: [{name: mcp, port: 8080, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: crm-two-ports, namespace: tools, labels: {app: crm, ports: two, sidecar.istio.io/inject: "true"}}, status: {podIP: 192.0.2.13}}
---
# Two faults that no manifest can prevent: a second port to the server, and no way to toolpin.
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: two-ports, namespace: tools}
spec:
  workloadSelector: {labels: {ports: two}}
  ingress:
    - {port: {name: http, number: 8080, protocol: HTTP}, defaultEndpoint: "127.0.0.1:8080"}
    - {port: {name: http-old, number: 9090, protocol: HTTP}, defaultEndpoint: "127.0.0.1:8080"}
  egress: [{hosts: [./*]}]
---
{apiVersion: v1, kind: Service, metadata: {name: billing, namespace: tools}, spec: {clusterIP: 10.96.0.14, selector: {app: billing}, ports: [{name: http, port: 8080, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: search, namespace: tools}, spec: {clusterIP: 10.96.0.15, selector: {app: search}, ports: [{name: http, port: 8080, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: other}, spec: {clusterIP: 10.96.0.16, selector: {app: shop}, ports: [{name: http, port: 8080, targetPort: 8080}]}}
---
# The key is the public half of the tests' own.
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: idp, namespace: istio-system}
spec:
  jwtRules:
    - issuer: https://idp.example
      jwks: '{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}]}'
      outputClaimToHeaders: [{header: x-plan, claim: plan}]
---
{apiVersion: v1, kind: Pod, metadata: {name: gateway, namespace: ingress, labels: {istio: gateway}}, status: {podIP: 192.0.2.21}}
---
{apiVersion: v1, kind: Service, metadata: {name: gateway, namespace: ingress}, spec: {clusterIP: 10.96.0.21, selector: {istio: gateway}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: gateway, namespace: ingress}
spec:
  selector: {istio: gateway}
  servers: [{port: {name: http, number: 80, protocol: HTTP}, hosts: ["*"]}]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: billing, namespace: tools}
spec:
  hosts: [mcp.example]
  gateways: [ingress/gateway]
  http:
    - name: billing
      match: [{uri: {prefix: /mcp}}, {name: plan, headers: {x-plan: {exact: gold}}}]
      route: [{destination: {host: billing}}]
      timeout: 0.3s
      retries: {attempts: 2, perTryTimeout: 0.2s, retryOn: 5xx}
    - {name: site, route: [{destination: {host: shop.other.svc.cluster.local}}]}
---
# Another team's routes, with the name of the server's.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop, namespace: other}
spec:
  hosts: [shop.example]
  gateways: [ingress/gateway]
  http:
    - {name: billing, match: [{uri: {prefix: /partner}}], route: [{destination: {host: partner.example}}]}
    - {name: billing, route: [{destination: {host: shop}}]}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: partner, namespace: other}
spec: {hosts: [partner.example], ports: [{name: http, number: 80, protocol: HTTP}], resolution: STATIC, endpoints: [{address: 192.0.2.99}]}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: istio}, spec: {controllerName: istio.io/gateway-controller}}
---
{apiVersion: v1, kind: Pod, metadata: {name: edge, namespace: ingress, labels: {gateway.networking.k8s.io/gateway-name: edge}}, status: {podIP: 192.0.2.22}}
---
{apiVersion: v1, kind: Service, metadata: {name: edge-istio, namespace: ingress}, spec: {clusterIP: 10.96.0.22, selector: {gateway.networking.k8s.io/gateway-name: edge}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: ingress}
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: search, namespace: tools}
spec:
  parentRefs: [{name: edge, namespace: ingress}]
  hostnames: [mcp.example]
  rules: [{name: search, matches: [{path: {value: /mcp}}], backendRefs: [{name: search, port: 8080}]}]
---
# Another team's rule, with the name and the host of the server's.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop, namespace: other}
spec:
  parentRefs: [{name: edge, namespace: ingress}]
  hostnames: [mcp.example]
  rules: [{name: search, matches: [{path: {value: /shop}}], backendRefs: [{name: shop, port: 8080}]}]
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: istio-waypoint}, spec: {controllerName: istio.io/mesh-controller}}
---
{apiVersion: v1, kind: Pod, metadata: {name: waypoint, namespace: ambient, labels: {gateway.networking.k8s.io/gateway-name: waypoint, gateway.istio.io/managed: istio.io-mesh-controller, istio.io/dataplane-mode: none}}, status: {podIP: 192.0.2.31}}
---
{apiVersion: v1, kind: Service, metadata: {name: waypoint, namespace: ambient, labels: {gateway.istio.io/managed: istio.io-mesh-controller}}, spec: {clusterIP: 10.96.0.31, selector: {gateway.networking.k8s.io/gateway-name: waypoint}, ports: [{name: mesh, port: 15008, targetPort: 15008}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: waypoint, namespace: ambient}
spec:
  gatewayClassName: istio-waypoint
  listeners: [{name: mesh, port: 15008, protocol: HBONE}]
---
{apiVersion: v1, kind: Pod, metadata: {name: docs, namespace: ambient, labels: {app: docs}, annotations: {ambient.istio.io/redirection: enabled}}, status: {podIP: 192.0.2.32}}
---
{apiVersion: v1, kind: Pod, metadata: {name: shop, namespace: ambient, labels: {app: shop}, annotations: {ambient.istio.io/redirection: enabled}}, status: {podIP: 192.0.2.34}}
---
{apiVersion: v1, kind: Service, metadata: {name: docs, namespace: ambient}, spec: {clusterIP: 10.96.0.32, selector: {app: docs}, ports: [{name: mcp, port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: notes, namespace: ambient}, spec: {clusterIP: 10.96.0.33, selector: {app: notes}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: ambient}, spec: {clusterIP: 10.96.0.34, selector: {app: shop}, ports: [{name: http, port: 80, targetPort: 8080}]}}
---
# Istio applies no route patch to a waypoint's Service that has routes of its own.
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: notes, namespace: ambient}
spec:
  hosts: [notes]
  http:
    - route: [{destination: {host: notes}}]
      timeout: 0.3s
      retries: {attempts: 2, perTryTimeout: 0.2s, retryOn: 5xx}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: idp, namespace: ambient}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: waypoint}]
  jwtRules:
    - issuer: https://idp.example
      jwks: '{"keys":[{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"O2onvM62pC1io6jQKm8Nc2UyFXcd4kOmOsBIoYtZ2ik"}]}'
