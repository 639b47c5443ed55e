.PHONY: postgres bench-store

test-full: postgres

postgres:
	scripts/install-postgres

# The costs of the embedded store, PostgreSQL and Valkey, in one run.
bench-store: postgres
	go test -tags full -run '^$$' -bench . ./e2e/full/stores
