package day

import (
	"fmt"
	"math/rand/v2"
	"time"
)

type kind string

const (
	deployment  kind = "Deployment"
	statefulSet kind = "StatefulSet"
	job         kind = "Job"
)

const (
	// targetPercent is the use of CPU that the autoscalers aim for.
	targetPercent = 70
	jobEvery      = 15 * time.Minute
)

// workload is what the template of the manifests is given.
type workload struct {
	Kind            kind
	Namespace, Name string
	// Replicas is the count at night, and Peak the highest. For a Job, Peak is the most that run at once.
	Replicas, Peak      int
	MilliCPU, MemoryMiB int
	StartSeconds        int
	// Budget says whether it has a PodDisruptionBudget.
	Budget bool
}

// families has the choices for each family of workloads. A workload draws one from each list.
var families = []struct {
	kind                                     kind
	name                                     string
	count                                    int
	replicas, growth, milliCPU, startSeconds []int
	budget                                   bool
}{
	{deployment, "tool", 14, []int{1}, []int{1}, []int{50, 100, 250}, []int{10, 20}, false},
	{deployment, "service", 13, []int{2, 2, 3}, []int{1}, []int{100, 250, 500}, []int{10, 20, 30}, false},
	{deployment, "api", 7, []int{2, 3}, []int{2, 3}, []int{250, 500}, []int{10, 20}, false},
	{deployment, "web", 3, []int{3, 4}, []int{3}, []int{1000}, []int{20, 30}, true},
	{statefulSet, "store", 3, []int{3}, []int{1}, []int{500, 1000}, []int{20, 30}, true},
	{job, "ci", 1, []int{1}, []int{4}, []int{2000}, []int{10}, false},
}

func drawWorkloads(random *rand.Rand, namespace string) (workloads []workload) {
	one := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	for _, f := range families {
		for i := range f.count {
			w := workload{
				Kind: f.kind, Namespace: namespace, Name: fmt.Sprintf("%s-%d", f.name, i+1), Budget: f.budget,
				Replicas: one(f.replicas...), MilliCPU: one(f.milliCPU...), StartSeconds: one(f.startSeconds...),
			}
			w.Peak, w.MemoryMiB = w.Replicas*one(f.growth...), w.MilliCPU*one(1, 2, 2, 4)
			workloads = append(workloads, w)
		}
	}
	return workloads
}
