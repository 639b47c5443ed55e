package pii

import (
	"strings"
	"testing"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/strictjson"
)

func open(p *Policy, args string, grant Grant, inputs ...string) (string, Opened, *decision.Denial) {
	var patch strictjson.Patch
	var schemas []strictjson.Value
	for _, input := range inputs {
		schemas = append(schemas, parse(input))
	}
	v := parse(args)
	opened, d := p.Open(v, tenant, grant, schemas, &patch)
	return parse(string(patch.Apply(v))).Raw(), opened, d
}

func TestTokensOpenAndSiblingsAreSet(t *testing.T) {
	const strict = `{"properties":{"a":{"type":"string"},"n":{"type":"integer"}},"additionalProperties":false}`
	spell := strings.NewReplacer("TOKEN", tokenFor("ssn", anSSN), "ESCAPED", `\u0065`+tokenFor("ssn", anSSN)[1:], "DIGITS", tokenFor("ssn", "123456789"),
		"QUOTED", tokenFor("name", `A "B"`), "SSN", anSSN, "CTX", full.keys[0].describe(tenant, Value{"ssn", anSSN})).Replace
	for _, c := range []struct{ input, args, want string }{
		{strict, `{"a":"TOKEN","_ctx_hash_a":"forged","n":9007199254740993}`, `{"a":"SSN","n":9007199254740993}`},
		{strict, `{"a":"is ESCAPED, TOKENTOKEN."}`, `{"a":"is SSN, SSNSSN."}`},
		{strict, `{"a":"DIGITS","n":"DIGITS"}`, `{"a":"123456789","n":123456789}`},
		{strict, `{"a":"[\"QUOTED\"]"}`, `{"a":"[\"A \\\"B\\\"\"]"}`},
		{`{}`, `{"_ctx_hash_a":"TOKEN","a":["TOKEN","TOKEN"],"b":"x","_Ctx_Hash_b":1}`, `{"_ctx_hash_a":"CTX,CTX","a":["SSN","SSN"],"b":"x"}`},
		{`{}`, `{"row":{"a":"TOKEN"}}`, `{"row":{"a":"SSN"}}`},
		{`{"properties":{"l":{"items":{"$ref":"#/$defs/o"}}},"$defs":{"o":{"properties":{"a":{}}}}}`, `{"l":[{"a":"TOKEN"}]}`, `{"l":[{"a":"SSN","_ctx_hash_a":"CTX"}]}`},
		{`{"allOf":[{"$ref":"#/$defs/o"}],"$defs":{"o":` + strict + `}}`, `{"a":"TOKEN"}`, `{"a":"SSN"}`},
		{`{"additionalProperties":{"type":"string"}}`, `{"a":"TOKEN"}`, `{"a":"SSN"}`},
		{`{"maxProperties":1}`, `{"a":"TOKEN"}`, `{"a":"SSN"}`},
		{`{"properties":{"_ctx_hash_a":{"type":"string"}},"additionalProperties":false}`, `{"a":"TOKEN"}`, `{"a":"SSN","_ctx_hash_a":"CTX"}`},
	} {
		if got, opened, d := open(full, spell(c.args), everything, c.input); d != nil || got != spell(c.want) || len(opened) == 0 {
			t.Errorf("%s: got %s, %v", c.args, got, d)
		}
	}
	if got, _, _ := open(full, spell(`{"a":"TOKEN"}`), everything, `{}`, strict); got != spell(`{"a":"SSN"}`) {
		t.Errorf("one strict definition of two: %s", got)
	}
	stripping := must(Compile(&config.PII{Context: "strip"}, ring))
	if got, _, _ := open(stripping, spell(`{"a":"TOKEN","_ctx_hash_a":""}`), everything, `{}`); got != spell(`{"a":"SSN"}`) {
		t.Errorf("strip: %s", got)
	}
}

func TestTokensOpenOnlyWhereGranted(t *testing.T) {
	token := `"` + tokenFor("ssn", anSSN) + `"`
	fields := Grant{Classes: []string{"ssn"}, Fields: []string{"people.ssn", "note"}}
	for _, c := range []struct {
		policy *Policy
		grant  Grant
		args   string
		opens  bool
	}{
		{full, fields, `{"people":[{"ssn":` + token + `}],"note":{"deep":[` + token + `]}}`, true},
		{full, fields, `{"people":[{"name":` + token + `}]}`, false},
		{full, fields, `{"notes":` + token + `}`, false},
		{full, Grant{}, `{"a":` + token + `}`, false},
		{full, Grant{Classes: []string{"email"}}, `{"a":` + token + `}`, false},
		{full, everything, `{` + token + `:1}`, false},
		{full, everything, `{"a":"` + sealText(full, anSSN, "other", nil) + `"}`, false},
		{nil, everything, `{"a":[{"b":"\u0065` + token[2:] + `}]}`, false},
		{nil, everything, `{` + token + `:1}`, false},
	} {
		_, opened, d := open(c.policy, c.args, c.grant)
		if c.opens != (d == nil) || d != nil && (d.Reason != decision.TokenInvalid || opened != nil || strings.Contains(d.Text+d.Detail, anSSN)) {
			t.Errorf("%s with %v: %v", shown(c.args), c.grant, d)
		}
	}
}

func TestEveryDamagedTokenIsRefused(t *testing.T) {
	token := tokenFor("ssn", anSSN)
	damaged := []string{token + "A", strings.ToLower(token)}
	for i := len(prefix); i < len(token); i++ {
		damaged = append(damaged, token[:i]+token[i+1:], token[:max(i, len(prefix)+shortestStump)])
		for _, c := range strings.ReplaceAll(alphabet, token[i:i+1], "") {
			damaged = append(damaged, token[:i]+string(c)+token[i+1:])
		}
	}
	for _, text := range damaged {
		if _, _, d := open(full, `{"a":"`+text+`"}`, everything); d == nil {
			t.Errorf("%s passes", text)
		}
	}
}

func TestOrdinaryValuesAreNoTokens(t *testing.T) {
	const args = `{"enc_key":["enc_","enc_key","enc_550e8400e29b41d4a716446655440000","enc_01ARZ3NDEKTSV4RRFFQ69G5FAV","enc_ThisIsTheVeryLongNameOfTheKeyForTheDatabase"]}`
	for _, p := range []*Policy{full, nil} {
		if got, _, d := open(p, args, Grant{}); got != args || d != nil {
			t.Errorf("%s, %v", got, d)
		}
	}
}
