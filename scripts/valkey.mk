VALKEY_VERSION := 9.1.0

# Valkey is $VALKEY_SERVER, else the one on PATH, else conda-forge's build.
ifeq ($(VALKEY_SERVER),)
override VALKEY_SERVER := $(shell command -v valkey-server || echo "$(TOOLS)/valkey-server")
endif
export VALKEY_SERVER
ifeq ($(VALKEY_SERVER),$(TOOLS)/valkey-server)
test-full bench-store: .tools/valkey-$(VALKEY_VERSION)/bin/valkey-server
endif

.tools/valkey-$(VALKEY_VERSION)/bin/valkey-server:
	scripts/install-valkey $(VALKEY_VERSION) "$(CURDIR)/.tools"
