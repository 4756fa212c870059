package e2e

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func promtool(t testing.TB, args ...string) {
	t.Helper()
	// make test puts this folder on PATH; go test alone does not.
	program, err := exec.LookPath("promtool")
	if err != nil {
		program = filepath.Join(lo.Must(os.UserCacheDir()), "karpenter-provider-oci", "checkers", "promtool")
	}
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s (make checkers installs it): %v\n%s", args, err, out)
	}
}

func TestAlertsFireOnTroubleAndOnlyThen(t *testing.T) {
	promtool(t, "test", "rules", filepath.Join("testdata", "alerts_test.yaml"))
}

// One fleet serves both, since it takes the same events to fill the tables and to make every metric appear.
func TestOfferingsAndMetricsShowAFleetInTrouble(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"MAINTENANCE_POLL_INTERVAL=2s"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4, e5}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceOCPUs, "1", "2")}})
	s.apply(groupManifest("all", "nodeSelector: {matchExpressions: [{key: karpenter.sh/nodepool, operator: Exists}]}"))
	spot := s.run(workload{replicas: 3})
	s.exhaust(ocisim.Pool{CapacityType: ocisim.Spot})
	s.scale("app", 4)
	s.awaitPods("app", 4)
	s.eventually(func() error {
		return expect(len(s.class("default").Status.UnavailableOfferings) >= 6, "not all spot is set aside")
	})
	s.checkOfferings(spot)

	s.run(workload{name: "exposed", cpu: "100m", packed: true, selector: map[string]string{corev1.LabelHostname: spot[2].Labels[corev1.LabelHostname]}})
	s.preempt(ocisim.Preemption{InstanceID: spot[0].Spec.ProviderID, Notice: time.Minute})
	lo.Must(s.Sim.ScheduleMaintenance(ocisim.Maintenance{InstanceID: spot[1].Spec.ProviderID, Start: time.Now().Add(72 * time.Hour)}))
	s.addOrphan("gone")
	queries := s.monitoringQueries()
	s.eventually(func() error {
		scrape := string(s.metrics())
		return errors.Join(lo.Map(queries, func(query string, _ int) error { return answerable(query, scrape) })...)
	})
	manual := string(lo.Must(os.ReadFile(filepath.Join("..", "..", "docs", "metrics.md"))))
	for _, m := range regexp.MustCompile(`# TYPE karpenter_oci_(\w+)`).FindAllStringSubmatch(string(s.metrics()), -1) {
		s.check(strings.Contains(manual, "`"+m[1]+"`"), "docs/metrics.md lacks %s", m[1])
	}
}

func (s *scenario) checkOfferings(spot []corev1.Node) {
	var report struct {
		NodePools []struct {
			Offerings []struct {
				InstanceType, CapacityType string
				HourlyPrice                float64
				Blocked                    *struct {
					Cause string
					Until time.Time
				}
			}
			SpotPools []struct {
				Shape, Zone string
				Nodes       int
			}
		}
	}
	result := s.cli("", "offerings", "default", "-o", "json")
	if err := json.Unmarshal([]byte(result.stdout), &report); err != nil || result.status != 0 {
		s.t.Fatalf("%v in %+v", err, result)
	}
	listed := report.NodePools[0]
	s.check(len(listed.Offerings) == 2*8*3*2, "want 2 shapes in 8 sizes, 3 zones and 2 capacity types, got %d offerings", len(listed.Offerings))
	for _, o := range listed.Offerings {
		blocked := o.Blocked != nil && o.Blocked.Cause == "OutOfCapacity" && o.Blocked.Until.After(time.Now())
		s.check(blocked == (o.CapacityType == "spot"), "%s %s is blocked by %+v", o.CapacityType, o.InstanceType, o.Blocked)
		// E4 lists at 0.025 for an OCPU and 0.0015 for a GB.
		if want := map[string]float64{"on-demand": 0.031, "spot": 0.0155}[o.CapacityType]; o.InstanceType == e4+"-1-4" {
			s.check(math.Abs(o.HourlyPrice-want) < 1e-9, "%s %s costs %v", o.CapacityType, o.InstanceType, o.HourlyPrice)
		}
	}
	s.check(len(listed.SpotPools) == len(byPool(spot)), "the spread is %v, and the nodes are in %v", listed.SpotPools, byPool(spot))
	for _, p := range listed.SpotPools {
		s.check(byPool(spot)[[2]string{p.Shape, p.Zone}] == p.Nodes, "%v is not among %v", p, byPool(spot))
	}
	table := s.cli("", "offerings", "--limit", "3").stdout
	s.t.Log(table)
	s.check(containsAll(table, "0.0310", "13 dearer", "OutOfCapacity: ", "SPOT FLEET", "33%"), "the table is:\n%s", table)
	unknown := s.cli("", "offerings", "absent")
	s.check(unknown.status == 1 && strings.Contains(unknown.stderr, "[default]"), "a wrong name gave %+v", unknown)
}

// monitoringQueries renders the chart's monitoring objects, checks them, and returns every rule's and panel's query.
func (s *scenario) monitoringQueries() []string {
	rendered, err := s.Helm(s.ctx, "template", lab.Release, filepath.Join("..", "..", "charts", "karpenter-oci"), "--show-only", "templates/monitoring.yaml",
		"--set", "settings.clusterID=a,settings.region=phx,monitoring.serviceMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true")
	s.must(err)
	type query struct{ Expr, LegendFormat string }
	var objects struct {
		Data map[string]string
		Spec struct {
			Selector  struct{ MatchLabels labels.Set }
			Endpoints []struct{ Port string }
			Groups    []struct{ Rules []query }
		}
	}
	rules := filepath.Join(s.t.TempDir(), "rules.yaml")
	for doc := range strings.SplitSeq(rendered, "---\n") {
		s.must(yaml.Unmarshal([]byte(doc), &objects))
		if _, spec, _ := strings.Cut(doc, "\nspec:\n"); strings.Contains(doc, "kind: PrometheusRule") {
			s.must(os.WriteFile(rules, []byte(spec), 0o600))
		}
	}
	promtool(s.t, "check", "rules", rules)

	var service corev1.Service
	s.must(s.Client.Get(s.ctx, client.ObjectKey{Namespace: lab.Namespace, Name: lab.Release}, &service))
	s.check(objects.Spec.Selector.MatchLabels.AsSelector().Matches(labels.Set(service.Labels)) && objects.Spec.Endpoints[0].Port == service.Spec.Ports[0].Name,
		"the ServiceMonitor misses the Service: %+v", objects.Spec)

	var dashboard struct{ Panels []struct{ Targets []query } }
	s.must(json.Unmarshal([]byte(objects.Data["karpenter-oci.json"]), &dashboard))
	var queries []string
	asRules := "groups:\n- name: panels\n  rules:\n"
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
			asRules += "  - {record: panel, expr: '" + strings.ReplaceAll(target.Expr, "$__rate_interval", "5m") + "'}\n"
		}
	}
	s.must(os.WriteFile(rules, []byte(asRules), 0o600))
	promtool(s.t, "check", "rules", "--lint=none", rules)
	s.check(len(queries) > 0 && len(objects.Spec.Groups[0].Rules) > 0, "there are no panels or no rules")
	return append(queries, lo.Map(objects.Spec.Groups[0].Rules, func(q query, _ int) string { return q.Expr })...)
}

var (
	groupedBy = regexp.MustCompile(`by \(([^)]*)\)`)
	matchers  = regexp.MustCompile(`\{[^}]*\}|\[[^\]]*\]`)
	matched   = regexp.MustCompile(`(\w+)[=!]~?=?"`)
	// No function or keyword in the queries has an underscore, and every metric has.
	metricName = regexp.MustCompile(`\w+_\w+`)
)

// answerable holds if the scrape has each metric of the query, with each label that the query matches or groups by.
func answerable(query, scrape string) error {
	var used []string
	for _, m := range slices.Concat(groupedBy.FindAllStringSubmatch(query, -1), matched.FindAllStringSubmatch(query, -1)) {
		used = append(used, strings.Split(m[1], ", ")...)
	}
	names := metricName.FindAllString(matchers.ReplaceAllString(groupedBy.ReplaceAllString(query, ""), ""), -1)
	errs := []error{expect(len(names) > 0, "%s has no metric", query)}
	for _, name := range names {
		series := regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(scrape)
		errs = append(errs, expect(series != "", "the scrape lacks %s", name))
		for _, label := range used {
			errs = append(errs, expect(series == "" || containsAll(strings.ReplaceAll(series, "{", ","), ","+label+"="), "%s lacks the label %s", series, label))
		}
	}
	return errors.Join(errs...)
}
