package e2e

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ambush is trouble that waits for the middle of a move: it strikes an app that has a released pod.
type ambush struct {
	name   string
	strike func(app string)
}

func (c *chaos) drawAmbushes(dice *rand.Rand) []ambush {
	replicas := 1 + dice.IntN(6)
	ambushes := []ambush{
		{"SIGKILL", func(string) { c.restart() }},
		{"rollout", func(app string) { c.rollOut(app, "2") }},
		{fmt.Sprint("scaling to ", replicas), func(app string) {
			c.replicas[app] = replicas
			c.scale(app, replicas)
		}},
		{"deletion and a new Deployment", c.recreate},
	}
	dice.Shuffle(len(ambushes), func(i, j int) { ambushes[i], ambushes[j] = ambushes[j], ambushes[i] })
	return ambushes
}

// recreate gives the Deployment and its ReplicaSet new UIDs under their old names.
func (c *chaos) recreate(app string) {
	old := deploymentNamed(app)
	c.must(c.Client.Get(c.ctx, client.ObjectKeyFromObject(old), old))
	c.must(c.Client.Delete(c.ctx, old))
	c.must(c.Client.Create(c.ctx, &appsv1.Deployment{ObjectMeta: deploymentNamed(app).ObjectMeta, Spec: old.Spec}))
}

// lieInWait passes the time between two steps, and springs the next ambush whenever it finds a move. It spares the
// tier, whose nodes the audit counts.
func (c *chaos) lieInWait(period time.Duration) {
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(min(300*time.Millisecond, time.Until(end))) {
		if len(c.ambushes) == 0 {
			continue
		}
		var pods corev1.PodList
		c.must(c.Client.List(c.ctx, &pods, client.InNamespace(metav1.NamespaceDefault)))
		if pod, found := lo.Find(pods.Items, func(pod corev1.Pod) bool { return released(&pod) && podReady(pod) && pod.Labels["app"] != "tier" }); found {
			c.ledger.note(time.Now(), "step: %s while %s is released", c.ambushes[0].name, pod.Name)
			c.ambushes[0].strike(pod.Labels["app"])
			c.ambushes = c.ambushes[1:]
		}
	}
}
