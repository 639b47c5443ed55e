test-full: .tools/servers/installed

# The SDKs' Node goes first on the path, so that no second one is fetched.
.tools/servers/installed: scripts/install-sdks $(wildcard scripts/servers/*) .tools/sdks/installed
	PATH="$$(dirname "$$(readlink .tools/sdks/node)"):$$PATH" PYTHON="$(PYTHON)" scripts/install-sdks "$(CURDIR)/scripts/servers" "$(CURDIR)/.tools/servers"
	touch $@
