package helm

import (
	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"flowd.dev/flowd/engine/step"
)

// asHelmReads copies values into the types that Helm gives those of a file, on which templates rely. A whole number
// that a float would round stays as it is.
func asHelmReads(v any) any {
	const exactInFloat = 1 << 53
	switch v := v.(type) {
	case map[string]any:
		return lo.MapValues(v, func(item any, _ string) any { return asHelmReads(item) })
	case []any:
		return lo.Map(v, func(item any, _ int) any { return asHelmReads(item) })
	case int64:
		if -exactInFloat <= v && v <= exactInFloat {
			return float64(v)
		}
	}
	if v == any(step.Null) {
		return nil
	}
	return v
}

// resolve leaves out the subcharts that the values switch off, and gives what templates see. It has not been held to
// the schemas.
func (l *loaded) resolve(values map[string]any, release common.ReleaseOptions, capabilities *common.Capabilities) (common.Values, error) {
	const byteSteps = 10
	own, copied := l.weighValues(l.Chart, l.guard.Weigh(values["global"]))
	l.guard.Charge(byteSteps*(copied+l.guard.Weigh(values)*countCharts(l.Chart)), own)
	if err := chartutil.ProcessDependencies(l.Chart, values); err != nil {
		return nil, err
	}
	return valuesutil.ToRenderValuesWithSchemaValidation(l.Chart, values, release, capabilities, true)
}

// weighValues bounds the bytes of a chart's values with those of its subcharts, and of the copies that Helm makes on the way.
func (l *loaded) weighValues(c *chart.Chart, globals float64) (own, copied float64) {
	const copies = 3
	globals += l.guard.Weigh(c.Values["global"])
	own = l.guard.Weigh(c.Values) + globals
	for _, sub := range c.Dependencies() {
		its, itsCopied := l.weighValues(sub, globals)
		imports := lo.SumBy(c.Metadata.Dependencies, func(d *chart.Dependency) int { return lo.Ternary(d.Name == sub.Name(), len(d.ImportValues), 0) })
		own, copied = own+(usesOf(sub)+float64(imports))*its, copied+usesOf(sub)*itsCopied
	}
	return own, copied + copies*own
}
