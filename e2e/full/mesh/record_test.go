//go:build full

package mesh

import (
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/structpb"
)

var istiodFolder = flag.String("istiod", "", "record with the pilot-discovery and the module in this `folder`, as `make test-mesh` does")

const (
	scenarioConfig = "testdata/istio/toolpin.yaml"
	recordings     = "testdata/istio/recorded/"
	inputsFile     = recordings + "inputs.txt"
	toolpinCluster = "outbound|9002||toolpin.toolpin.svc.cluster.local"
)

// recorded lists the proxies. A config is complete once it holds the marker, which is the last thing that istiod learns.
var recorded = []struct{ file, kind, namespace, pod, marker string }{
	{"toolpin", "sidecar", "toolpin", "toolpin", "inbound|9002||"},
	{"toolpin-restricted", "sidecar", "restricted", "toolpin", "inbound|9002||"},
	{"sidecar", "sidecar", "tools", "crm", "toolpin-crm"},
	{"sidecar-observe", "sidecar", "tools", "wiki", "toolpin-wiki"},
	{"sidecar-two-ports", "sidecar", "tools", "crm-two-ports", "inbound|9090||"},
	{"gateway", "router", "ingress", "gateway", "partner.example"},
	{"gateway-api", "router", "ingress", "edge", "shop.other"},
	{"waypoint", "waypoint", "ambient", "waypoint", "192.0.2.34"},
}

// scenario returns all that istiod is given.
func scenario(t *testing.T) []object {
	config := edited(t, scenarioConfig, "#sync", "sync: {url: 'http://server.example/mcp'}")
	return slices.Concat(
		documents([]byte(edited(t, "testdata/istio/cluster.yaml"))),
		release(t, "toolpin", 1),
		release(t, "restricted", 2, "interception=false"),
		documents(run(t, "", toolpin, "render", "istio", "--config", write(t, "toolpin.yaml", config))),
	)
}

// release returns the parts of the chart that Istio reads. Its pod has the address 192.0.2.host.
func release(t *testing.T, namespace string, host int, values ...string) (objects []object) {
	all := must(template(t, "toolpin", edited(t, scenarioConfig), values...))
	workload := find(all, "StatefulSet")
	pod := podOf(workload)
	maps.Copy(pod["metadata"].(object), at(workload, "spec.template.metadata").(object))
	delete(at(pod, "metadata.annotations").(object), "toolpin/restart-on")
	pod["status"] = object{"podIP": fmt.Sprint("192.0.2.", host)}
	at(find(all, "Service"), "spec").(object)["clusterIP"] = fmt.Sprint("10.96.1.", host)
	for _, o := range append(all, pod) {
		if slices.Contains([]any{"Pod", "Service", "PeerAuthentication", "Sidecar"}, o["kind"]) {
			o["metadata"].(object)["namespace"] = namespace
			objects = append(objects, o)
		}
	}
	return objects
}

// fingerprints has a line for each object. Of a pod's spec, only the ports and the security settings count.
func fingerprints(objects []object) string {
	var lines strings.Builder
	for _, o := range objects {
		var counted any = o
		if o["kind"] == "Pod" {
			counted = []any{o["metadata"], o["status"], at(o, "spec.securityContext"), at(o, "spec.containers.0.securityContext"), at(o, "spec.containers.0.ports")}
		}
		fmt.Fprintf(&lines, "%.8x %s\n", sha256.Sum256([]byte(asJSON(counted))), pathOf(o))
	}
	return lines.String()
}

func TestRecord(t *testing.T) {
	if *istiodFolder == "" {
		t.Skip("`make test-mesh` runs it")
	}
	objects := scenario(t)
	inputs := fingerprints(objects)
	c := startCluster(t)
	for _, o := range objects {
		if o["kind"] == "Namespace" {
			must(0, c.apply(o))
		}
	}
	d := startIstiod(t, c)
	for _, o := range objects {
		c.create(t, o, objects)
	}

	// The injected pod that the restricted standard admitted above is the one without interception.
	intercepted := find(release(t, "restricted", 3), "Pod")
	intercepted["metadata"].(object)["name"] = "intercepted"
	if err := c.apply(intercepted); err == nil || !strings.Contains(err.Error(), "istio-init") {
		t.Errorf("with interception and without istio-cni: %v", err)
	}

	for _, proxy := range recorded {
		pod := parse("%s", must(c.exchange(http.MethodGet, "/api/v1/namespaces/"+proxy.namespace+"/pods/"+proxy.pod, nil)))
		var config, previous string
		for tries := 0; config != previous || !strings.Contains(config, proxy.marker); tries++ {
			if tries == 20 {
				t.Errorf("%s does not settle on a config with %s", proxy.file, proxy.marker)
				break
			}
			time.Sleep(time.Second)
			previous, config = config, compact(trimmed(d.configOf(t, proxy.kind, pod), proxy.kind))
		}
		must(0, os.WriteFile(recordings+proxy.file+".yaml", []byte("# Recorded from istiod by `make test-mesh`.\n"+config), 0o644))
	}
	if !t.Failed() {
		must(0, os.WriteFile(inputsFile, []byte(inputs), 0o644))
	}
}

func TestRecordingsAreOfTodaysManifests(t *testing.T) {
	t.Parallel()
	then, now := strings.Split(edited(t, inputsFile), "\n"), strings.Split(fingerprints(scenario(t)), "\n")
	for _, line := range slices.Concat(then, now) {
		if !slices.Contains(then, line) || !slices.Contains(now, line) {
			t.Errorf("%s has changed since istiod saw it; run `make test-mesh`, and commit what it records", line)
		}
	}
}

// create applies an object, and does for it what Kubernetes' controllers and a kubelet would.
func (c cluster) create(t *testing.T, o object, all []object) {
	name, namespace := at(o, "metadata.name"), at(o, "metadata.namespace")
	if o["kind"] == "Pod" {
		must(0, c.apply(parse(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: %s}}`, name, namespace)))
		if o["spec"] == nil {
			o["spec"] = parse(`{serviceAccountName: %s, containers: [{name: app, image: registry.example/app}]}`, name)
		}
	}
	must(0, c.apply(o))
	switch o["kind"] {
	case "Pod":
		must(0, c.applyTo(parse(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s},
  status: {phase: Running, podIP: %s, podIPs: [{ip: %[3]s}], conditions: [{type: Ready, status: "True"}]}}`, name, namespace, at(o, "status.podIP")), "/status"))
	case "Service":
		must(0, c.apply(endpointSlice(o, all)))
	}
}

func endpointSlice(service object, all []object) object {
	name, namespace := at(service, "metadata.name"), at(service, "metadata.namespace")
	var ports, endpoints []any
	for _, port := range items(service, "spec.ports") {
		number, isNumber := port["targetPort"].(int)
		if !isNumber {
			// The chart's pods serve on the Service's own ports.
			number = port["port"].(int)
		}
		ports = append(ports, object{"name": port["name"], "port": number})
	}
	for _, pod := range all {
		selected := pod["kind"] == "Pod" && at(pod, "metadata.namespace") == namespace
		for key, value := range at(service, "spec.selector").(object) {
			selected = selected && at(pod, "metadata.labels").(object)[key] == value
		}
		if selected {
			endpoints = append(endpoints, parse(`{addresses: [%s], conditions: {ready: true}, targetRef: {kind: Pod, name: %s, namespace: %s}}`,
				at(pod, "status.podIP"), at(pod, "metadata.name"), namespace))
		}
	}
	return parse(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: %s, namespace: %s, labels: {kubernetes.io/service-name: %[1]s}},
  addressType: IPv4, ports: %[3]s, endpoints: %[4]s}`, name, namespace, asJSON(ports), asJSON(endpoints))
}

// istiod is the real one, on loopback, with its injector.
type istiod struct{ http, grpc string }

func startIstiod(t *testing.T, c cluster) istiod {
	module := *istiodFolder + "/module/"
	for _, file := range []string{"manifests/charts/base/files/crd-all.gen.yaml", "tests/integration/pilot/testdata/gateway-api-crd.yaml"} {
		for _, crd := range documents(must(os.ReadFile(module + file))) {
			if crd["kind"] == "CustomResourceDefinition" {
				must(0, c.apply(crd))
			}
		}
	}
	// The mesh forwards whatever a caller puts in x-forwarded-client-cert.
	for _, o := range documents(run(t, "", tools+"bin/helm", "template", "istiod", module+"manifests/charts/istio-control/istio-discovery", "--namespace", "istio-system",
		"--set", "profile=ambient", "--set", "meshConfig.defaultConfig.proxyHeaders.forwardedClientCert=FORWARD_ONLY")) {
		if o["kind"] == "ConfigMap" {
			must(0, c.apply(o))
		}
	}
	d, injector := istiod{local(freePort()), local(freePort())}, local(freePort())
	cert, key := c.ca.Issue("127.0.0.1")
	kubeconfig := write(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test, contexts: [{name: test, context: {cluster: test, user: test}}],
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}]}`, c.url, c.ca.File, c.token))
	cmd := exec.Command(*istiodFolder+"/pilot-discovery", "discovery", "--kubeconfig", kubeconfig,
		"--httpAddr", d.http, "--grpcAddr", d.grpc, "--httpsAddr", injector, "--secureGRPCAddr", local(freePort()), "--monitoringAddr", local(freePort()),
		"--ctrlz_address", "127.0.0.1", "--ctrlz_port", "0", "--tlsCertFile", cert, "--tlsKeyFile", key, "--caCertFile", c.ca.File)
	cmd.Env = []string{
		"CLOUD_PLATFORM=none", // or it looks for a cloud's metadata server
		"XDS_AUTH=false", "ENABLE_DEBUG_ENDPOINT_AUTH=false", "PILOT_ENABLE_AMBIENT=true", "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER=false",
		"INJECTION_WEBHOOK_CONFIG_NAME=", "VALIDATION_WEBHOOK_CONFIG_NAME=", "POD_NAMESPACE=istio-system", "POD_NAME=istiod", "HOME=" + t.TempDir(),
	}
	launch(t, cmd)
	awaitOK(t, "http://"+d.http+"/ready")
	must(0, c.apply(parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: injector}, webhooks: [{
  name: sidecar-injector.istio.io, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, clientConfig: {url: "https://%s/inject", caBundle: %s},
  objectSelector: {matchLabels: {sidecar.istio.io/inject: "true"}}, rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]}`,
		injector, base64.StdEncoding.EncodeToString(must(os.ReadFile(c.ca.File))))))

	must(0, c.apply(parse(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: tools}}`)))
	probe := parse(`{apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: tools, labels: {sidecar.istio.io/inject: "true"}}, spec: {containers: [{name: app, image: app}]}}`)
	await(t, "the injector", func() bool {
		pod, _ := c.exchange(http.MethodPatch, pathOf(probe)+"?fieldManager=test&dryRun=All", []byte(asJSON(probe)))
		return strings.Contains(string(pod), "istio-proxy")
	})
	return d
}

// nodeOf introduces a pod's proxy as Istio's agent does, from the environment that the injector gave it.
func nodeOf(kind string, pod object) *corev3.Node {
	name, namespace, address := at(pod, "metadata.name"), at(pod, "metadata.namespace"), at(pod, "status.podIP")
	metadata := object{
		"ISTIO_VERSION": "1.31.0", "CLUSTER_ID": "Kubernetes", "NAMESPACE": namespace, "INSTANCE_IPS": address,
		"LABELS": at(pod, "metadata.labels"), "SERVICE_ACCOUNT": at(pod, "spec.serviceAccountName"),
	}
	for _, container := range slices.Concat(items(pod, "spec.initContainers"), items(pod, "spec.containers")) {
		for _, variable := range items(container, "env") {
			value, _ := variable["value"].(string)
			if key, isMetadata := strings.CutPrefix(variable["name"].(string), "ISTIO_META_"); isMetadata && value != "" {
				metadata[key] = value
			} else if key == "PROXY_CONFIG" {
				metadata[key] = parse("%s", value)
			}
		}
	}
	return &corev3.Node{Id: fmt.Sprintf("%s~%s~%s.%s~%[4]s.svc.cluster.local", kind, address, name, namespace), Metadata: must(structpb.NewStruct(metadata))}
}

// configOf subscribes to what a pod's proxy would, and returns istiod's dump of it.
func (d istiod) configOf(t *testing.T, kind string, pod object) object {
	conn := must(grpc.NewClient(d.grpc, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	stream := must(discoveryv3.NewAggregatedDiscoveryServiceClient(conn).StreamAggregatedResources(t.Context()))
	subscribe := func(resource string, names ...string) {
		url := "type.googleapis.com/envoy.config." + resource
		must(0, stream.Send(&discoveryv3.DiscoveryRequest{Node: nodeOf(kind, pod), TypeUrl: url, ResourceNames: names}))
		for must(stream.Recv()).GetTypeUrl() != url {
		}
	}
	dump := func() object {
		response := must(http.Get(fmt.Sprintf("http://%s/debug/config_dump?include_eds=true&proxyID=%s.%s", d.http, at(pod, "metadata.name"), at(pod, "metadata.namespace"))))
		defer response.Body.Close()
		return parse("%s", must(io.ReadAll(response.Body)))
	}
	subscribe("cluster.v3.Cluster")
	subscribe("endpoint.v3.ClusterLoadAssignment", toolpinCluster,
		"inbound-vip|80|http|docs.ambient.svc.cluster.local", "inbound-vip|80|http|shop.ambient.svc.cluster.local")
	subscribe("listener.v3.Listener")
	var routes []string
	walk(dump(), func(o object) {
		if name, ok := o["routeConfigName"].(string); ok && kind == "router" {
			routes = append(routes, name)
		}
	})
	if routes != nil {
		subscribe("route.v3.RouteConfiguration", routes...)
	}
	return dump()
}
