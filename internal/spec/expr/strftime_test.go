package expr

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestStrftimeUsesTheRunsZone(t *testing.T) {
	slot := metav1.NewTime(time.Date(2026, time.March, 29, 23, 30, 0, 0, time.UTC))
	whole := &v1alpha1.ExpressionScope{Run: &v1alpha1.RunVariables{ScheduledAt: slot, TimeZone: "Europe/Berlin"}}
	for source, want := range map[string]string{
		"strftime(run.scheduledAt, '%F %H:%M %z')":            "2026-03-30 01:30 +0200",
		"strftime(run.scheduledAt, '%F', 'UTC')":              "2026-03-29",
		"strftime(run.scheduledAt, '%H', 'Asia/Tokyo')":       "08",
		"strftime(timestamp('2026-01-01T23:30:00Z'), '%F')":   "2026-01-02",
		"[run.scheduledAt].map(run, strftime(run, '%d'))":     `["30"]`,
		"run.scheduledAt.getHours(run.timeZone)":              "1",
		"strftime(run.scheduledAt, '%F', 'Mars/' + 'Valles')": "!is not a time zone",
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		vars, err := NewVars(new(e.reads().NarrowScope(whole)))
		if err != nil {
			t.Fatal(err)
		}
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestStrftimeNeedsNoRun(t *testing.T) {
	for source, want := range map[string]string{
		"strftime(timestamp('2026-01-01T23:30:00Z'), '%F %Z')": "2026-01-01 UTC",
		"strftime(timestamp(0), '%F', 'Europe/Berln')":         `!"Europe/Berln" is not a time zone`,
		"strftime(timestamp(0), '%F', 'Local')":                "!is not a time zone",
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		got, _ := evalText(Vars{}, source)
		_, err = e.Check(ScopeShape(nil, nil).Without("run"))
		expect(t, source, got, err, want)
	}
}
