package admin

import (
	"toolpin/internal/guard"
	"toolpin/internal/operator"
)

// Explain needs a role, because its verdicts on rules tell about the values behind PII tokens.
var Explain = define("explain", operator.Reviewer, func(r *request, q guard.Supposition) (guard.Explanation, error) {
	e, err := r.Explain(r.ctx, &q)
	return e, invalid(err)
})
