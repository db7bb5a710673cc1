package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// foldedGauges gathers the gauges of all workflows as one series for each state, with no workflow's name.
type foldedGauges struct{ named prometheus.Gatherer }

func (f foldedGauges) Gather() ([]*dto.MetricFamily, error) {
	families, err := f.named.Gather()
	for _, family := range families {
		var folded []*dto.Metric
		for _, series := range family.Metric {
			// The gauge itself still uses that slice.
			series.Label = slices.DeleteFunc(slices.Clone(series.Label), func(label *dto.LabelPair) bool { return label.GetName() == workflowLabel })
			at := slices.IndexFunc(folded, func(other *dto.Metric) bool { return slices.EqualFunc(other.Label, series.Label, sameValue) })
			switch value := series.Gauge.GetValue(); {
			case at < 0:
				folded = append(folded, series)
			case family.GetName() == readyName:
				folded[at].Gauge.Value = new(min(folded[at].Gauge.GetValue(), value))
			default:
				folded[at].Gauge.Value = new(folded[at].Gauge.GetValue() + value)
			}
		}
		family.Metric = folded
	}
	return families, err
}

func sameValue(a, b *dto.LabelPair) bool { return a.GetValue() == b.GetValue() }
