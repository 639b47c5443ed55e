PROMETHEUS_VERSION := 2.34.0

# Prometheus is $PROMETHEUS, else the one on PATH, else conda-forge's build.
ifeq ($(PROMETHEUS),)
override PROMETHEUS := $(shell command -v prometheus || echo "$(CURDIR)/.tools/prometheus-$(PROMETHEUS_VERSION)/bin/prometheus")
endif
export PROMETHEUS
ifeq ($(PROMETHEUS),$(CURDIR)/.tools/prometheus-$(PROMETHEUS_VERSION)/bin/prometheus)
test-full: .tools/prometheus-$(PROMETHEUS_VERSION)/bin/prometheus
endif

.tools/prometheus-$(PROMETHEUS_VERSION)/bin/prometheus:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/prometheus-$(PROMETHEUS_VERSION)" --override-channels --channel conda-forge "prometheus=$(PROMETHEUS_VERSION)"
