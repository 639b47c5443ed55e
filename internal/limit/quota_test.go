package limit

import (
	"fmt"
	"testing"
	"time"

	"toolpin/internal/decision"
)

func TestQuotaSurvivesRestartsUntilLocalMidnight(t *testing.T) {
	withRig(t, "quotas: [{per: [user], limit: 3, period: day, timeZone: Asia/Kolkata}]", func(t *testing.T, r *rig) {
		const untilMidnight = 18*time.Hour + 30*time.Minute
		wantDenial(t, r.admits(ada, 3), decision.QuotaExceeded, untilMidnight)
		r.restartAfter(untilMidnight - time.Millisecond)
		wantDenial(t, r.admits(ada, 0), decision.QuotaExceeded, time.Millisecond)
		r.admits(bob, 3)
		time.Sleep(time.Millisecond)
		wantDenial(t, r.admits(ada, 3), decision.QuotaExceeded, 24*time.Hour)
	})
}

func TestRaisedQuotaKeepsItsCount(t *testing.T) {
	withRig(t, "quotas: [{limit: 2, period: month}]", func(t *testing.T, r *rig) {
		r.admits(ada, 2)
		r.restartAfter(30 * 24 * time.Hour)
		r.limits = compiled(t, "quotas: [{limit: 100, period: day}, {limit: 5, period: month, timeZone: UTC}]")
		wantDenial(t, r.admits(ada, 3), decision.QuotaExceeded, 24*time.Hour)
	})
}

func TestPeriodsEndWhenTheLocalDateChanges(t *testing.T) {
	for _, c := range []struct{ why, period, zone, now, end string }{
		{"23 hours", "day", "Europe/Berlin", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"25 hours", "day", "Europe/Berlin", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"midnight skipped", "day", "America/Santiago", "2026-09-05T12:00:00-04:00", "2026-09-06T01:00:00-03:00"},
		{"midnight skipped", "day", "Africa/Cairo", "2026-04-23T12:00:00+02:00", "2026-04-24T01:00:00+03:00"},
		{"last hour repeated", "day", "America/Santiago", "2026-04-04T23:30:00-03:00", "2026-04-05T00:00:00-04:00"},
		{"midnight repeated", "day", "America/Havana", "2026-10-31T12:00:00-04:00", "2026-11-01T00:00:00-04:00"},
		{"midnight repeated", "day", "Asia/Amman", "2021-10-28T12:00:00+03:00", "2021-10-29T00:00:00+03:00"},
		{"day skipped", "day", "Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"leap year", "month", "UTC", "2028-02-01T00:00:00Z", "2028-03-01T00:00:00Z"},
		{"longest month", "month", "Europe/Berlin", "2026-10-01T00:00:00+02:00", "2026-11-01T00:00:00+01:00"},
		{"new year", "month", "America/New_York", "2027-01-01T04:59:59.999Z", "2027-01-01T00:00:00-05:00"},
	} {
		now, _ := time.Parse(time.RFC3339, c.now)
		end, _ := time.Parse(time.RFC3339, c.end)
		claim, _ := compiled(t, fmt.Sprintf("quotas: [{limit: 1, period: %s, timeZone: %s}]", c.period, c.zone))[0].Claim(&ada)
		add := claim.Take(nil, now)[0]
		wantDenial(t, claim.Denial(1, now), decision.QuotaExceeded, end.Sub(now))
		if add.Key != claim.Take(nil, end.Add(-1))[0].Key || add.Key == claim.Take(nil, end)[0].Key || add.TTL < end.Sub(now) {
			t.Errorf("%s in %s: the counter does not change at %s", c.why, c.zone, c.end)
		}
	}
}

// A changed key would reset every stored quota on upgrade.
func TestQuotaKeyIsFrozen(t *testing.T) {
	claim, _ := compiled(t, "quotas: [{per: [user, tool], limit: 1, period: month, timeZone: Europe/Berlin}]", "crm", "send")[0].Claim(&ada)
	if got := claim.Take(nil, time.Unix(1_800_000_000, 0))[0].Key; got != "TDTMnSSQsLGXZi24Habpd8jbiHoQ7p76hLB_MkyX_PFxfMi7tsj180" {
		t.Error(got)
	}
}
