package oci

import (
	"strings"
	"testing"
)

func TestPassPhraseIsTakenAsItIsAndNeverQuoted(t *testing.T) {
	for written, want := range map[string]string{
		`a #b; c`: `a #b; c`, `"quoted"`: `"quoted"`, `ends\`: `ends\`, `a=b:%(user)s`: `a=b:%(user)s`, "\"\"\"`tick\"\"\"": "`tick",
	} {
		sections, err := parseSections("[DEFAULT]\npass_phrase = " + written + "\nuser = 'me' # mine\n")
		if got := sections["DEFAULT"]; err != nil || got["pass_phrase"] != want || got["user"] != "me" {
			t.Errorf("%s gave %q and %v", written, got, err)
		}
	}
	if _, err := parseSections("pass_phrase=`hunter2\n"); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "backquote") {
		t.Errorf("an open quote gave %v", err)
	}
}
