# Istio 1.31. The module proxy may stop serving this version, so only test-mesh depends on it.
ISTIOD_VERSION   := v0.0.0-20260827124520-eed52ebb66ad
ISTIOD_TOOLCHAIN := go1.27.3

.PHONY: test-mesh

# Records what istiod makes of the manifests, and then runs traffic through Envoy on the recordings.
test-mesh: .tools/mesh/installed .tools/istiod/$(ISTIOD_VERSION) $(NEED_ENVOY)
	go test -count=1 -timeout 20m -tags full -run '^TestRecord$$' ./e2e/full/mesh -istiod "$(CURDIR)/.tools/istiod"
	go test -count=1 -tags full -run '^Test(Recordings|Istio)' ./e2e/full/mesh

.tools/istiod/$(ISTIOD_VERSION):
	scripts/install-istiod "$(CURDIR)/.tools/istiod" $(ISTIOD_VERSION) $(ISTIOD_TOOLCHAIN)
	touch $@
