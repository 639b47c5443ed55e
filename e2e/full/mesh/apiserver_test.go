//go:build full

package mesh

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"toolpin/e2e/rig"
)

// cluster is a kube-apiserver on loopback. No controller and no kubelet runs.
type cluster struct {
	url, token string
	ca         *rig.Authority
	client     *http.Client
}

func startCluster(t *testing.T) cluster {
	ca, port := rig.NewAuthority(t), freePort()
	cert, key := ca.Issue("127.0.0.1")
	etcd, peer := "http://"+local(freePort()), "http://"+local(freePort())
	c := cluster{"https://" + local(port), rand.Text(), ca, &http.Client{Transport: &http.Transport{TLSClientConfig: ca.Trusting()}}}
	daemon(t, tools+"bin/etcd", "--data-dir", "data", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	daemon(t, tools+"bin/kube-apiserver", "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", strconv.Itoa(port), "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/16",
		"--tls-cert-file", cert, "--tls-private-key-file", key, "--token-auth-file", write(t, "tokens", c.token+",admin,1,system:masters\n"),
		"--service-account-issuer", c.url, "--service-account-key-file", key, "--service-account-signing-key-file", key)
	await(t, "kube-apiserver", func() bool { return c.request(http.MethodGet, "/readyz", nil) == nil })
	return c
}

// request counts a warning as a failure, since that is how a deprecated field is reported.
func (c cluster) request(method, path string, body []byte) error {
	_, err := c.exchange(method, path, body)
	return err
}

func (c cluster) exchange(method, path string, body []byte) ([]byte, error) {
	request := must(http.NewRequest(method, c.url+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.token)
	request.Header.Set("Content-Type", "application/apply-patch+yaml")
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	if warning := response.Header.Get("Warning"); response.StatusCode > 299 || warning != "" && !strings.Contains(path, "customresourcedefinitions") {
		return nil, fmt.Errorf("%s: %s %s %.1500s", path, response.Status, warning, reply)
	}
	return reply, nil
}

func collection(o object) string {
	path := "/apis/" + o["apiVersion"].(string)
	if o["apiVersion"] == "v1" {
		path = "/api/v1"
	}
	if namespace, ok := at(o, "metadata.namespace").(string); ok {
		path += "/namespaces/" + namespace
	}
	plural := strings.NewReplacer("ways", "ways", "ys", "ies", "sss", "sses").Replace(strings.ToLower(o["kind"].(string)) + "s")
	return path + "/" + plural
}

func (c cluster) apply(o object) error {
	return c.applyTo(o, "")
}

func (c cluster) applyTo(o object, subresource string) error {
	return c.request(http.MethodPatch, pathOf(o)+subresource+"?fieldManager=test&fieldValidation=Strict", must(json.Marshal(o)))
}

func pathOf(o object) string { return fmt.Sprint(collection(o), "/", at(o, "metadata.name")) }

// prepare creates the namespaces that the objects need, and their kinds from the projects' own CRDs.
func (c cluster) prepare(t *testing.T, all []object) {
	kinds, namespaces := map[any]bool{}, map[any]bool{}
	for _, o := range all {
		kinds[o["kind"]], namespaces[at(o, "metadata.namespace")] = true, true
	}
	for name := range namespaces {
		must(0, c.apply(parse(`{apiVersion: v1, kind: Namespace, metadata: {name: %q, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, name)))
	}
	for _, file := range must(filepath.Glob(tools + "crds/*.yaml")) {
		for _, crd := range documents(must(os.ReadFile(file))) {
			if crd["kind"] == "CustomResourceDefinition" && kinds[at(crd, "spec.names.kind")] {
				must(0, c.apply(crd))
			}
		}
	}
	for _, o := range all {
		await(t, collection(o), func() bool { return c.request(http.MethodGet, collection(o), nil) == nil })
	}
}

// podOf returns the pod that a controller would make, for Pod Security admission to judge.
func podOf(workload object) object {
	pod := parse(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: toolpin}}`, at(workload, "metadata.name"))
	if job, ok := at(workload, "spec.jobTemplate").(object); ok {
		workload = job
	}
	spec := parse("%s", must(json.Marshal(at(workload, "spec.template.spec"))))
	if workload["kind"] == "StatefulSet" {
		spec["volumes"] = append(spec["volumes"].([]any), parse(`{name: state, persistentVolumeClaim: {claimName: state}}`))
	}
	pod["spec"] = spec
	return pod
}

func TestKubernetesAcceptsEveryManifest(t *testing.T) {
	t.Parallel()
	render := func(args ...string) []object {
		return documents(run(t, "", toolpin, append([]string{"render"}, args...)...))
	}
	single, fleet := must(template(t, "single", edited(t, gatewayConfig))), must(template(t, "fleet", fleetConfig(t), "replicas=3"))
	groups := [][]object{
		render("istio", "--config", istioConfig),
		render("egress", "--config", istioConfig, "--agents", "bots", "--agents", "apps:role=agent,tier=1"),
		render("istio", "--config", scenarioConfig),
		render("envoy-gateway", "--config", gatewayConfig),
		must(template(t, "plain", edited(t, istioConfig), "interception=false")),
		render("egress", "--config", gatewayConfig, "--agents", "bots", "--no-istio"),
		append(single, podOf(find(single, "StatefulSet"))),
		append(fleet, podOf(find(fleet, "Deployment")), podOf(find(fleet, "CronJob"))),
	}
	var all []object
	for _, group := range groups {
		all = append(all, group...)
	}
	c := startCluster(t)
	c.prepare(t, all)
	for _, o := range all {
		if err := c.apply(o); err != nil {
			t.Error(err)
		}
	}
	t.Logf("applied %d objects", len(all))

	// The server does judge: by field names, by the CRDs' own rules, and by Pod Security.
	for kind, spoil := range map[string][3]string{
		"EnvoyFilter":          {`"workloadSelector"`, `"selector"`, "not declared in schema"},
		"EnvoyExtensionPolicy": {`"failOpen":false`, `"failOpen":true`, "FailOpen must be false"},
		"Pod":                  {`"runAsNonRoot":true`, `"runAsNonRoot":false`, "violates PodSecurity"},
	} {
		spoiled := parse("%s", bytes.Replace(must(json.Marshal(find(all, kind))), []byte(spoil[0]), []byte(spoil[1]), 1))
		spoiled["metadata"].(object)["name"] = "spoiled"
		if err := c.apply(spoiled); err == nil || !strings.Contains(err.Error(), spoil[2]) {
			t.Errorf("a spoiled %s: %v", kind, err)
		}
	}
}
