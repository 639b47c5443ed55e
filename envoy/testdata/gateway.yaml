version: 1
drainTimeout: 1m30.5s
grpc:
  tls: {cert: /secrets/toolpin-tls/tls.crt, key: /secrets/toolpin-tls/tls.key, clientCA: /secrets/toolpin-tls/ca.crt}
limits: {decisionTimeout: 2500ms}
servers:
  crm:
    proxies: [gateway.example]
    match: {route: "httproute/tools/crm/*"}
    workload:
      namespace: tools
      selector: {app: crm}
      port: 8080
      gateway: &gateway
        namespace: envoy-gateway-system
        selector: {gateway.envoyproxy.io/owning-gateway-name: mcp}
        httpRoute: crm
        listeners: [infra/mcp/http]
    destinations: [{host: api.crm.example}]
  wiki:
    mode: observe
    proxies: [gateway.example]
    match: {route: "httproute/tools/wiki/*"}
    workload:
      namespace: tools
      selector: {app: wiki}
      port: 3000
      gateway: {<<: *gateway, httpRoute: wiki}
    destinations: []
