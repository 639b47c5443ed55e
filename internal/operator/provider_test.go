package operator

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"toolpin/config"
	"toolpin/internal/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// signIn returns whom toolpin sees in an ID token and a user info with these claims, where callers go by staff_id.
func signIn(t *testing.T, inToken, inInfo claims) *Operator {
	t.Helper()
	key, f := must(rsa.GenerateKey(rand.Reader, 1024)), flow(strings.Repeat("s", shortestSecret)) //nolint:gosec // A short key is quick to make.
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	said := claims{"iss": server.URL, "aud": "toolpin", "exp": time.Now().Add(time.Hour).Unix(), "nonce": f.nonce()}
	maps.Copy(said, inToken)
	mux.Handle("/", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}})
	for path, answer := range map[string]claims{
		"/.well-known/openid-configuration": {"issuer": server.URL, "jwks_uri": server.URL + "/keys", "token_endpoint": server.URL + "/token", "userinfo_endpoint": server.URL + "/me"},
		"/token":                            {"access_token": "a", "id_token": oidctest.SignIDToken(key, "k", oidc.RS256, string(must(json.Marshal(said))))},
		"/me":                               inInfo,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			must(w.Write(must(json.Marshal(answer))))
		})
	}
	p := &Provider{OIDC: &config.OIDC{Issuer: server.URL, ClientID: "toolpin", Groups: "groups"}, userClaim: "staff_id"}
	return must(p.identify(t.Context(), Return{Secret: string(f), State: f.state(), Code: "c"}))
}

func TestMemberIsKnownByTheCallersClaimThoughOnlyTheUserInfoHasIt(t *testing.T) {
	ann := signIn(t, claims{"sub": "1", "email": "ann@acme.example", "groups": "money"}, claims{"sub": "1", "staff_id": "S-7"})
	if ann.Person() != "S-7" || !slices.Contains(ann.Aliases(), "S-7") {
		t.Errorf("she is %q, or %q, and so could approve the calls of S-7", ann.Person(), ann.Aliases())
	}
}

func TestUnverifiedAddressNamesNobody(t *testing.T) {
	for _, no := range []any{false, "false"} {
		if eve := signIn(t, claims{"sub": "eve"}, claims{"sub": "eve", "email": "fay@acme.example", "email_verified": no}); eve.Name != "oidc:eve" {
			t.Errorf("with email_verified %#v, her name is %s", no, eve.Name)
		}
	}
}

func TestTwoMembersDoNotShareAName(t *testing.T) {
	db := must(store.Open(t.Context(), nil, filepath.Join(t.TempDir(), "store"), 16, nil))
	defer db.Close()
	d := must(OpenDirectory(t.Context(), db))
	enrol := func(subject string) string {
		person := &Operator{Name: "oidc:fay", Roles: []string{Reviewer}, Member: &Member{Issuer: "idp", Subject: subject}}
		must(d.enrol(t.Context(), person))
		return person.Name
	}
	fay, other := enrol("1"), enrol("2")
	if again := fmt.Sprint(enrol("1"), enrol("2")); fay != "oidc:fay" || other == fay || again != fmt.Sprint(fay, other) {
		t.Errorf("they are %s and %s, and then %s", fay, other, again)
	}
}
