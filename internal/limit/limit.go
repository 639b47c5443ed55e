// Package limit turns rate limits, quotas and bounds on calls in flight into the
// store's bounded adds, so that all of a call's limits are taken in one commit.
package limit

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"toolpin/config"
	"toolpin/internal/decision"
	"toolpin/internal/store"
)

// Subject is whose call is counted, and of what.
type Subject struct{ Server, Tool, User, Agent, Tenant string }

// Limit is one compiled limit. It is a rate limit, a quota or, with neither, a bound on calls in flight.
type Limit struct {
	config.Bucket
	// id keeps a limit's counters across reloads, whatever its place in the file. Raising a quota does not change it.
	// Quotas are stored under it, so it must never change.
	id    string
	rate  *config.RateLimit
	quota *config.Quota
}

// Compile returns the limits of one config section. scope is the section's server and tool, if any.
func Compile(b *config.Budgets, scope ...string) []Limit {
	var limits []Limit
	add := func(l Limit, terms ...any) {
		l.id = store.Hash(fmt.Sprintf("%q %v %v", scope, slices.Sorted(slices.Values(l.Per)), terms))[:16]
		// Of two limits on the same counter, only the stricter can ever refuse.
		if twin := slices.IndexFunc(limits, func(other Limit) bool { return other.id == l.id }); twin < 0 {
			limits = append(limits, l)
		} else if l.Limit < limits[twin].Limit {
			limits[twin] = l
		}
	}
	for i, rate := range b.RateLimits {
		add(Limit{Bucket: rate.Bucket, rate: &b.RateLimits[i]}, "rate", rate.Limit, int64(rate.Window), rate.Burst)
	}
	for i, quota := range b.Quotas {
		add(Limit{Bucket: quota.Bucket, quota: &b.Quotas[i]}, "quota", quota.Period, quota.TimeZone.Location())
	}
	for _, bucket := range b.Concurrency {
		add(Limit{Bucket: bucket}, "concurrency")
	}
	return limits
}

// Claim is one call's share of one limit.
type Claim struct {
	*Limit
	key string
}

// Claim returns a call's claim, or a denial if the limit counts by an identity that the caller lacks.
func (l *Limit) Claim(s *Subject) (Claim, *decision.Denial) {
	var user, agent, tenant, server, tool string
	for _, per := range l.Per {
		var identity string
		switch per {
		case "user":
			user, identity = s.User, s.User
		case "agent":
			agent, identity = s.Agent, s.Agent
		case "tenant":
			tenant, identity = s.Tenant, s.Tenant
		case "tool":
			server, tool, identity = s.Server, s.Tool, "any"
		default:
			server, identity = s.Server, "any"
		}
		if identity == "" {
			return Claim{}, decision.Deny(decision.Unauthenticated, "This call is limited per %s, and the request has no verified %s. Send credentials that name one.", per, per).
				Because("%s needs a %s", l.Where(), per)
		}
	}
	return Claim{l, l.id + store.Hash(user, agent, tenant, server, tool)}, nil
}

// Take appends the adds that take the claim.
func (c Claim) Take(adds []store.Add, now time.Time) []store.Add {
	ceiling := int64(c.Bucket.Limit)
	switch {
	case c.rate != nil:
		// The generic cell rate algorithm: the counter is the time at which the bucket is full again.
		interval := c.interval()
		depth := interval*time.Duration(c.rate.Burst) + c.tolerance()
		return append(adds, store.Add{Key: c.key, Floor: now.UnixNano(), Delta: int64(interval), Ceiling: now.Add(depth).UnixNano(), TTL: depth})
	case c.quota != nil:
		end := c.periodEnd(now)
		return append(adds, store.Add{Key: c.key + strconv.FormatInt(end.Unix(), 36), Delta: 1, Ceiling: ceiling, TTL: end.Sub(now) + time.Hour, Durable: true})
	default:
		return append(adds, slotAdd(c.key, termOf(now), 1, ceiling), slotAdd(c.key, termOf(now)+1, 1, ceiling))
	}
}

// IsSlot reports whether the limit bounds calls in flight, so that its claims need a [Lease].
func (l *Limit) IsSlot() bool { return l.rate == nil && l.quota == nil }

// interval is the time in which a rate limit regains one call, rounded up.
func (l *Limit) interval() time.Duration {
	return (l.rate.Window.Std()-1)/time.Duration(l.rate.Limit) + 1
}

// tolerance is how early a call may come. Calls read the clock in one order and
// commit in another, so without it the last call of a burst could be refused.
// It is less than an interval, and so adds no call to a burst.
func (l *Limit) tolerance() time.Duration { return min(l.interval()/10, 100*time.Millisecond) }

// periodEnd returns the first second of the next day or month. It searches,
// because daylight saving can skip a midnight or repeat it.
func (l *Limit) periodEnd(now time.Time) time.Time {
	zone, start := l.quota.TimeZone.Location(), now.Truncate(time.Second)
	_, month, day := now.In(zone).Date()
	return start.Add(time.Second * time.Duration(sort.Search(32*24*3600, func(seconds int) bool {
		_, m, d := start.Add(time.Duration(seconds) * time.Second).In(zone).Date()
		return m != month || d != day && l.quota.Period == "day"
	})))
}

// Denial explains the refusal of a claim that was excess above its ceiling.
func (c Claim) Denial(excess int64, now time.Time) *decision.Denial {
	reason, wait, key := decision.RateLimited, time.Second, "concurrency"
	switch {
	case c.rate != nil:
		wait, key = time.Duration(excess)+c.tolerance(), "rateLimits"
	case c.quota != nil:
		reason, wait, key = decision.QuotaExceeded, c.periodEnd(now).Sub(now), "quotas"
	}
	wait = (wait + time.Millisecond - 1).Truncate(time.Millisecond)
	return decision.Deny(reason, "The limit of %s is used up, so the call was not run. Retry in %s.", c.Limit, wait).
		Because("%s: %s", c.Where(), c.Limit).With("retryAfterMs", wait.Milliseconds()).LiftedBy(key).At(c.Where())
}

func (l *Limit) String() string {
	text := fmt.Sprintf("%d calls", l.Limit)
	if l.Limit == 1 {
		text = "1 call"
	}
	switch {
	case l.rate != nil:
		text += fmt.Sprintf(" in %s", l.rate.Window)
	case l.quota != nil:
		text += fmt.Sprintf(" a %s", l.quota.Period)
	default:
		text += " at once"
	}
	if len(l.Per) > 0 {
		text += " per " + strings.Join(l.Per, " and ")
	}
	return text
}
