// Package metrics is what the scheduler tells Prometheus.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/warren/scheduler/internal/store"
)

// Metrics counts what one replica did. What is pending it reads from the store at each scrape.
type Metrics struct {
	Fired         prometheus.Counter
	Lateness      prometheus.Histogram
	Invalid       prometheus.Counter
	Undeliverable prometheus.Counter
	Handler       http.Handler
}

// New returns metrics that start at zero.
func New(s *store.Store) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(backlog{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	parked := add.NewCounterVec(prometheus.CounterOpts{
		Name: "scheduler_parked_total", Help: "Invalid commands and undeliverable messages that this replica parked.",
	}, []string{"reason"})
	return &Metrics{
		Fired: add.NewCounter(prometheus.CounterOpts{
			Name: "scheduler_fired_total", Help: "Messages that this replica published and the broker confirmed.",
		}),
		Lateness: add.NewHistogram(prometheus.HistogramOpts{
			Name: "scheduler_lateness_seconds", Help: "Time from when a message was due until the broker confirmed it.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, 1, 5, 30, 300, 3600},
		}),
		Invalid:       parked.WithLabelValues("invalid"),
		Undeliverable: parked.WithLabelValues("undeliverable"),
		Handler:       promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2}),
	}
}

var (
	pending = prometheus.NewDesc("scheduler_pending", "Schedules in the store that have yet to fire.", nil, nil)
	overdue = prometheus.NewDesc("scheduler_overdue", "Pending schedules that were due over a second ago.", nil, nil)
)

type backlog struct{ store *store.Store }

func (backlog) Describe(out chan<- *prometheus.Desc) {
	out <- pending
	out <- overdue
}

// Collect leaves the gauges out while the store is down, since zero would be untrue.
func (b backlog) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second) // inside Prometheus' default of ten
	defer cancel()
	if all, late, err := b.store.Count(ctx); err == nil {
		out <- prometheus.MustNewConstMetric(pending, prometheus.GaugeValue, float64(all))
		out <- prometheus.MustNewConstMetric(overdue, prometheus.GaugeValue, float64(late))
	}
}
