# The servers of cluster.yaml. The tests fill in the lines that start with #.
version: 1
grpc: {meshIdentity: true}
servers:
  crm:
    #sync
    #allow
    proxies: ["spiffe://cluster.local/ns/tools/sa/crm"]
    workload: {namespace: tools, selector: {app: crm}, port: 8080}
  wiki:
    mode: observe
    proxies: ["spiffe://cluster.local/ns/tools/sa/wiki"]
    workload: {namespace: tools, selector: {app: wiki}, port: 8080}
  billing:
    #allow
    proxies: ["spiffe://cluster.local/ns/ingress/sa/gateway"]
    workload:
      namespace: tools
      selector: {app: billing}
      port: 8080
      gateway: {namespace: ingress, selector: {istio: gateway}, routes: [billing, billing.plan]}
  search:
    #allow
    proxies: ["spiffe://cluster.local/ns/ingress/sa/edge"]
    workload:
      namespace: tools
      selector: {app: search}
      port: 8080
      gateway: {namespace: ingress, selector: {gateway.networking.k8s.io/gateway-name: edge}, routes: [search]}
  docs:
    #sync
    #allow
    proxies: ["spiffe://cluster.local/ns/ambient/sa/waypoint"]
    workload: {namespace: ambient, selector: {app: docs}, port: 8080, waypoint: {name: waypoint, service: docs, port: 80}}
  notes:
    #allow
    proxies: ["spiffe://cluster.local/ns/ambient/sa/waypoint"]
    workload: {namespace: ambient, selector: {app: notes}, port: 8080, waypoint: {name: waypoint, service: notes, port: 80}}
