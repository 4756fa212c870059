package convert

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	shebang = "#!/bin/bash\n"
	fetch   = "curl --fail http://metadata.invalid/opc/v2/instance/metadata/oke_init_script | base64 --decode >/var/run/oke-init.sh\n"
	install = "bash /var/run/oke-init.sh"
	tainted = install + ` --kubelet-extra-args "--register-with-taints=a=b:NoSchedule"` + "\n"
)

func withUserData(text string) string {
	return managedPool(fmt.Sprintf("node-metadata: {user_data: %q}", base64.StdEncoding.EncodeToString([]byte(text))))
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	lo.Must(w.Write([]byte(text)))
	lo.Must0(w.Close())
	return out.String()
}

func multipartOf(parts ...string) string {
	return "Content-Type: multipart/mixed; boundary=\"B\"\r\nMIME-Version: 1.0\r\n\r\n--B\r\n" + strings.Join(parts, "\r\n--B\r\n") + "\r\n--B--\r\n"
}

func scriptPart(name, text string) string {
	return fmt.Sprintf("Content-Type: text/x-shellscript\r\nContent-Disposition: attachment; filename=%q\r\n\r\n%s", name, text)
}

func TestTaintsAreFoundHoweverCloudInitPassesThem(t *testing.T) {
	for name, userData := range map[string]string{
		"Oracle's example":     shebang + fetch + tainted,
		"gzip, a BOM and CRLF": zipped("\ufeff" + strings.ReplaceAll(shebang+fetch+tainted, "\n", "\r\n")),
		"one dash and a space": shebang + fetch + install + " --kubelet-extra-args '-register-with-taints a=b:NoSchedule'",
		"continued lines":      shebang + fetch + "sudo bash -x /var/run/oke-init.sh \\\n --kubelet-extra-args=\"--v=2 \\\n --register-with-taints=\\\"a=b:NoSchedule\\\"\" | tee /var/log/init",
		"variables":            shebang + "T=a=b\nexport ARGS=\"--register-with-taints=${T}:NoSchedule\"\nS=/var/run/oke-init.sh\n" + fetch + "chmod +x $S && $S --kubelet-extra-args \"$ARGS\"",
		"beside a comment":     shebang + fetch + "# " + strings.Replace(tainted, "a=b", "c=d", 1) + tainted,
		"runcmd":               "#cloud-config\nruncmd:\n- " + fetch + "- [bash, /var/run/oke-init.sh, --kubelet-extra-args, '--register-with-taints=a=b:NoSchedule --v=2']\n",
		"lines in runcmd":      "#cloud-config\nruncmd:\n- - bash\n  - -c\n  - |\n    " + fetch + "    " + tainted,
		"Ubuntu":               "#cloud-config\nruncmd:\n- oke bootstrap --ca x --kubelet-extra-args '--register-with-taints=a=b:NoSchedule'\n",
		"a part in base64":     multipartOf("Content-Transfer-Encoding: base64\r\n\r\n" + base64.StdEncoding.EncodeToString([]byte(shebang+fetch+tainted))),
	} {
		got := mustImport(t, withUserData(userData))
		spec := got.classes[0].Spec
		if taints := taintsOf(got.pools[0].Spec.Template.Spec.Taints); fmt.Sprint(taints) != "[a=b:NoSchedule]" || spec.UserData+spec.PostJoinScript+got.notes != "" {
			t.Errorf("%s gave\n%s%s", name, got.yaml, got.notes)
		}
	}
}

func TestScriptIsDividedAtTheInstaller(t *testing.T) {
	const defines, heredoc = "set -e\nzone=UTC\n", "cat <<EOF >/etc/motd\n  $zone\nEOF\n"
	got := mustImport(t, withUserData(shebang+defines+heredoc+fetch+tainted+"timedatectl set-timezone \"$zone\"\n"))
	if spec := got.classes[0].Spec; spec.UserData != shebang+defines+heredoc || spec.PostJoinScript != shebang+defines+"\ntimedatectl set-timezone \"$zone\"\n" || got.notes != "" {
		t.Errorf("got\n%s%s", got.yaml, got.notes)
	}
}

func TestOtherPartsOfCloudInitAreKept(t *testing.T) {
	got := mustImport(t, withUserData(zipped(multipartOf(
		scriptPart("90-late.sh", shebang+"echo late\n"),
		"Content-Type: text/cloud-config\r\nMerge-Type: list(append)\r\n\r\n{\"timezone\":\"UTC\"}",
		scriptPart("50-oke.sh", shebang+fetch+tainted), scriptPart("10-early.sh", shebang+"echo early\n"),
	))))
	userData := got.classes[0].Spec.UserData
	for _, kept := range []string{"echo late", "echo early", `filename="10-early.sh"`, "Merge-Type: list(append)", `{"timezone":"UTC"}`} {
		if !strings.Contains(userData, kept) || strings.Contains(userData, "oke") {
			t.Errorf("want %q and no installer in\n%s", kept, userData)
		}
	}
	if !strings.Contains(got.notes, `"90-late.sh": now runs before the node joins`) || strings.Contains(got.notes, "early") {
		t.Errorf("got %s", got.notes)
	}
	config := mustImport(t, withUserData("#cloud-config\npackages: [jq]\nruncmd:\n- echo before\n- oke bootstrap\n- echo after\n")).classes[0].Spec
	if config.UserData != "#cloud-config\npackages: [jq]\nruncmd:\n    - |\n      echo before\n" || config.PostJoinScript != "#!/bin/sh\necho after\n" {
		t.Errorf("got %q and %q", config.UserData, config.PostJoinScript)
	}
}

func TestWordsOfRuncmdStayAsTheyWere(t *testing.T) {
	got := mustImport(t, withUserData("#cloud-config\nruncmd:\n- oke bootstrap\n- [printf, \"it's\\t$a\\nb\", '']\n"))
	if want := "#!/bin/sh\nprintf 'it'\\''s\t$a\nb' ''\n"; got.classes[0].Spec.PostJoinScript != want {
		t.Errorf("want %q, got %q", want, got.classes[0].Spec.PostJoinScript)
	}
}

func TestAnAssignmentThatRunsACommandIsKept(t *testing.T) {
	const before, after = shebang + "ID=$(register)\n", "DONE=$(report)\n"
	if got := mustImport(t, withUserData(before+install)).classes[0].Spec.UserData; got != before {
		t.Errorf("got the userData %q", got)
	}
	if got := mustImport(t, withUserData(shebang+install+"\n"+after)).classes[0].Spec.PostJoinScript; got != shebang+after {
		t.Errorf("got the postJoinScript %q", got)
	}
}

func TestWhatThePostJoinScriptLacksOrRepeatsIsNamed(t *testing.T) {
	for _, line := range []string{"if true; then DIR=/data; fi", "cd /data", ". /etc/env", "read -r DIR </etc/dir", "DIR=$(mktemp -d)"} {
		if notes := mustImport(t, withUserData(shebang+line+"\n"+install+"\nls $DIR\n")).notes; !strings.Contains(notes, "depends on line 2") {
			t.Errorf("%s: got %q", line, notes)
		}
	}
}

func TestWhatCloudInitLosesIsNamedAndNeverQuoted(t *testing.T) {
	for userData, want := range map[string]string{
		shebang + install + ` --kubelet-extra-args "--register-with-taints=$(cat SECRET)"`:                   "--register-with-taints is worked out on the node",
		shebang + "if true; then A=--v=2; fi\n" + install + ` --kubelet-extra-args "$A"`:                     "kubelet flag 1 has no plain name",
		shebang + "A=--v=SECRET\n" + strings.Repeat("A=$A$A\n", 80) + install + ` --kubelet-extra-args "$A"`: "has no plain name",
		shebang + install + ` --kubelet-extra-args "--provider-id=SECRET"`:                                   "OKE's installer sets it",
		shebang + install + ` --kubelet-extra-args '--v=SECRET;reboot'`:                                      "--v is not one plain flag",
		shebang + install + " --token SECRET":                                                                "option --token",
		shebang + install + " $SECRET":                                                                       "an argument of OKE's installer on line 2",
		shebang + "KUBELET_EXTRA_ARGS=SECRET " + install:                                                     "the variables that line 2",
		shebang + fetch + "sed -i s/a/SECRET/ /var/run/oke-init.sh\n" + install:                              "the command on line 3",
		shebang + "echo SECRET >/etc/token && " + install:                                                    "the command on line 2",
		shebang + "curl -o /usr/bin/tool SECRET && " + install:                                               "the command on line 2",
		shebang + "case $1 in SECRET) " + tainted + ";; *) " + install + ";; esac":                           "more than once",
		shebang + "join() {\n" + install + "\n}\necho SECRET\njoin":                                          "in a function",
		shebang + fetch + `bash -c "/var/run/oke-init.sh SECRET"`:                                            "no command is seen to run it",
		shebang + install + ` "SECRET`:                                                                       "cannot be read as a shell script",
		"#cloud-config\nbootcmd: [" + install + " SECRET]":                                                   "outside its runcmd",
		"#cloud-boothook\n" + install + " SECRET":                                                            "neither a script nor a cloud-config",
		"SECRET":     "must begin with #!",
		"\xffSECRET": "not text",
		zipped(shebang + strings.Repeat("SECRET\n", 1<<20)): "more than 256 KiB",
	} {
		got := mustImport(t, withUserData(userData))
		if !strings.Contains(got.notes, want) || strings.Contains(got.notes+got.yaml, "SECRET") || strings.Contains(got.yaml, "oke-init") {
			t.Errorf("%.200q: want %q, got\n%.2000s%.2000s", userData, want, got.yaml, got.notes)
		}
	}
	if notes := mustImport(t, withUserData(shebang+"echo --v=2 >/etc/oke/kubelet-args\n"+install)).notes; !strings.Contains(notes, "seems to configure the kubelet") {
		t.Errorf("got %s", notes)
	}
}

func TestKubeletFlagsGoToTheirFields(t *testing.T) {
	got := mustImport(t, managedPool(`node-metadata: {kubelet-extra-args: "--max-pods 60 --kube_reserved=cpu=1,memory=1Gi --eviction-hard='memory.available<5%' `+
		`--cpu-cfs-quota=false --cluster-dns=10.0.0.2 --feature-gates=A=true,B=false --node-labels=tier=web `+
		`--register-with-taints=a:NoExecute,a=again:NoExecute,node.cilium.io/agent-not-ready=true:NoSchedule,c=d:Never"}`))
	var want v1alpha1.Kubelet
	lo.Must0(yaml.UnmarshalStrict([]byte(`{maxPods: 60, kubeReserved: {cpu: "1", memory: 1Gi}, evictionHard: {memory.available: 5%}, cpuCFSQuota: false,
  clusterDNS: [10.0.0.2], extraArgs: ["--feature-gates=A=true,B=false"]}`), &want))
	template := got.pools[0].Spec.Template
	if !reflect.DeepEqual(got.classes[0].Spec.Kubelet, want) || template.Labels["tier"] != "web" || !strings.Contains(got.notes, `taint "c" is not valid`) ||
		fmt.Sprint(taintsOf(template.Spec.Taints), taintsOf(template.Spec.StartupTaints)) != "[a:NoExecute] [node.cilium.io/agent-not-ready=true:NoSchedule]" {
		t.Errorf("got\n%s%s", got.yaml, got.notes)
	}
}
