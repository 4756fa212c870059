package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestReplayRefusesBadInputBeforeItStartsALab(t *testing.T) {
	// Without a temporary folder no lab could start, and the error would be another.
	f := &folder{t.TempDir()}
	t.Setenv("TMPDIR", f.path("missing"))
	const good = "replay -f testdata/shop.yaml --scenario testdata/morning.yaml"
	for line, want := range map[string]string{
		"replay -f testdata/shop.yaml":                               "--scenario FILE",
		"replay -f testdata/shop.yaml --scenario testdata/shop.yaml": "testdata/shop.yaml: line ",
		good + " --boot 1s":                                          "from its scenario",
		good + " --no-controller":                                    "needs the controller",
		good + " --plot missing/a.svg":                               "a folder that exists",
		good + " --set settings.timing.spotHold=3":                   "with its unit",
		good:                      f.path("missing"),
		"bench-day --setup cheap": "plain-spot",
		"bench-day --copies 0":    "1 to 20",
		"bench-day --until 4h":    "1m to 3h",
		"bench-day --parallel 0":  "1 or more",
		"image --age -1h":         "cannot be negative",
	} {
		f.refuses(t, line, want)
	}
}

func TestEachPublishedImageHasANewName(t *testing.T) {
	f, sim := serveCloud(t)
	var seen []string
	for range 2 {
		out, err := f.run("image")
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range strings.Split(strings.TrimSpace(out), "\n")[1:] {
			if slices.Contains(seen, name) || !slices.ContainsFunc(sim.Images(), func(image ocisim.Image) bool { return image.Name == name }) {
				t.Errorf("%s is not a new image", name)
			}
			seen = append(seen, name)
		}
	}
	if len(seen) == 0 {
		t.Error("no image was published")
	}
}
